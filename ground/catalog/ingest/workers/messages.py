"""The messages between a crawl and a cluster's workers.

A crawl sends a TaskMessage for each task, and then an EndOfCrawl to every partition. Partitions
keep their order, so the worker that gets the last EndOfCrawl knows that all tasks are done, and
finishes the crawl.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from ground.catalog.ingest.row_names import FileRows
from ground.model.errors import StaleHead, Unavailable
from ground.model.layout import Layout
from ground.model.messages import Chunks
from ground.model.names import within
from ground.model.observation import PushedDown, ReadTask
from ground.model.settings import Settings
from ground.model.tags import Tags

T = TypeVar("T")

RETRY_SECONDS = 1
CODEC = "zstd"
CHUNK_BYTES = 900_000

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class WorkerSettings:
    """[worker]. Workers read for themselves under the URIs in `reach`, and are sent the rest.

    The crawl itself analyses a table of over `max_bytes` and, without `samples`, any that it would
    have to send. Idle workers help with a table of at least `share_bytes`. `patience` is how many
    seconds a crawl waits for a worker, or for a server.
    """

    reach: tuple[str, ...] = ()
    samples: bool = True
    max_bytes: int = 10_000_000_000
    share_bytes: int = 250_000_000
    patience: float = 600

    @staticmethod
    def of(settings: Settings) -> "WorkerSettings":
        return settings.section("worker", WorkerSettings)

    def reaches(self, uri: str) -> bool:
        return any(within(uri, scope) for scope in self.reach)


@dataclass(frozen=True, slots=True)
class SentTable:
    """A table but for its rows. `pieces` has the encoded sizes of its schema and of each batch.

    `key` or `files` name its rows. The other fields are as in Table and Found.
    """

    pieces: tuple[int, ...]
    size: int
    untyped: frozenset[str]
    notes: tuple[str, ...]
    layout: Layout
    part: str | None
    description: str | None
    tags: Tags
    rows: int | None
    snapshot: str | None
    modified: float | None
    checksum: str | None
    reformatted: tuple[str, ...]
    pushed_down: PushedDown | None
    key: tuple[str, ...]
    files: tuple[FileRows, ...]


class TaskMessage(msgspec.Struct, frozen=True, tag="task"):
    """A task, with the crawl's author and the analysis settings.

    `rows` has the pieces of all the `tables`, in order. With no tables, a worker reads the source.
    """

    task: ReadTask
    author: str
    analysis: dict[str, Any]
    tables: tuple[SentTable, ...] = ()
    rows: bytes | Chunks = b""


class Invitation(msgspec.Struct, frozen=True, tag="invitation"):
    """Asks idle workers to help with one of a task's tables. `key` is that of its SharedTable."""

    key: str
    task: TaskMessage
    table: int


class EndOfCrawl(msgspec.Struct, frozen=True, tag="end"):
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
