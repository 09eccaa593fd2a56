"""What passes between a crawl and a cluster's workers: messages, and records in the store.

A crawl sends a parcel for each task, then a closing down every lane. Lanes keep their order, so
the worker that meets the last closing knows that all parcels are done, and finishes the crawl.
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
from ground.model.observation import ReadTask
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
        """Where to crawl for a task, if that is within reach."""
        uri = task.observation.uri
        for scope, location in self._named.items():
            if within(uri, scope):
                return location
        return task.source.uri if any(within(uri, scope) for scope in self._scopes) else None


@dataclass(frozen=True, slots=True)
class Sample:
    """Some or all of a table's `rows`, as Arrow IPC, with the `digest` of the whole.

    `steps` lead from each row's place in the table to the next's, unless all that were read are
    here. `untyped` has columns by number. The rest is as in Table and Found.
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


class TaskMessage(msgspec.Struct, frozen=True, tag="parcel"):
    """A task, with whose crawl it is, the settings to analyse it under, and any samples."""

    task: ReadTask
    author: str
    analysis: dict[str, Any]
    samples: tuple[Sample, ...]


class EndOfCrawl(msgspec.Struct, frozen=True, tag="closing"):
    """Follows a crawl's last parcel in each lane. Without a crawl, it follows replayed ones."""

    crawl: int | None
    key: str | None = None  # that of its parcels' seal, which must stay out of the store


def crawl_key(crawl: int) -> str:
    return f"{crawl}:"


def outcome_key(task: ReadTask) -> str:
    return crawl_key(task.crawl) + task.observation.uri


def with_retries(step: Callable[[], T], persist: Callable[[float], bool]) -> T:
    """Repeat a step while a server is down, if `persist` allows the seconds waited so far."""
    began, told = time.monotonic(), False
    while True:
        try:
            return step()
        except (Unavailable, StaleHead) as error:
            if not persist(time.monotonic() - began):
                raise
            if not told:
                log.warning("%s Trying again.", error)
            told = True
        time.sleep(RETRY_SECONDS)
