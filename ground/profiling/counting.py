"""The one pass over a table that reduces it to counts, on all cores and in bounded memory."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from ground.profiling.cell_hashes import batch_words
from ground.profiling.cells import countable, is_dictionary_encoded
from ground.profiling.columns import COLUMN_BYTES, ColumnCounter, counter_for
from ground.profiling.counts import ColumnCounts, TableCounts
from ground.profiling.digest import ColumnDigest, TableDigest
from ground.profiling.sampling import Sampler
from ground.profiling.spill import Spill
from ground.tables import Table
from ground.tables.buffers import Hashes, size_of
from ground.tables.threads import in_parallel, run_both, thread_pool

# What all columns together may hold, as counts and as cells that wait to be counted.
MEMORY_BUDGET = 40 << 20
# A very wide table gets this much for each column instead, or every batch would be counted apart.
MIN_COLUMN_BYTES = 24 << 10
# Between the steps of analysing a table this large, freed memory is returned to the system.
LARGE_BYTES = 64 << 20
# Cells are buffered until they take this many times the size of the column's counts, so that
# merging them into the counts is a small share of the work.
WAIT_FACTOR = 3
MIN_WAITING = 1 << 20
MAX_WAITING = 3 << 20
CHUNK_BYTES = 1 << 10  # what an array takes beside its cells, which matters in a very wide table
MIN_HASHED = 1 << 13  # the hashes of a shorter batch are not worth keeping for the count

Watch = Callable[[pa.RecordBatch, Mapping[str, Hashes]], None]


def count_table(
    table: Table, watch: Watch | None = None, only: Collection[str] | None = None
) -> TableCounts:
    """Count the values of every column, digest the cells and draw a sample, reading once.

    `watch` is called with each batch in turn, and the `cell_words` of its columns. With `only`,
    the other columns are digested and sampled, but not counted.
    Raises Unreadable if the table is damaged, and Unavailable if the disk is too full to spill.
    """
    digest, sampler = TableDigest(len(table.schema)), Sampler(table)
    with ExitStack() as on_failure:
        spill = on_failure.enter_context(Spill())
        buffers, uncounted = {}, {}
        for field, of_column in zip(table.schema, digest.columns, strict=True):
            if only is None or field.name in only:
                buffers[field.name] = _ColumnBuffer(counter_for(field, table, spill), of_column)
            else:
                uncounted[field.name] = of_column

        def observe(batch: pa.RecordBatch) -> Mapping[str, Hashes]:
            sampler.add(batch)
            for name, of_column in uncounted.items():
                of_column.add(batch[name])
            if not watch:
                return {}
            watch(batch, words := batch_words(batch))
            return words if len(batch) >= MIN_HASHED else {}

        rows = _stream(table, buffers, observe)
        columns, sample = run_both(lambda: _finish(buffers, rows), sampler.sample, rows=rows)
        on_failure.pop_all()
    return_freed_memory(table)
    return TableCounts(rows, digest.hex(), columns, *sample, table.notes, spill)


def count_columns(table: Table, spill: Spill) -> tuple[int, tuple[ColumnCounts, ...]]:
    """The number of rows and each column's counts. Raises as `count_table` does."""
    buffers = {f.name: _ColumnBuffer(counter_for(f, table, spill)) for f in table.schema}
    rows = _stream(table, buffers)
    return rows, _finish(buffers, rows)


