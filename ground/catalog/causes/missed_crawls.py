"""Noticing that a scheduled crawl did not happen. Any reader may, since the server may be down."""

from datetime import UTC, datetime, timedelta
from functools import partial

from ground.catalog.core.context import Context
from ground.catalog.core.records.ingest import CRAWL_TIMES, CrawlTimes
from ground.catalog.core.settings import crawled_names
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.checks import report_check, subject_for
from ground.model.schedules import next_due
from ground.model.sources import named_sources

MAX_GRACE = timedelta(hours=1)  # covers a restart of the server


def check_schedules(ctx: Context) -> None:
    """Report each scheduled source whose next crawl should have ended by now."""
    ctx, now = ctx.unrestricted(), datetime.now(UTC)
    named = named_sources(ctx.settings)
    scheduled = [setting for setting in named if named[setting].schedule]
    names = crawled_names(ctx) if scheduled else {}
    schedules = {names[setting]: named[setting].schedule for setting in scheduled}
    for name, last in CRAWL_TIMES.many(ctx.store, schedules).items():
        due, overdue = crawl_deadlines(schedules[name], last)
        if now > overdue:
            ctx.transact(partial(_report_missed, name, last.began, due))


def crawl_deadlines(schedule: str, last: CrawlTimes) -> tuple[datetime, datetime]:
    """When the next crawl is due, and when it should have ended."""
    due = next_due(schedule, last.began)
    return due, due + min(next_due(schedule, due) - due, MAX_GRACE) + 2 * (last.ended - last.began)


def _report_missed(source: str, last: datetime, due: datetime, tx: Transaction) -> None:
    if (times := tx.get(CRAWL_TIMES, source)) and times.began == last:
        reason = (
            f"The crawl that was due at {due.astimezone(UTC):%Y-%m-%d %H:%M} UTC did not happen. "
            "Check that `ground serve` is running."
        )
        report_check(tx, subject_for(source), "missed_crawl", "schedule", reason, name=source)
