"""Work on large arrays, spread over the cores. numpy and Arrow release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")

# Each thread holds a working set of its own, so this bounds memory on a large machine.
MAX_THREADS = 4
# On shorter columns the calls are so brief that threads only queue for the GIL.
THREADED_ROWS = 20_000

_shared_pool: ContextVar[Executor | None] = ContextVar("thread_pool", default=None)


def thread_count() -> int:
    """How many threads to use. It follows `pyarrow.set_cpu_count` and OMP_NUM_THREADS."""
    return min(MAX_THREADS, int(pa.cpu_count()))


@contextmanager
def thread_pool() -> Iterator[Executor]:
    """A thread pool for the block. A nested block, in any of its threads, shares the same pool.

    This bounds the number of threads, and the memory that allocators keep for each.
    """
    if shared := _shared_pool.get():
        yield shared
        return
    pool: Executor = ThreadPoolExecutor(thread_count(), initializer=lambda: _shared_pool.set(pool))
    _shared_pool.set(pool)
    try:
        with pool:
            yield pool
    finally:
        _shared_pool.set(None)


def has_thread_pool() -> bool:
    return _shared_pool.get() is not None


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but with a few items always under way. Results keep their order.

    It waits on the shared pool, if there is one, so that pool's own threads must not call it.
    """
    threads, shared = thread_count(), _shared_pool.get()
    in_flight: deque[Future[Result]] = deque()
    with nullcontext(shared) if shared else ThreadPoolExecutor(threads) as pool:
        for item in items:
            in_flight.append(pool.submit(work, item))
            if len(in_flight) > threads:
                yield in_flight.popleft().result()
        while in_flight:
            yield in_flight.popleft().result()


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], *, rows: int = THREADED_ROWS
) -> list[Result]:
    """`work` of each item, in order. It uses threads unless each item has only a few `rows`."""
    if len(items) < 2 or not _is_worth_threads(rows):
        return [work(item) for item in items]
    # A submitted task may still be queued when this returns, so it holds only a queue that is
    # emptied here.
    jobs = deque(enumerate(partial(work, item) for item in items))
    done: dict[int, Result] = {}

    def drain() -> None:
        try:
            for at, job in _popped(jobs):
                done[at] = job()
        finally:
            jobs.clear()

    with thread_pool() as pool:
        calls = [pool.submit(drain) for _ in range(thread_count() - 1)]
        try:
            drain()
        finally:
            for call in calls:
                if not call.cancel():
                    call.result()
    return [done.pop(at) for at in range(len(items))]


def run_both(
    first: Callable[[], Result], second: Callable[[], Other], *, rows: int
) -> tuple[Result, Other]:
    """Run two jobs, in parallel if there are enough `rows`, and return both results."""
    if not _is_worth_threads(rows):
        return first(), second()
    with thread_pool() as pool:
        other = pool.submit(second)
        return first(), second() if other.cancel() else other.result()


def _is_worth_threads(rows: int) -> bool:
    return rows >= THREADED_ROWS and thread_count() > 1


def _popped(queue: deque[Item]) -> Iterator[Item]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()
