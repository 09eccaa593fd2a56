"""The messages between a crawl and a cluster's workers.

A crawl sends a TaskMessage for each task, and then an EndOfCrawl to every partition. Partitions
keep their order, so the worker that gets the last EndOfCrawl knows that all tasks are done, and
finishes the crawl. The tags "parcel" and "closing" are their names on the wire.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from ground.model.errors import StaleHead, Unavailable
from ground.model.layout import Layout
from ground.model.names import within
from ground.model.observation import PushedDown, ReadTask
from ground.model.row_changes import TrackedRows
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri
from ground.model.tags import Tags

T = TypeVar("T")

RETRY_SECONDS = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class WorkerSettings:
    """[worker]. `reach` has the URIs under which a worker may read for itself.

    Without `samples`, no row enters the queue. `patience` is how many seconds a crawl waits for
    a worker, or for a server that is down.
    """

    reach: tuple[str, ...] = ()
    samples: bool = True
    patience: float = 600

    @staticmethod
    def of(settings: Settings) -> "WorkerSettings":
        return settings.section("worker", WorkerSettings)


class Reach:
    """What a worker may open: the sources that the settings name, and what is under `reach`."""

    def __init__(self, settings: Settings) -> None:
        self._scopes = WorkerSettings.of(settings).reach
        self._named = {source_uri(each.uri): each.uri for each in named_sources(settings).values()}

    def location(self, task: ReadTask) -> str | None:
        """The location to open for a task, or None if the worker may not open it."""
        uri = task.observation.uri
        for scope, location in self._named.items():
            if within(uri, scope):
                return location
        return task.source.uri if any(within(uri, scope) for scope in self._scopes) else None


@dataclass(frozen=True, slots=True)
class Sample:
    """Some or all of a table's `rows`, as Arrow IPC, with the `digest` of the whole table.

    `steps` has the sampled row numbers, delta-encoded, or is None if every row that was read is
    here. `untyped` has column positions. The other fields are as in Table and Found.
    `tracked` compares all the rows with the last version, which a worker could not do from some.
    """

    data: bytes
    rows: int
    steps: bytes | None
    digest: str
    untyped: tuple[int, ...]
    notes: tuple[str, ...]
    layout: Layout
    part: str | None
    description: str | None
    tags: Tags
    modified: float | None
    checksum: str | None = None
    reformatted: tuple[str, ...] = ()
    pushed_down: PushedDown | None = None
    tracked: TrackedRows | None = None


class TaskMessage(msgspec.Struct, frozen=True, tag="parcel"):
    """A task, with the crawl's author, the analysis settings, and any samples."""

    task: ReadTask
    author: str
    analysis: dict[str, Any]
    samples: tuple[Sample, ...]


class EndOfCrawl(msgspec.Struct, frozen=True, tag="closing"):
    """Follows a crawl's last task in each partition. `crawl` is None after replayed tasks."""

    crawl: int | None
    key: str | None = None  # the tasks' quarantine key, which must stay out of the store


def crawl_key(crawl: int) -> str:
    return f"{crawl}:"


def outcome_key(task: ReadTask) -> str:
    return crawl_key(task.crawl) + task.observation.uri


def with_retries(step: Callable[[], T], should_retry: Callable[[float], bool]) -> T:
    """Retry a step while a server is down and `should_retry(seconds waited)` is true."""
    began, warned = time.monotonic(), False
    while True:
        try:
            return step()
        except (Unavailable, StaleHead) as error:
            if not should_retry(time.monotonic() - began):
                raise
            if not warned:
                log.warning("%s Trying again.", error)
            warned = True
        time.sleep(RETRY_SECONDS)
