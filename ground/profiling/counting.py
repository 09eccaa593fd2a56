"""The one pass over a table that reduces it to counts, on all cores and in bounded memory."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack

import pyarrow as pa

from ground.profiling.cells import countable, is_coded
from ground.profiling.columns import ROOM, ColumnCounter, counter_for
from ground.profiling.counts import ColumnCounts, TableCounts
from ground.profiling.digest import TableDigest
from ground.profiling.memory import return_freed_memory
from ground.profiling.sampling import Sampler
from ground.profiling.spill import Spill
from ground.tables import Table
from ground.tables.buffers import size_of
from ground.tables.threads import crew, in_parallel, together

# What all columns together may hold, as counts and as cells that wait to be counted.
BUDGET = 48 << 20
# Before a table of this size, what earlier ones freed is handed back, or its own would add to that.
LARGE_BYTES = 64 << 20
# Cells wait until they outweigh the counts that they join, so that merging is a small share.
WAIT_FACTOR = 3
MIN_WAITING = 1 << 20
MAX_WAITING = 4 << 20
CHUNK_BYTES = 1 << 10  # what an array takes beside its cells, which matters in a very wide table


def count_table(table: Table) -> TableCounts:
    """Count the values of every column, digest the cells and draw a sample, reading once.

    Raises Unreadable for a fault in the table, and Unavailable if there is no room to spill.
    """
    digest, sampler = TableDigest(len(table.schema)), Sampler(table)
    with ExitStack() as on_failure:
        spill = on_failure.enter_context(Spill())
        rows, lanes = _stream(table, spill, [digest.add, sampler.add])
        sample, columns = together(sampler.sample, lambda: _finish(lanes, rows), rows=rows)
        on_failure.pop_all()
    return TableCounts(rows, digest.hex(), columns, *sample, table.notes, spill)


def count_columns(table: Table, spill: Spill) -> tuple[int, tuple[ColumnCounts, ...]]:
    """The number of rows and each column's counts. Raises as `count_table` does."""
    rows, lanes = _stream(table, spill)
    return rows, _finish(lanes, rows)


class _Lane:
    """A column's waiting cells, and the one task that may be counting its earlier ones."""

    def __init__(self, counter: ColumnCounter) -> None:
        self._counter = counter
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0
        self._task: Future[None] | None = None
        self._appetite = MIN_WAITING
        self.held_bytes = 0
        """What waits, what the task took, and the counts."""

    @property
    def due(self) -> bool:
        return self._waiting_bytes >= self._appetite

    def hold(self, cells: pa.Array) -> None:
        size = size_of(cells) + CHUNK_BYTES
        self._waiting.append(cells)
        self._waiting_bytes += size
        self.held_bytes += size

    def start(self, pool: Executor, room: int) -> None:
        self.settle(wait=True)
        self._task = pool.submit(self._count, self._release(), room)

    def settle(self, *, wait: bool) -> None:
        """Take note of the task's end, if it has come or is worth the wait."""
        if self._task and (wait or self._task.done()):
            self._task.result()
            self._task = None
            tally = self._counter.tally
            self.held_bytes = tally.held_bytes + self._waiting_bytes
            wanted = max(MIN_WAITING, WAIT_FACTOR * tally.held_bytes)
            self._appetite = MAX_WAITING if tally.spilled else min(wanted, MAX_WAITING)

    def finish(self, rows: int) -> ColumnCounts:
        self.settle(wait=True)
        self._count(self._release(), ROOM)
        return self._counter.finish(rows)

    def _release(self) -> list[pa.Array]:
        chunks, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return chunks

    def _count(self, chunks: list[pa.Array], room: int) -> None:
        if chunks:
            self._counter.add([c.drop_null() if c.null_count else c for c in chunks], room)


def _stream(
    table: Table, spill: Spill, watchers: Sequence[Callable[[pa.RecordBatch], None]] = ()
) -> tuple[int, list[_Lane]]:
    """Pass the rows through a lane for each column. Each of `watchers` sees every batch too."""
    lanes = [_Lane(counter_for(field, table, spill)) for field in table.schema]
    rows = 0
    if table.size > LARGE_BYTES:
        return_freed_memory()
    with crew() as pool:
        for batch in table.batches(coded=True):
            if rows:  # counting begins when a second batch does, so a small table starts no thread
                _dispatch(lanes, pool)
            rows += batch.num_rows
            for watch in watchers:
                watch(batch)
            for lane, cells in zip(lanes, batch.columns, strict=True):
                lane.hold(cells if is_coded(cells) else countable(cells))
    return rows, lanes


def _finish(lanes: Sequence[_Lane], rows: int) -> tuple[ColumnCounts, ...]:
    return tuple(in_parallel(lambda lane: lane.finish(rows), lanes, rows=rows))


def _dispatch(lanes: Sequence[_Lane], pool: Executor) -> None:
    """Start counting the columns that are due, and all that hold too much if memory is short."""
    for lane in lanes:
        lane.settle(wait=False)
    if _over_budget(lanes):
        for lane in lanes:
            lane.settle(wait=True)
    fair_share = BUDGET // (2 * len(lanes)) if _over_budget(lanes) else BUDGET
    for lane in lanes:
        if lane.due or lane.held_bytes > fair_share:
            lane.start(pool, min(ROOM, fair_share))


def _over_budget(lanes: Iterable[_Lane]) -> bool:
    return sum(lane.held_bytes for lane in lanes) > BUDGET
