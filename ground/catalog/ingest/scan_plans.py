"""Choosing which of a source's tables to read, and saying so without reading any."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ground.analysis import revision, with_analysis_settings
from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, operation
from ground.catalog.core.records.ingest import ALL_SOURCES, SEEN, SOURCES
from ground.catalog.core.settings import analysis_settings
from ground.catalog.ingest.crawler import BudgetedCrawler, Crawler, crawler_for
from ground.catalog.ingest.sources import source_for
from ground.model.errors import NotFound
from ground.model.names import language_of, within
from ground.model.observation import CrawlState, LastSeen, Observation
from ground.model.scans import ScanPlan, TableScan
from ground.model.settings import Settings
from ground.model.sources import named_sources


def planned_scans(
    crawler: Crawler, stale: Sequence[Observation], known: Mapping[str, LastSeen]
) -> dict[str, TableScan]:
    """By URI, what a crawler with a budget will do with those whose fingerprints have changed."""
    scans = crawler.plan(stale, known) if isinstance(crawler, BudgetedCrawler) else ()
    return {scan.name: scan for scan in scans}


def plan_crawl(client: Client, source: str | os.PathLike[str], name: str | None = None) -> ScanPlan:
    """Say what a crawl would read, skip and leave out. It reads no rows, and stores nothing."""
    location, settings = os.fspath(source), client.connection.settings
    if named := named_sources(settings).get(location):
        location, name = named.uri, name or location
    elif "://" not in location and not os.path.lexists(location):
        return client.call(plan_named_crawl, location)
    crawler = crawler_for(location, settings)
    return _plan(crawler, client.call(crawl_state, crawler.uri, name), settings)


@operation("GET /crawl-plans", "writer")
def plan_named_crawl(ctx: Context, source: str) -> ScanPlan:
    """Say what a crawl of a source in the catalog's settings would read, skip and leave out."""
    if not (named := named_sources(ctx.settings).get(source)):
        raise NotFound(f'There is no path "{source}", and the settings name no such source.')
    crawler = crawler_for(named.uri, ctx.settings)
    return _plan(crawler, crawl_state(ctx, crawler.uri, source), ctx.settings, ctx)


@operation("GET /crawls/state", "writer")
def crawl_state(ctx: Context, uri: str, name: str | None = None) -> CrawlState:
    """What the last crawl found at a URI. Unlike `begin_crawl`, this changes nothing."""
    source = source_for(SOURCES.get(ctx.store, ALL_SOURCES) or {}, uri, name)
    known = {at: seen for at, seen in SEEN.scan(ctx.store, uri) if seen.parts and within(at, uri)}
    return CrawlState(source, 0, known, analysis_settings(ctx), False, False)


def _plan(
    crawler: Crawler, state: CrawlState, settings: Settings, viewer: Context | None = None
) -> ScanPlan:
    """A `viewer` whom access rules restrict is shown only the datasets that they can see."""
    current = revision(with_analysis_settings(settings, state.analysis))
    stamps = {uri: seen.stamp for uri, seen in state.known.items() if seen.revision == current}
    listed = [
        replace(seen, since=stamps.get(seen.uri, ""))
        for seen in crawler.observe()
        if isinstance(seen, Observation) and not language_of(seen.uri)
    ]
    if viewer and viewer.unfiltered:
        listed = [seen for seen in listed if seen.uri in state.known]
    stale = {seen.uri: seen for seen in listed if not seen.stamp or seen.stamp != seen.since}
    planned = planned_scans(crawler, [*stale.values()], state.known)
    scans = []
    for seen in sorted(listed, key=lambda seen: seen.uri):
        plain = TableScan("", "read" if seen.uri in stale else "unchanged", size=seen.size or None)
        scans.append(replace(planned.get(seen.uri, plain), name=state.source.name_of(seen.uri)))
    size = sum(scan.size or 0 for scan in scans if scan.action == "read")
    return ScanPlan(state.source.name, size, scans)
