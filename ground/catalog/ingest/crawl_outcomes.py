"""The last step of every crawl, even a failed one: its failures, its causes and its alerts."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ground.catalog.alerts.digests import build_digests
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.ingest import (
    ALL_SOURCES,
    CRAWL_TIMES,
    SEEN,
    SOURCES,
    CrawlTimes,
)
from ground.catalog.core.transaction import Transaction
from ground.catalog.ingest.failed_reads import clear_failed_reads, record_failed_read
from ground.catalog.quality.checks import report_check, subject_for
from ground.model.names import checked_name, within
from ground.model.observation import CrawlEnd, Failure, Source
from ground.model.sources import named_sources, source_uri
from ground.storage.ports import IndexDown


@operation("POST /crawls/outcomes", "writer", body="end")
def report_crawl(ctx: Context, end: CrawlEnd) -> list[str]:
    """Record what a crawl could not read, review causes, and make its digests.

    Returns the names of what is now recorded as unreadable.
    """
    if (source := _source_at(ctx, checked_name(end.uri, "uri"))) is None:
        return []
    scope, failures = source.name_of(end.uri), list(end.failed)
    if end.error is not None:
        if end.uri != source.uri and not _has_known_data(ctx, end.uri):
            return []  # a mistyped path is no incident
        failures = [Failure(scope, end.error)]

    def plan(tx: Transaction) -> None:
        for failure in failures:
            record_failed_read(tx, source, failure)
        clear_failed_reads(tx, scope, {*end.queued, *(failure.name for failure in failures)})
        if end.uri == source.uri:
            now, last = datetime.now(UTC), tx.get(CRAWL_TIMES, source.name)
            succeeded = now if end.error is None else last.succeeded if last else None
            times = CrawlTimes(now - timedelta(seconds=end.seconds), now, succeeded)
            tx.put(CRAWL_TIMES, source.name, times)
            report_check(tx, subject_for(source.name), "missed_crawl", "schedule", None)

    ctx.transact(plan)
    with suppress(IndexDown):  # what happened stays queued for the next digest
        build_digests(ctx, crawl_has_ended=True)
    return [failure.name for failure in failures]


def _source_at(ctx: Context, uri: str) -> Source | None:
    """The source that a URI is in: one that was crawled before, or else one in the settings."""
    known = (SOURCES.get(ctx.store, ALL_SOURCES) or {}).values()
    named = named_sources(ctx.settings).items()
    sources = [*known, *(Source(name, source_uri(one.uri)) for name, one in named)]
    return next((source for source in sources if within(uri, source.uri)), None)


def _has_known_data(ctx: Context, uri: str) -> bool:
    return any(seen.parts and within(at, uri) for at, seen in SEEN.scan(ctx.store, uri))
