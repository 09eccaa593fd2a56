"""A table reduced to its distinct values and how often each occurs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from ground.profiling.cells import as_text
from ground.profiling.integer_counter import SortedRun
from ground.profiling.sort_keys import SortKeyCodec
from ground.profiling.spill import Spill
from ground.tables.buffers import Integers
from ground.tables.threads import Result, in_parallel


@dataclass(slots=True, eq=False)
class Counts:
    """A column's distinct values as written, and their counts, without nulls and in no order.

    Two entries may have the same value, as `1.0` and `1.00` do.
    """

    values: pa.Array
    counts: Integers
    _text: pa.Array | Callable[[], pa.Array] | None = None

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def text(self) -> pa.Array:
        """The raw text of the values, or `as_text` of them if the source has types."""
        if self._text is None:
            self._text = as_text(self.values)
        elif callable(self._text):
            self._text = self._text()
        return self._text


@dataclass(frozen=True, slots=True)
class SortedColumn:
    """A column's distinct values in rising order, in runs that are loaded one at a time."""

    codec: SortKeyCodec
    runs: Sequence[Callable[[], SortedRun]]


@dataclass(slots=True, eq=False)
class ColumnCounts:
    """The counts of one column. `distinct_count` counts parsed values, and leaves out null."""

    name: str
    data_type: str
    total: int
    null_count: int
    distinct_count: int
    loaders: Sequence[Callable[[], Counts]]
    ordered: SortedColumn | None = None
    """For numbers, booleans, dates and times. Decimals of over 18 digits are rounded to floats."""
    note: str | None = None
    empty_count: int = 0

    def parts(self) -> Iterator[Counts]:
        """The column's counts in parts that share no raw text. There is one unless it is huge."""
        return (load() for load in self.loaders)

    def map_parts(self, work: Callable[[Counts], Result]) -> list[Result]:
        """`work` of each part, in order, on all cores. Only the parts in hand are in memory."""
        return in_parallel(lambda load: work(load()), self.loaders)


@dataclass(slots=True, eq=False)
class TableCounts:
    """The counts of every column. Leaving its `with` block deletes what was spilled to disk."""

    rows: int
    digest: str
    columns: tuple[ColumnCounts, ...]
    sample: pa.Table
    """All rows of a small table, or else a repeatable sample of them, in their order."""
    sample_rows: Integers
    """Where each row of the sample is in the table, counted from 0."""
    notes: tuple[str, ...]
    """The table's notes, as they stood after the pass."""
    _spill: Spill

    @property
    def whole(self) -> bool:
        """Whether the sample is the whole table."""
        return bool(self.sample.num_rows == self.rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spill.close()
