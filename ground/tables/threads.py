"""Work on large arrays, spread over the cores. numpy and Arrow release Python's lock."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")

# Each thread holds a working set of its own, so this bounds memory on a large machine.
MAX_THREADS = 4
# On shorter columns the calls are so brief that threads only queue for Python's lock.
THREADED_ROWS = 20_000

_crew: ContextVar[Executor | None] = ContextVar("crew", default=None)


def thread_count() -> int:
    """How many threads to use. It follows `pyarrow.set_cpu_count` and OMP_NUM_THREADS."""
    return min(MAX_THREADS, int(pa.cpu_count()))


@contextmanager
def crew() -> Iterator[Executor]:
    """Threads for all that this thread and they do in the block.

    So their number never multiplies, nor does the memory that allocators keep for each.
    """
    pool: Executor = ThreadPoolExecutor(thread_count(), initializer=lambda: _crew.set(pool))
    before = _crew.set(pool)
    try:
        with pool:
            yield pool
    finally:
        _crew.reset(before)


def has_crew() -> bool:
    return _crew.get() is not None


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but with a few items always under way. Results keep their order.

    It waits for the crew, if there is one, so it is not for the crew's own threads to call.
    """
    threads, shared = thread_count(), _crew.get()
    under_way: deque[Future[Result]] = deque()
    with nullcontext(shared) if shared else ThreadPoolExecutor(threads) as pool:
        for item in items:
            under_way.append(pool.submit(work, item))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], *, rows: int = THREADED_ROWS
) -> list[Result]:
    """`work` of each item, in order; in threads, unless each concerns only a few `rows`."""
    if len(items) < 2 or rows < THREADED_ROWS or thread_count() == 1:
        return [work(item) for item in items]
    if shared := _crew.get():
        return _sharing(shared, work, items)
    with crew() as pool:
        return list(pool.map(work, items))


def together(
    one: Callable[[], Result], other: Callable[[], Other], *, rows: int = THREADED_ROWS
) -> tuple[Result, Other]:
    """Both results, so that one job can work while the other holds Python's lock or is alone."""
    results: list[Any] = in_parallel(operator.call, [one, other], rows=rows)
    return results[0], results[1]


def _sharing(pool: Executor, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Do the items here, with the help of any of the pool's threads that come free."""
    # An offer may outlast this call in the pool's queue, so it holds only what is emptied here.
    jobs = deque(enumerate(partial(work, item) for item in items))
    done: dict[int, Result] = {}

    def drain() -> None:
        for at, job in _popped(jobs):
            done[at] = job()

    offers = [pool.submit(drain) for _ in range(thread_count() - 1)]
    try:
        drain()
    finally:
        jobs.clear()
        for offer in offers:
            if not offer.cancel():
                offer.result()
    return [done.pop(at) for at in range(len(items))]


def _popped(queue: deque[Item]) -> Iterator[Item]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()