class _ColumnBuffer:
    """A column's waiting cells, and the one task that may be counting its earlier ones."""

    def __init__(self, counter: ColumnCounter, digest: ColumnDigest | None = None) -> None:
        self._column = counter
        self._digest = digest
        self._waiting: list[pa.Array] = []
        self._hashes: list[Hashes] = []
        self._waiting_bytes = 0
        self.task: Future[None] | None = None
        self._flush_bytes = MIN_WAITING
        self.held_bytes = 0
        """The size of the buffered cells, those being counted, and the counts."""

    @property
    def is_due(self) -> bool:
        return self._waiting_bytes >= self._flush_bytes

    def append(self, cells: pa.Array, hashes: Hashes | None) -> None:
        self._waiting.append(cells := cells if is_dictionary_encoded(cells) else countable(cells))
        size = size_of(cells) + CHUNK_BYTES
        if hashes is not None and cells.type == pa.string():
            present = np.asarray(cells.is_valid()) if cells.null_count else slice(None)
            self._hashes.append(hashes[present])
            size += hashes.nbytes
        self._waiting_bytes += size
        self.held_bytes += size

    def start(self, pool: Executor, max_bytes: int) -> None:
        self.collect(block=True)
        self.task = pool.submit(self._count, *self._take_waiting(), max_bytes)

    def collect(self, *, block: bool) -> None:
        """Update the sizes if the task has ended. With `block`, wait for it to end."""
        if self.task and (block or self.task.done()):
            self.task.result()
            self.task = None
            counter = self._column.counter
            self.held_bytes = counter.held_bytes + self._waiting_bytes
            wanted = max(MIN_WAITING, WAIT_FACTOR * counter.held_bytes)
            self._flush_bytes = MAX_WAITING if counter.spilled else min(wanted, MAX_WAITING)

    def finish(self, rows: int) -> ColumnCounts:
        self.collect(block=True)
        self._count(*self._take_waiting(), COLUMN_BYTES)
        return self._column.finish(rows)

    def _take_waiting(self) -> tuple[list[pa.Array], list[Hashes]]:
        waiting = self._waiting, self._hashes
        self._waiting, self._hashes, self._waiting_bytes = [], [], 0
        return waiting

    def _count(self, chunks: list[pa.Array], hashes: list[Hashes], max_bytes: int) -> None:
        if not chunks:
            return
        known = np.concatenate(hashes) if len(hashes) == len(chunks) else None
        hashes.clear()
        if len(chunks) > 1 and all(chunk.type == pa.string() for chunk in chunks):
            chunks[:] = [pa.concat_arrays(chunks)]  # fewer calls mean fewer waits for the GIL
        if self._digest:
            for chunk in chunks:
                self._digest.add(chunk)
        self._column.add([c.drop_null() if c.null_count else c for c in chunks], known, max_bytes)


def _stream(
    table: Table,
    buffers: Mapping[str, _ColumnBuffer],
    observe: Callable[[pa.RecordBatch], Mapping[str, Hashes]] = lambda _: {},
) -> int:
    """Pass the rows through the columns' buffers, and return their number.

    `observe` sees each batch first, and returns any `cell_words` that it needed.
    """
    rows, every = 0, list(buffers.values())
    return_freed_memory(table)
    with thread_pool() as pool:
        try:
            for batch in table.batches(coded=True):
                if rows and every:  # from the second batch, so that a small table starts no thread
                    _dispatch(every, pool)
                rows += batch.num_rows
                words = observe(batch)
                for name, cells in zip(batch.schema.names, batch.columns, strict=True):
                    if name in buffers:
                        buffers[name].append(cells, words.get(name))
        finally:
            wait([buffer.task for buffer in every if buffer.task])  # none may outlast the spill
    return rows


def _finish(buffers: Mapping[str, _ColumnBuffer], rows: int) -> tuple[ColumnCounts, ...]:
    return tuple(in_parallel(lambda buffer: buffer.finish(rows), [*buffers.values()], rows=rows))


def _dispatch(buffers: Sequence[_ColumnBuffer], pool: Executor) -> None:
    """Start counting the columns that are due, and all that hold too much if memory is short."""
    budget = max(MEMORY_BUDGET, MIN_COLUMN_BYTES * len(buffers))

    def is_over_budget() -> bool:
        return sum(buffer.held_bytes for buffer in buffers) > budget

    for buffer in buffers:
        buffer.collect(block=False)
    if is_over_budget():
        for buffer in buffers:
            buffer.collect(block=True)
    fair_share = budget // (2 * len(buffers)) if is_over_budget() else budget
    for buffer in buffers:
        if buffer.is_due or buffer.held_bytes > fair_share:
            buffer.start(pool, min(COLUMN_BYTES, fair_share))


def return_freed_memory(table: Table) -> None:
    """Arrow's allocator keeps what was freed, and numpy cannot use that."""
    if table.size > LARGE_BYTES:
        pa.default_memory_pool().release_unused()
