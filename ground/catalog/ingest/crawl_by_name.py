"""`crawl` and `crawl_all`: resolve a path, a URL or a name, and crawl here or on the server."""

import os
import time

from ground.catalog.core.operation import Client
from ground.catalog.ingest.crawl import Crawl, report_of
from ground.catalog.ingest.crawl_runs import configured_sources, crawl_run, start_crawl
from ground.catalog.ingest.sources import sources
from ground.catalog.ingest.workers.dispatch import Progress
from ground.model.errors import GroundError, Invalid, Unavailable
from ground.model.observation import CrawlReport, Outcome
from ground.model.sources import named_sources, source_uri

POLL_SECONDS = 0.25


def crawl(
    client: Client,
    source: str | os.PathLike[str],
    name: str | None = None,
    *,
    progress: Progress | None = None,
    wait: bool = True,
    full: bool = False,
) -> CrawlReport:
    """Catalog a file, a folder, a URL or a named source, and return once it is searchable.

    Unless `full`, what looks unchanged is not read. What cannot be read is reported, and the rest
    goes on.
    Without `wait`, a crawl on a cluster returns once the workers have the job.
    Raises a GroundError, and removes nothing, if the source itself cannot be listed or is
    suddenly empty.
    """
    if not isinstance(source, str | os.PathLike) or not str(source).strip():
        raise Invalid('Give a source to crawl: a path, such as ".", a URL or a name.')
    if isinstance(source, str):
        if named := named_sources(client.connection.settings).get(source):
            known = {each.uri: each.name for each in client.call(sources)}
            name = name or known.get(source_uri(named.uri), source)
            return Crawl(client, named.uri, name, progress, wait, full=full).run()
        is_bare_name = "://" not in source and not os.path.lexists(source)
        if is_bare_name and any(each.name == source for each in client.call(configured_sources)):
            return _crawl_on_server(client, source, progress, full)
    return Crawl(client, os.fspath(source), name, progress, wait, full=full).run()


def crawl_all(
    client: Client, *, progress: Progress | None = None, wait: bool = True, full: bool = False
) -> list[CrawlReport]:
    """Crawl each named source. One that is down is a failure in its own report.

    Raises Invalid if the settings name none.
    """
    own = named_sources(client.connection.settings)
    names = sorted(own) or [source.name for source in client.call(configured_sources)]
    if not names:
        raise Invalid("Give a source to crawl, or name some under [sources] in the settings.")
    reports = []
    for name in names:
        try:
            reports.append(
                crawl(client, name, progress=progress, wait=wait, full=full)
                if own
                else _crawl_on_server(client, name, progress, full)
            )
        except GroundError as error:
            reports.append(report_of(name, [], [Outcome(name, "failed", str(error))]))
    return reports


def _crawl_on_server(
    client: Client, name: str, progress: Progress | None, full: bool
) -> CrawlReport:
    """Have a server crawl a source that only its own settings name, and wait for it."""
    run = client.call(start_crawl, name, full)
    while run.state == "running":
        time.sleep(POLL_SECONDS)
        run = client.call(crawl_run, run.id)
        if progress:
            progress(run.done, run.total)
    if run.report is None:
        raise Unavailable(run.error)
    return run.report
