"""Starting the crawls that the settings schedule. Each of a server's processes does this."""

import logging
import threading
import time
from datetime import UTC, datetime

from ground.catalog.core.context import Context
from ground.catalog.core.records.ingest import CRAWL_TIMES
from ground.catalog.core.settings import crawled_names
from ground.catalog.ingest.crawl_runs import last_crawl_runs, start_crawl
from ground.model.errors import GroundError
from ground.model.schedules import next_due
from ground.model.sources import named_sources

POLL_SECONDS = 1

log = logging.getLogger(__name__)


def start_scheduler(ctx: Context) -> None:
    """Start a thread that keeps the sources' schedules, if any has one. Raises Invalid."""
    schedules = {
        name: one.schedule for name, one in named_sources(ctx.settings).items() if one.schedule
    }
    if schedules:
        threading.Thread(target=_poll, args=[ctx.unrestricted(), schedules], daemon=True).start()


def _poll(ctx: Context, schedules: dict[str, str]) -> None:
    while True:
        try:
            _start_due_crawls(ctx, schedules)
        except GroundError as error:
            log.warning("Scheduled crawls must wait: %s", error)
        except Exception:
            log.exception("Starting scheduled crawls failed")
        time.sleep(POLL_SECONDS)


def _start_due_crawls(ctx: Context, schedules: dict[str, str]) -> None:
    """A source that is overdue is crawled once, however many of its times were missed."""
    names = crawled_names(ctx)
    times = CRAWL_TIMES.many(ctx.store, names.values())
    last = {setting: times[name].began for setting, name in names.items() if name in times}
    for run in last_crawl_runs(ctx):
        if run.state == "failed":  # it may have died before it could record its times
            last[run.source] = max(run.updated, last.get(run.source, run.updated))
    for name, schedule in schedules.items():
        if name not in last or next_due(schedule, last[name]) <= datetime.now(UTC):
            start_crawl(ctx, name)  # which does nothing while one is under way
