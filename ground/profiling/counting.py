"""The one pass over a table that reduces it to counts, on all cores and in bounded memory."""

import ctypes
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from ground.profiling.cells import countable, is_coded
from ground.profiling.columns import ROOM, ColumnCounter, counter_for
from ground.profiling.counts import ColumnCounts, TableCounts
from ground.profiling.digest import ColumnDigest, TableDigest
from ground.profiling.sampling import Sampler
from ground.profiling.spill import Spill
from ground.tables import Table
from ground.tables.buffers import size_of
from ground.tables.threads import in_parallel, thread_pool, together

# What all columns together may hold, as counts and as cells that wait to be counted.
BUDGET = 48 << 20
# Before a table of this size, what earlier ones freed is handed back, or its own would add to that.
LARGE_BYTES = 64 << 20
# Cells wait until they outweigh the counts that they join, so that merging is a small share.
WAIT_FACTOR = 3
MIN_WAITING = 1 << 20
MAX_WAITING = 4 << 20
CHUNK_BYTES = 1 << 10  # what an array takes beside its cells, which matters in a very wide table
WORKING_BYTES = 16 << 20


def count_table(table: Table) -> TableCounts:
    """Count the values of every column, digest the cells and draw a sample, reading once.

    Raises Unreadable for a fault in the table, and Unavailable if there is no room to spill.
    """
    digest, sampler = TableDigest(len(table.schema)), Sampler(table)
    with ExitStack() as on_failure:
        spill = on_failure.enter_context(Spill())
        counters = (counter_for(field, table, spill) for field in table.schema)
        lanes = [*map(_Lane, counters, digest.columns)]
        rows = _stream(table, lanes, sampler)
        columns, sample = together(lambda: _finish(lanes, rows), sampler.sample, rows=rows)
        on_failure.pop_all()
    return TableCounts(rows, digest.hex(), columns, *sample, table.notes, spill)


def count_columns(table: Table, spill: Spill) -> tuple[int, tuple[ColumnCounts, ...]]:
    """The number of rows and each column's counts. Raises as `count_table` does."""
    lanes = [_Lane(counter_for(field, table, spill)) for field in table.schema]
    rows = _stream(table, lanes)
    return rows, _finish(lanes, rows)


class _Lane:
    """A column's waiting cells, and the one task that may be counting its earlier ones."""

    def __init__(self, counter: ColumnCounter, digest: ColumnDigest | None = None) -> None:
        self._counter = counter
        self._digest = digest
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0
        self.task: Future[None] | None = None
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
        self.settle(patient=True)
        self.task = pool.submit(self._count, self._release(), room)

    def settle(self, *, patient: bool) -> None:
        """Take note of the task's end, if it has come or is worth the wait."""
        if self.task and (patient or self.task.done()):
            self.task.result()
            self.task = None
            tally = self._counter.tally
            self.held_bytes = tally.held_bytes + self._waiting_bytes
            wanted = max(MIN_WAITING, WAIT_FACTOR * tally.held_bytes)
            self._appetite = MAX_WAITING if tally.spilled else min(wanted, MAX_WAITING)

    def finish(self, rows: int) -> ColumnCounts:
        self.settle(patient=True)
        self._count(self._release(), ROOM)
        return self._counter.finish(rows)

    def _release(self) -> list[pa.Array]:
        chunks, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return chunks

    def _count(self, chunks: list[pa.Array], room: int) -> None:
        if len(chunks) > 1 and all(chunk.type == pa.string() for chunk in chunks):
            chunks = [pa.concat_arrays(chunks)]  # as each call means a wait for Python's lock
        if self._digest:
            for chunk in chunks:
                self._digest.add(chunk)
        if chunks:
            self._counter.add([c.drop_null() if c.null_count else c for c in chunks], room)


def _stream(table: Table, lanes: Sequence[_Lane], sampler: Sampler | None = None) -> int:
    """Pass the rows through a lane for each column, and return their number."""
    rows = 0
    keep_working_memory()
    if table.size > LARGE_BYTES:
        return_freed_memory()
    with thread_pool() as pool:
        try:
            for batch in table.batches(coded=True):
                if rows:  # from the second batch, so that a small table starts no thread
                    _dispatch(lanes, pool)
                rows += batch.num_rows
                if sampler:
                    sampler.add(batch)
                for lane, cells in zip(lanes, batch.columns, strict=True):
                    lane.hold(cells if is_coded(cells) else countable(cells))
        finally:
            wait([lane.task for lane in lanes if lane.task])  # none may outlast the spill
    return rows


def _finish(lanes: Sequence[_Lane], rows: int) -> tuple[ColumnCounts, ...]:
    return tuple(in_parallel(lambda lane: lane.finish(rows), lanes, rows=rows))


def _dispatch(lanes: Sequence[_Lane], pool: Executor) -> None:
    """Start counting the columns that are due, and all that hold too much if memory is short."""
    for lane in lanes:
        lane.settle(patient=False)
    if _over_budget(lanes):
        for lane in lanes:
            lane.settle(patient=True)
    fair_share = BUDGET // (2 * len(lanes)) if _over_budget(lanes) else BUDGET
    for lane in lanes:
        if lane.due or lane.held_bytes > fair_share:
            lane.start(pool, min(ROOM, fair_share))


def _over_budget(lanes: Iterable[_Lane]) -> bool:
    return sum(lane.held_bytes for lane in lanes) > BUDGET


def keep_working_memory() -> None:
    """Spare each batch from faulting in again the pages that the last one freed.

    glibc keeps twice the largest block that it has had to map, so it is shown one, untouched.
    """
    np.empty(WORKING_BYTES, np.uint8)


def return_freed_memory() -> None:
    """Arrow's allocator and numpy's each keep what was freed, and neither can use the other's."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
