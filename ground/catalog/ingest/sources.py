"""Sources, and the beginning and end of a crawl of one."""

from dataclasses import replace

from ground.catalog.causes.review import review_causes, start_keeping_causes
from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.ingest import (
    ALL_SOURCES,
    COUNTERS,
    CRAWL_TIMES,
    LAST_CRAWLS,
    SEEN,
    SOURCES,
)
from ground.catalog.core.records.privacy import QUARANTINED
from ground.catalog.core.settings import analysis_settings
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.recording import forget_fingerprint, record_removal
from ground.catalog.ingest.closing_steps import run_closing_steps
from ground.catalog.ingest.failed_reads import clear_failed_reads
from ground.catalog.ingest.moves import remember_sources
from ground.catalog.lineage.label_propagation import propagate_labels
from ground.catalog.privacy.masking_gate import has_labels
from ground.catalog.privacy.quarantine import has_lineage
from ground.catalog.quality.checks import drop_checks, subject_for
from ground.model.errors import Conflict, Forbidden, NotFound
from ground.model.names import FILE, canonical_uri, checked_name, within
from ground.model.observation import CrawlState, LastSeen, Source
from ground.model.page import Page
from ground.model.sources import source_uri


@operation("GET /sources")
def sources(ctx: Context) -> Page[Source]:
    """List the sources that have been crawled."""
    known = SOURCES.get(ctx.store, ALL_SOURCES) or {}
    return Page(known[name] for name in sorted(known))


@operation("POST /crawls", "writer", status=201)
def begin_crawl(ctx: Context, uri: str, name: str | None = None) -> CrawlState:
    """Take a number for a crawl of a URI, and learn what was there last time.

    The catalog opens nothing: the caller lists and reads, and sends readings.
    Raises Conflict if the name belongs to another source.
    """
    _refuse_hidden_source(ctx, uri, name)
    source = source_for(SOURCES.get(ctx.store, ALL_SOURCES) or {}, checked_name(uri, "uri"), name)

    def plan(tx: Transaction) -> int:
        number = (tx.get(COUNTERS, "crawl") or 0) + 1
        tx.put(COUNTERS, "crawl", number)
        tx.put(LAST_CRAWLS, source.name, number)
        return number

    start_keeping_causes(ctx)
    review_causes(ctx)  # before this crawl overwrites what an earlier one left unreviewed
    number = ctx.transact(plan)
    propagate_labels(ctx)  # along what events have reported since the last crawl
    store = ctx.unrestricted().store
    quarantined = {id for id, _ in QUARANTINED.scan(store)}  # by a crawl that may never end
    known = {
        at: seen if quarantined.isdisjoint(seen.parts.values()) else replace(seen, stamp="")
        for at, seen in SEEN.scan(ctx.store, uri)
        if seen.parts and within(at, uri)
    }
    propagates = bool(quarantined) or has_lineage(store)
    return CrawlState(source, number, known, analysis_settings(ctx), propagates, has_labels(store))


@operation("GET /crawls/last", "writer")
def last_crawl(ctx: Context, source: str) -> int:
    """The number of the last crawl of a source to have begun, or zero."""
    return LAST_CRAWLS.get(ctx.store, source) or 0


@operation("POST /sources", "writer", status=201)
def add_source(ctx: Context, uri: str, name: str | None = None) -> Source:
    """Keep the source of a URI that a crawl has listed. A new one takes over any within it.

    Raises Conflict if the name belongs to another source.
    """

    def plan(tx: Transaction) -> Source:
        known = tx.get(SOURCES, ALL_SOURCES) or {}
        source = source_for(known, checked_name(uri, "uri"), name)
        if source != known.get(source.name):
            others = {key: other for key, other in known.items() if not _is_inside(other, uri)}
            tx.put(SOURCES, ALL_SOURCES, {**others, source.name: source})
            remember_sources(tx, [other for key, other in known.items() if key not in others])
        return source

    _refuse_hidden_source(ctx, uri, name)
    return ctx.unrestricted().transact(plan)


