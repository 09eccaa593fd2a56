"""Running a crawl's tasks, on this machine's cores or on a cluster's workers."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from more_itertools import constrained_batches

from ground.catalog.core.context import Context
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.operation import Client
from ground.catalog.core.records.ingest import (
    DISPATCHED_CRAWLS,
    SHARED_TABLES,
    TASK_OUTCOMES,
    DispatchedCrawl,
)
from ground.catalog.core.space import scan_raw
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.row_indexes import IndexesByPart, row_indexes, stored_indexes
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.recording import record
from ground.catalog.ingest.sources import finish_crawl
from ground.catalog.ingest.workers.messages import (
    EndOfCrawl,
    WorkerSettings,
    crawl_key,
    outcome_key,
    with_retries,
)
from ground.model.codec import encode
from ground.model.errors import Invalid, Unavailable
from ground.model.messages import Chunks
from ground.model.observation import CrawlJob, Outcome, ReadResult, ReadTask
from ground.storage.ports import Broker, Queue

if TYPE_CHECKING:
    from ground.catalog.ingest.workers.encryption import QueueCipher

T = TypeVar("T")
Progress = Callable[[int, int], None]  # called with the number of files read, and the total

SEND_BATCH_SIZE, SEND_BYTES = 32, 8 << 20  # so that workers do not wait while more is read
OUTCOMES_PER_POLL = 500
INDEXED_BYTES = 512 << 20  # of tables whose row indexes, which are smaller, are loaded at once
UNKNOWN_BYTES = 8 << 20  # for a table whose source gives no size
POLL_SECONDS = 0.05, 0.5  # at first, and at most
QUIET_SECONDS = 3  # after this long with no outcome, check whether any worker is running
ABANDONED_AFTER = timedelta(days=7)  # well past the time that its messages are kept
NO_WORKER = "No worker is running. Start one with `ground worker`."

log = logging.getLogger(__name__)


def run_job(
    client: Client, job: CrawlJob, reader: Reader, progress: Progress | None
) -> list[Outcome]:
    """Read and record every task, and then finish the crawl."""
    connection, results = client.connection, _Collector(len(job.tasks), progress)
    ctx = connection.own_context() if isinstance(connection, LocalConnection) else None
    if job.tasks and ctx and ctx.open_broker and (broker := ctx.open_broker()):
        removed = _Dispatch(ctx, broker, job, results).run(reader, connection.queue)
    else:
        for tasks in _with_row_indexes(job.tasks, lambda uris: client.call(row_indexes, uris)):
            results.add(
                connection.queue.process(tasks, reader, lambda some: client.call(record, some))
            )
        removed = client.call(finish_crawl, job.crawl, job.source.name, job.missing, job.key)
    return results.outcomes + [Outcome(name, "removed") for name in removed]


def _with_row_indexes(
    tasks: Sequence[ReadTask], load: Callable[[list[str]], Mapping[str, IndexesByPart]]
) -> Iterator[list[ReadTask]]:
    """The tasks with their last row indexes, in batches, so that few of those are in memory."""

    def index_bytes(task: ReadTask) -> int:
        return min(task.observation.size or UNKNOWN_BYTES, INDEXED_BYTES) if task.follows else 0

    for batch in constrained_batches(tasks, INDEXED_BYTES, get_len=index_bytes):
        known = [task.observation.uri for task in batch if task.follows]
        found = load(known) if known else {}
        yield [replace(task, row_indexes=found.get(task.observation.uri, {})) for task in batch]


def broker_of(connection: object) -> Broker:
    """Raises Invalid unless the connection is to a cluster."""
    if not (isinstance(connection, LocalConnection) and connection.broker):
        raise Invalid("Only a cluster has workers and a queue. Name its .toml file as the catalog.")
    return connection.broker


class _Collector:
    """Collects each task's outcomes, and reports progress."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self._done, self._total = 0, total
        self._report_progress = progress or (lambda _done, _total: None)
        self._report_progress(0, total)
        self.outcomes: list[Outcome] = []

    def add(self, done: Iterable[Sequence[Outcome]]) -> None:
        for outcomes in done:
            self.outcomes += outcomes
            self._done += 1
            self._report_progress(self._done, self._total)


