"""Crawls that the catalog runs itself. A caller names the source, and never gives a location."""

import logging
import threading
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from ground.catalog.core.context import Context
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.operation import Client, operation
from ground.catalog.core.records.ingest import CRAWL_RUNS, RECENT_CRAWL_RUNS, CrawlRun
from ground.catalog.core.settings import crawled_names
from ground.catalog.core.transaction import Transaction
from ground.catalog.ingest.crawl import Crawl
from ground.catalog.ingest.workers.messages import with_retries
from ground.model.errors import GroundError, NotFound
from ground.model.observation import Source
from ground.model.page import Page
from ground.model.sources import named_sources, source_uri
from ground.storage.embedded.pool import PoolQueue

HEARTBEAT = timedelta(seconds=2)
HEARTBEAT_TIMEOUT = timedelta(seconds=60)  # after this long, the crawl's process has died
KEPT_RUNS = 20  # of each source

log = logging.getLogger(__name__)


@operation("GET /settings/sources")
def configured_sources(ctx: Context) -> Page[Source]:
    """List the sources that the catalog's settings name."""
    named = named_sources(ctx.settings)
    return Page(Source(name, source_uri(named[name].uri)) for name in sorted(named))


@operation("POST /crawl-runs", "writer", status=202)
def start_crawl(ctx: Context, source: str, full: bool = False) -> CrawlRun:
    """Start to crawl a named source, unless that is under way already, and return at once."""
    if source not in named_sources(ctx.settings):
        raise NotFound(f'The catalog\'s settings name no source "{source}".')
    new = CrawlRun(uuid.uuid4().hex, source, "running", datetime.now(UTC))

    def plan(tx: Transaction) -> CrawlRun:
        recent = tx.get(RECENT_CRAWL_RUNS, source) or []
        last = tx.get(CRAWL_RUNS, recent[-1]) if recent else None
        if last and _with_liveness(last).state == "running":
            return last
        for id in recent[: 1 - KEPT_RUNS]:
            tx.delete(CRAWL_RUNS, id)
        tx.put(RECENT_CRAWL_RUNS, source, [*recent[1 - KEPT_RUNS :], new.id])
        tx.put(CRAWL_RUNS, new.id, new)
        return new

    run = ctx.unrestricted().transact(plan)
    if run is new:
        runner = _CrawlRunner(replace(ctx, request=None), run, full)
        threading.Thread(target=runner, daemon=True).start()
        return run
    return crawl_run(ctx, run.id)


@operation("GET /crawl-runs/{id}")
def crawl_run(ctx: Context, id: str) -> CrawlRun:
    """Follow a crawl that was started by name. Once it is done, it has its report."""
    if (run := CRAWL_RUNS.get(ctx.store, id)) is None:
        raise NotFound(f'No recent crawl has the id "{id}".')
    return _with_liveness(run)


def _with_liveness(run: CrawlRun) -> CrawlRun:
    """The run, marked failed if its heartbeat has stopped."""
    # A heartbeat from the future is stale too: the clock was set back after it.
    if run.state == "running" and abs(datetime.now(UTC) - run.updated) > HEARTBEAT_TIMEOUT:
        return replace(run, state="failed", error="Its process stopped. Start it again.")
    return run


class _CrawlRunner:
    """Crawls in the name of the caller who asked, and saves its progress at each heartbeat.

    Access rules do not limit it: an operator chose the source, and reports are filtered when read.
    """

    def __init__(self, ctx: Context, run: CrawlRun, full: bool) -> None:
        self._ctx, self._run, self._full = ctx.unrestricted(), run, full

    def __call__(self) -> None:
        crawling = threading.Thread(target=self._crawl, daemon=True)
        crawling.start()
        ended = False
        while not ended:
            crawling.join(HEARTBEAT.total_seconds())
            ended = not crawling.is_alive()  # before the save, during which it may end
            with_retries(
                partial(self._ctx.transact, self._save),
                lambda waited: waited < HEARTBEAT_TIMEOUT.seconds,
            )

    def _save(self, tx: Transaction) -> None:
        tx.put(CRAWL_RUNS, self._run.id, replace(self._run, updated=datetime.now(UTC)))

    def _crawl(self) -> None:
        ctx, source = self._ctx, self._run.source
        ports = ctx.store, ctx.index, PoolQueue()
        connection = LocalConnection(
            *ports, ctx.settings, Context.unrestricted, ctx.open_broker, ctx.caller
        )
        try:
            location = named_sources(ctx.settings)[source].uri
            name = crawled_names(ctx)[source]
            crawl = Crawl(Client(connection), location, name, self._progress, full=self._full)
            report = crawl.run()
        except GroundError as error:
            self._run = replace(self._run, state="failed", error=str(error))
        except Exception:
            log.exception("The crawl of %s failed", self._run.source)
            self._run = replace(self._run, state="failed", error="See the server's log.")
        else:
            self._run = replace(self._run, state="done", report=report)

    def _progress(self, done: int, total: int) -> None:
        self._run = replace(self._run, done=done, total=total)


@operation("GET /crawl-runs")
def last_crawl_runs(ctx: Context) -> Page[CrawlRun]:
    """The last crawl that was started by name, of each source that has had one."""
    return Page(crawl_run(ctx, ids[-1]) for _, ids in RECENT_CRAWL_RUNS.scan(ctx.store))