@operation("POST /crawls/{number}/finish", "writer")
def finish_crawl(
    ctx: Context, number: int, source: str, missing: dict[str, int], key: str | None = None
) -> list[str]:
    """Mark removed what was at the `missing` URIs, then link and index all that has arrived.

    Each URI maps to the crawl that last recorded it, and is kept if another has recorded it since.
    `key` is the readings' quarantine key. Returns the names of what was removed.
    """
    removed = ctx.transact(lambda tx: _remove_uris(tx, missing, number))
    run_closing_steps(ctx, source, key)
    return removed


@operation("POST /sources/remove", "writer")
def remove(ctx: Context, source: str) -> list[str]:
    """Retire a source, or one dataset or script, and return the names of what that removed.

    History stays, and crawling it again brings it back.
    """

    def plan(tx: Transaction) -> list[str]:
        known = tx.get(SOURCES, ALL_SOURCES) or {}
        uri = canonical_uri(checked_name(source, "source"))
        found = known.get(source) or next((s for s in known.values() if s.uri == uri), None)
        if found is None:
            return _remove_one(tx, source)
        tx.put(
            SOURCES, ALL_SOURCES, {name: other for name, other in known.items() if other != found}
        )
        remember_sources(tx, [found])
        clear_failed_reads(tx, found.name)
        drop_checks(tx, subject_for(found.name))
        tx.delete(CRAWL_TIMES, found.name)
        known_there = SEEN.scan(tx.store, found.uri)
        uris = {at: seen.crawl for at, seen in known_there if within(at, found.uri)}
        return _remove_uris(tx, uris, tx.get(COUNTERS, "crawl") or 0)

    removed = ctx.write(plan)
    run_closing_steps(ctx, "")
    return removed


def _refuse_hidden_source(ctx: Context, uri: str, name: str | None) -> None:
    """Raises Forbidden if a crawl would enter, take over or be named as a hidden source."""
    if ctx.unfiltered is None:
        return
    visible, known = (SOURCES.get(c.store, ALL_SOURCES) or {} for c in (ctx, ctx.unfiltered))
    name = name or uri.rpartition("/")[2]
    for source in (known[key] for key in known.keys() - visible.keys()):
        if within(uri, source.uri) or within(source.uri, uri) or name == source.name:
            raise Forbidden("This would crawl something that you may not see. Ask an admin.")


def source_for(known: dict[str, Source], uri: str, name: str | None) -> Source:
    """The source that `uri` is in, or a new one."""
    for source in known.values():
        if within(uri, source.uri):
            if name not in (None, source.name):
                raise Conflict(
                    f'{uri} belongs to the source "{source.name}". Crawl it without a name, '
                    "or remove that source first."
                )
            return source
    source = Source(checked_name(name or uri.rpartition("/")[2] or "root"), uri)
    if source.name in known and not _is_inside(known[source.name], uri):
        raise Conflict(
            f'The source {known[source.name].uri} is already named "{source.name}". '
            f"If it has moved, run `ground move {source.name} {uri.removeprefix(FILE)}`. "
            "If this is other data, give it a name of its own."
        )
    return source


def _is_inside(source: Source, uri: str) -> bool:
    """An earlier release may have stored a database's URI in another form."""
    return within(source.uri, uri) or ("://" in source.uri and within(source_uri(source.uri), uri))


def _remove_uris(tx: Transaction, uris: dict[str, int], crawl: int) -> list[str]:
    tx.load_records(SEEN, uris)
    names = []
    for uri, recorded_by in uris.items():
        seen = tx.get(SEEN, uri)
        if seen and seen.crawl == recorded_by <= crawl:
            tx.put(SEEN, uri, LastSeen(seen.source, crawl))
            names += [gone.name for id in seen.parts.values() for gone in record_removal(tx, id)]
    return sorted(names)


def _remove_one(tx: Transaction, name: str) -> list[str]:
    try:
        id = resolve(tx.store, name).id
    except NotFound:
        raise NotFound(f'No source, dataset or script is named "{name}".') from None
    forget_fingerprint(tx, id)
    return [outcome.name for outcome in record_removal(tx, id)]
