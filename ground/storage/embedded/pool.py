"""The queue as a local process pool. Workers only read; the calling process commits."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from ground.model.codec import decode, encode
from ground.model.observation import Outcome, ReadResult, ReadTask
from ground.storage.ports import Read, Record

if TYPE_CHECKING:
    from concurrent.futures import Executor

LARGE_BYTES = 64 << 20  # a table this large keeps every core busy through its own threads
TASK_BYTES = 512 << 10  # the fixed cost of any table, as the bytes that take as long to read
POOL_FROM = 48 * TASK_BYTES  # less work than this finishes before the workers could start
POOL_TASKS = 4  # fewer tables cannot be shared out evenly
CHUNK_BYTES = 8 * TASK_BYTES  # the work that is sent to a worker at once
MAX_WORKERS = 12  # one committing process keeps up with about this many
COMMIT_EVERY, COMMIT_SECONDS = 128, 1.0  # few syncs, yet little is lost to an interrupt
IDLE_SECONDS = 30
NICENESS = 10  # so that searches and servers on this machine go first
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",  # a worker has one core
    "OPENBLAS_NUM_THREADS": "1",
}


class PoolQueue:
    """Implements Queue."""

    def process(
        self, tasks: Sequence[ReadTask], read: Read, record: Record
    ) -> Iterator[Sequence[Outcome]]:
        small = [task for task in tasks if task.observation.size < LARGE_BYTES]
        large = [task for task in tasks if task.observation.size >= LARGE_BYTES]
        pooled = len(small) >= POOL_TASKS and sum(map(_cost, small)) >= POOL_FROM
        quick = _read_in_pool(small, read) if pooled else map(read, small)
        for readings in chain(_batched(quick), ([read(task)] for task in large)):
            yield from record(readings)

    def close(self) -> None:
        """The pool is shared by the whole process, and its workers leave when idle."""


def _batched(readings: Iterable[ReadResult]) -> Iterator[list[ReadResult]]:
    batch: list[ReadResult] = []
    began = time.monotonic()
    for reading in readings:
        batch.append(reading)
        if len(batch) >= COMMIT_EVERY or time.monotonic() - began > COMMIT_SECONDS:
            yield batch
            batch, began = [], time.monotonic()
    if batch:
        yield batch


def _read_in_pool(tasks: Sequence[ReadTask], read: Read) -> Iterator[ReadResult]:
    """Keeps a bounded number of chunks under way, so that readings never pile up in memory."""
    waiting = deque(_chunks(tasks))
    running: deque[tuple[list[ReadTask], Future[bytes]]] = deque()
    window = 16 * _workers()
    try:
        while waiting or running:
            while waiting and len(running) < window:
                chunk = waiting.popleft()
                running.append((chunk, _submit(_pool(), read, chunk)))
            chunk, future = running.popleft()
            try:
                yield from decode(future.result(), list[ReadResult])
            except BrokenExecutor:
                yield from (_read_isolated(task, read) for task in chunk)
    finally:
        for _, future in running:
            future.cancel()


def _cost(task: ReadTask) -> int:
    return TASK_BYTES + task.observation.size


def _chunks(tasks: Sequence[ReadTask]) -> Iterator[list[ReadTask]]:
    """Equal shares of work. The largest tables go first, so that the workers end together."""
    chunk: list[ReadTask] = []
    for task in sorted(tasks, key=_cost, reverse=True):
        chunk.append(task)
        if sum(map(_cost, chunk)) >= CHUNK_BYTES:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _read_isolated(task: ReadTask, read: Read) -> ReadResult:
    """After a worker has died, find out whether this task is what kills them."""
    import loky

    with loky.ProcessPoolExecutor(1, **_worker_options()) as alone:
        try:
            return decode(_submit(alone, read, [task]).result(), list[ReadResult])[0]
        except BrokenExecutor:
            return ReadResult(task, failure="The process that was reading it died.")


def _submit(pool: "Executor", read: Read, tasks: list[ReadTask]) -> Future[bytes]:
    """Blocks SIGINT meanwhile, so that new workers inherit that and only the crawl gets Ctrl-C."""
    from multiprocessing import resource_tracker

    if sys.platform == "win32":
        return pool.submit(_read_chunk, read, tasks)
    resource_tracker.ensure_running()  # starting it would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return pool.submit(_read_chunk, read, tasks)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _read_chunk(read: Read, tasks: Sequence[ReadTask]) -> bytes:
    """Returns JSON, which crosses between processes many times faster than a pickle."""
    readings = encode([read(task) for task in tasks])
    _freeze_imports()
    return readings


@cache
def _freeze_imports() -> None:
    """Once in each worker, spare the collector from scanning the libraries again and again."""
    gc.collect()
    gc.freeze()


def _pool() -> "Executor":
    # Unlike multiprocessing, loky neither forks nor runs the user's script again.
    import loky

    pool: Executor = loky.get_reusable_executor(
        _workers(), timeout=IDLE_SECONDS, **_worker_options()
    )
    return pool


def _worker_options() -> dict[str, Any]:
    return {"env": WORKER_ENVIRONMENT, "initializer": _start_worker, "initargs": (os.getpid(),)}


def _start_worker(parent: int) -> None:
    """Lower the worker's priority, and make it exit when its parent dies."""
    if sys.platform != "win32":
        os.nice(NICENESS)
        threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    """Otherwise the worker of a killed crawl would wait for ever to return its results."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _workers() -> int:
    import loky

    return min(MAX_WORKERS, int(loky.cpu_count()))
