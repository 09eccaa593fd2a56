"""Sources, what crawls last saw in them, and the crawls that are under way."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from ground.catalog.core.space import ADMINS, EVERYONE, ReadersOf, Space, Viewer
from ground.model.messages import Chunks
from ground.model.observation import CrawlReport, LastSeen, Outcome, Source


@dataclass(frozen=True, slots=True)
class DispatchedCrawl:
    """A crawl whose tasks were sent to workers. If it is `watched`, it awaits their outcomes.

    `closed` has the partitions whose end-of-crawl message has been read. `removed` is set once the
    crawl is finished.
    """

    source: str
    author: str
    began: datetime
    missing: dict[str, int]
    watched: bool
    closed: tuple[int, ...] = ()
    removed: list[str] | None = None


@dataclass(frozen=True, slots=True)
class SharedTable:
    """A table whose analysis workers share. Of the `wanted` helpers, `helpers` have joined.

    `columns` has the column numbers of each share. `posted` says where each share's results are.
    """

    began: datetime
    wanted: int
    helpers: int = 0
    columns: list[list[int]] = field(default_factory=list)
    posted: dict[str, Chunks] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CrawlRun:
    """A crawl of a named source, which has read `done` of `total` objects as of `updated`."""

    id: str
    source: str
    state: Literal["running", "done", "failed"]
    updated: datetime
    done: int = 0
    total: int = 0
    report: CrawlReport | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class CrawlTimes:
    """`succeeded` is when a crawl last ended with its source listed."""

    began: datetime
    ended: datetime
    succeeded: datetime | None = None


ALL_SOURCES = "all"


def _without_hidden_sources(sources: dict[str, Source], viewer: Viewer) -> dict[str, Source]:
    return {name: source for name, source in sources.items() if not viewer.hides_source(name)}


def _without_hidden_names(run: CrawlRun, viewer: Viewer) -> CrawlRun:
    if (report := run.report) is None:
        return run

    def shown(names: list[str]) -> list[str]:
        return [name for name in names if not viewer.hides_name(name)]

    redacted = replace(
        report,
        added=shown(report.added),
        changed=shown(report.changed),
        unchanged=shown(report.unchanged),
        unchecked=shown(report.unchecked),
        sampled=shown(report.sampled),
        skipped_rows={name: report.skipped_rows[name] for name in shown([*report.skipped_rows])},
        removed=shown(report.removed),
        queued=shown(report.queued),
        failed=[failure for failure in report.failed if shown([failure.name])],
        flagged={name: report.flagged[name] for name in shown(list(report.flagged))},
    )
    return replace(run, report=redacted)


# By crawl number. Only callers without access restrictions can use the workers.
DISPATCHED_CRAWLS = Space("handovers", DispatchedCrawl, visible_to=ADMINS)
# By crawl number and URI: the outcomes of a task that a worker has finished.
TASK_OUTCOMES = Space("receipts", list[Outcome], visible_to=ADMINS)
# By a random key, while workers share its analysis.
SHARED_TABLES = Space("shared_tables", SharedTable, visible_to=ADMINS)
# The key that encrypts a cluster's messages. No operation returns it.
QUEUE_KEYS = Space("queue_keys", bytes, visible_to=ADMINS)
# By URI.
SEEN = Space("seen", LastSeen, visible_to=ReadersOf(value=lambda seen: seen.parts.values()))
# By id.
CRAWL_RUNS = Space("crawl_runs", CrawlRun, visible_to=ReadersOf(redact=_without_hidden_names))
# By source: the ids of its crawl runs, oldest first.
RECENT_CRAWL_RUNS = Space("recent_crawl_runs", list[str], visible_to=EVERYONE)
# One record, under ALL_SOURCES, so that concurrent changes conflict and are retried.
SOURCES = Space("sources", dict[str, Source], visible_to=ReadersOf(redact=_without_hidden_sources))
# One record, under ALL_SOURCES: those that were removed, or taken over by a parent folder.
# Any writer may add to it, and no operation returns it.
FORMER_SOURCES = Space("former_sources", tuple[Source, ...], visible_to=EVERYONE)
# By source: its last whole crawl, even if that failed.
CRAWL_TIMES = Space("crawl_times", CrawlTimes, visible_to=EVERYONE)
# By the name of what could not be read: the subjects of its failed checks.
FAILED_READS = Space("failed_reads", tuple[str, ...], visible_to=ReadersOf(value=list))
# By the name of the counter.
COUNTERS = Space("counters", int, visible_to=EVERYONE)
# By source: the number of the last crawl to begin.
LAST_CRAWLS = Space("last_crawls", int, visible_to=EVERYONE)
# By the URI of a database: how far its log of queries has been read. It has only times or counts.
HISTORY_CURSORS = Space("history_cursors", str, visible_to=EVERYONE)
