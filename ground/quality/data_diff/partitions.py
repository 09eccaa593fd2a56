"""The differing rows of two tables, with common types, in partitions that fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa

from ground.profiling.cell_hashes import cell_words, row_hashes
from ground.profiling.spill import Spill
from ground.quality.data_diff.common_types import ColumnToCompare, converters
from ground.tables import Table
from ground.tables.table import chunked_by_size
from ground.tables.types.formats import Convert

PARTITION_BYTES = 48 << 20  # of both tables together. Pairing them takes a few times this

Load = Callable[[], pa.RecordBatch]


class SpilledRows:
    """A table's rows on disk, column by column."""

    def __init__(self, table: Table, spill: Spill) -> None:
        self._table, self._spill = table, spill
        self._batches: list[list[Load]] = []
        self.rows = self.size = 0
        for batch in _joined(table.batches()):
            self._batches.append([_put(spill, batch.select([n])) for n in range(batch.num_columns)])
            self.rows, self.size = self.rows + len(batch), self.size + batch.nbytes

    def column(self, at: int) -> ColumnToCompare:
        field, table = self._table.schema.field(at), self._table

        def chunks() -> Iterator[pa.Array]:
            return (batch[at]()[0].unique() for batch in self._batches)

        return ColumnToCompare(field.type, chunks, field.name in table.untyped, table.layout)

    def first_batch(self, names: Sequence[str]) -> pa.RecordBatch:
        return next(self._converted(names, [lambda cells: cells] * len(names)))

    def partitioned(
        self, names: Sequence[str], by: Sequence[str], count: int, convert: Sequence[Convert]
    ) -> Iterator[pa.RecordBatch]:
        """Its rows in `count` partitions, by a hash of some columns. Each keeps their order."""
        partitions: list[list[Load]] = [[] for _ in range(count)]
        for batch in self._converted(names, convert):
            hashes = row_hashes((cell_words(batch[name]) for name in by), len(batch))
            numbers = (hashes % np.uint64(count)).astype(np.uint16)
            ends = np.bincount(numbers, minlength=count).cumsum()
            places = np.split(numbers.argsort(kind="stable"), ends[:-1])
            for partition, rows in zip(partitions, places, strict=True):
                partition.append(_put(self._spill, batch.take(rows)))
        return (pa.concat_batches([load() for load in loads]) for loads in partitions)

    def _converted(
        self, names: Sequence[str], convert: Sequence[Convert]
    ) -> Iterator[pa.RecordBatch]:
        """At least one batch, even if it is empty."""
        empty = [[pa.nulls(0, kind) for kind in self._table.schema.types]]
        batches = ([load()[0] for load in batch] for batch in self._batches)
        for columns in batches if self._batches else empty:
            converted = [each(cells) for each, cells in zip(convert, columns, strict=True)]
            yield pa.record_batch(converted, names=list(names))


def partitions(
    before: SpilledRows, after: SpilledRows, names: Sequence[str], by: Sequence[str]
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Pairs of partitions. Rows that are equal in the columns `by` are in the same pair."""
    count = (before.size + after.size) // PARTITION_BYTES + 1
    with ThreadPoolExecutor(2) as threads:
        places = range(len(names))
        pairs = threads.map(converters, map(before.column, places), map(after.column, places))
        split = partial(_partitioned, names, by, count)
        old, new = threads.map(split, (before, after), zip(*pairs, strict=True))
    return zip(old, new, strict=True)


def _partitioned(
    names: Sequence[str], by: Sequence[str], count: int, rows: SpilledRows, how: Sequence[Convert]
) -> Iterator[pa.RecordBatch]:
    return rows.partitioned(names, by, count, how)


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    groups = chunked_by_size(batches, lambda batch: batch.nbytes, PARTITION_BYTES // 4)
    return map(pa.concat_batches, groups)


def _put(spill: Spill, batch: pa.RecordBatch) -> Load:
    spilled, schema = spill.put(np.frombuffer(batch.serialize(), np.uint8)), batch.schema
    return lambda: pa.ipc.read_record_batch(pa.py_buffer(spilled.read()), schema)