class _Dispatch:
    """Sends a crawl to the workers and awaits their outcomes. It survives a server's restart."""

    def __init__(self, ctx: Context, broker: Broker, job: CrawlJob, results: _Collector) -> None:
        self._ctx, self._broker, self._job, self._results = ctx, broker, job, results
        self._key = crawl_key(job.crawl)
        self._timeout = WorkerSettings.of(ctx.settings).patience
        self._pending: dict[str, ReadTask] = {}  # by `outcome_key`

    def run(self, reader: Reader, queue: Queue) -> list[str]:
        """Returns the names of what the crawl removed, or none if the job does not wait."""
        from ground.catalog.ingest.workers.encryption import QueueCipher

        cipher = self._with_retries(QueueCipher, self._ctx)
        self._with_retries(self._ctx.transact, self._begin)
        try:
            for tasks in _with_row_indexes(self._send(reader, cipher), self._load_indexes):
                self._results.add(queue.process(tasks, reader, self._record))
            end = EndOfCrawl(self._job.crawl, self._job.key)
            self._with_retries(self._broker.send_to_all, cipher.encrypt(encode(end)))
            return self._wait() if self._job.wait else self._report_queued()
        finally:
            if self._job.wait:
                with suppress(Unavailable):  # what is left is cleared once it is abandoned
                    self._ctx.transact(self._stop_watching)

    def _begin(self, tx: Transaction) -> None:
        job, now = self._job, datetime.now(UTC)
        for key, other in DISPATCHED_CRAWLS.scan(tx.store):
            if now - other.began > ABANDONED_AFTER:
                tx.delete(DISPATCHED_CRAWLS, key)
                _delete_outcomes(tx, key)
        for key, shared in SHARED_TABLES.scan(tx.store):
            if now - shared.began > ABANDONED_AFTER:
                tx.delete(SHARED_TABLES, key)
        dispatched = DispatchedCrawl(job.source.name, tx.author, now, job.missing, job.wait)
        tx.put(DISPATCHED_CRAWLS, self._key, dispatched)

    def _send(self, reader: Reader, cipher: "QueueCipher") -> list[ReadTask]:
        """Send all that a worker can do. Returns the other tasks, to be read here."""
        from ground.catalog.ingest.workers.task_encoding import TaskEncoder

        encode_task = TaskEncoder(reader, self._ctx.caller.name, cipher, self._put_chunks)
        local_tasks = []
        for tasks in constrained_batches(self._job.tasks, SEND_BYTES, SEND_BATCH_SIZE, _send_bytes):
            messages = []
            for task in tasks:
                uri = task.observation.uri
                if uri not in self._job.left_out and (message := encode_task(task)):
                    messages.append((cipher.encrypt_text(uri), message))
                    self._pending[outcome_key(task)] = task
                else:
                    local_tasks.append(task)
            self._with_retries(self._broker.send, messages)
            if self._job.wait:
                self._collect()
        return local_tasks

    def _put_chunks(self, chunks: Callable[[], Iterable[bytes]]) -> Chunks:
        return self._with_retries(lambda: self._broker.put_chunks(chunks()))

    def _load_indexes(self, uris: list[str]) -> dict[str, IndexesByPart]:
        return self._with_retries(stored_indexes, self._ctx.store, uris)

    def _record(self, readings: list[ReadResult]) -> list[list[Outcome]]:
        return self._with_retries(record, self._ctx, readings)

    def _report_queued(self) -> list[str]:
        if not self._with_retries(self._broker.status).workers:
            log.warning(NO_WORKER)
        names = (task.source.name_of(task.observation.uri) for task in self._pending.values())
        self._results.add([Outcome(name, "queued")] for name in names)
        return []

    def _wait(self) -> list[str]:
        pause, longest = POLL_SECONDS
        monitor, drained = _WorkerMonitor(self._broker, self._timeout), False
        while True:
            dispatched = self._with_retries(DISPATCHED_CRAWLS.get, self._ctx.store, self._key)
            if dispatched and dispatched.removed is not None:
                self._collect(limit=None)
                if not self._pending:
                    return dispatched.removed
            if drained:
                raise Unavailable(
                    "The workers could not finish the crawl. See `ground queue dead`."
                )
            if self._collect():
                monitor.mark_alive()
            drained = monitor.is_drained()
            time.sleep(pause)
            pause = min(longest, 1.1 * pause)

    def _collect(self, limit: int | None = OUTCOMES_PER_POLL) -> bool:
        """Fetch the outcomes of the oldest pending tasks. Returns whether any had arrived."""
        keys = list(islice(self._pending, limit))
        outcomes = self._with_retries(TASK_OUTCOMES.many, self._ctx.store, keys)
        for key in outcomes:
            del self._pending[key]
        self._results.add(outcomes.values())
        return bool(outcomes)

    def _stop_watching(self, tx: Transaction) -> None:
        """If the crawl was interrupted, the workers go on without it."""
        dispatched = tx.get(DISPATCHED_CRAWLS, self._key)
        if dispatched and dispatched.removed is None:
            tx.put(DISPATCHED_CRAWLS, self._key, replace(dispatched, watched=False))
        else:
            tx.delete(DISPATCHED_CRAWLS, self._key)
        _delete_outcomes(tx, self._key)

    def _with_retries(self, step: Callable[..., T], *arguments: object) -> T:
        return with_retries(partial(step, *arguments), lambda waited: waited < self._timeout)


class _WorkerMonitor:
    """Warns when no worker is running, and raises Unavailable if that lasts past the timeout."""

    def __init__(self, broker: Broker, timeout: float) -> None:
        self._broker, self._timeout = broker, timeout
        self._warned = False
        self.mark_alive()

    def mark_alive(self) -> None:
        self._last_alive = self._last_checked = time.monotonic()

    def is_drained(self) -> bool:
        """Whether the queue is known to be empty, so that no more outcomes will arrive."""
        if time.monotonic() - self._last_checked < min(QUIET_SECONDS, self._timeout):
            return False
        status = with_retries(self._broker.status, lambda waited: waited < self._timeout)
        self._last_checked = time.monotonic()
        if status.workers or not status.waiting:
            self.mark_alive()
        elif self._last_checked - self._last_alive > self._timeout:
            raise Unavailable(f"{NO_WORKER} The crawl stays queued for it.")
        elif not self._warned:
            log.warning("%s Waiting for it.", NO_WORKER)
            self._warned = True
        return not status.waiting


def _send_bytes(task: ReadTask) -> int:
    return min(task.observation.size, SEND_BYTES)


def _delete_outcomes(tx: Transaction, crawl: str) -> None:
    for key, _ in scan_raw(tx.store, TASK_OUTCOMES.name, crawl):
        tx.delete(TASK_OUTCOMES, key)
