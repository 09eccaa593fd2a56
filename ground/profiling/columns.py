"""Counting one column, from batches of cells to its ColumnCounts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ground.profiling.cells import countable_type
from ground.profiling.counts import ColumnCounts, Counts, SortedColumn
from ground.profiling.integer_counter import IntegerCounter, SortedRun, merge_runs, sorted_run
from ground.profiling.sort_keys import FLOAT_CODEC, SortKeyCodec, codec_for
from ground.profiling.spill import Spill
from ground.profiling.text_counter import TextCounter
from ground.profiling.value_counts import Loader, ValueCounts, as_value_counts, concat_counts
from ground.tables import Table, TextFormat, infer_format, infer_type, type_name
from ground.tables.buffers import Hashes, text_lengths
from ground.tables.threads import in_parallel
from ground.tables.types.formats import Convert

# The most that one column's counts take in memory. Past this, spilling is as fast as merging.
COLUMN_BYTES = 8 << 20


class ColumnCounter(ABC):
    """Takes a column's cells a few chunks at a time, from one thread at a time."""

    counter: IntegerCounter | TextCounter

    def __init__(self, field: pa.Field, spill: Spill) -> None:
        self.field = field
        self.spill = spill

    @abstractmethod
    def add(self, chunks: Sequence[pa.Array], hashes: Hashes | None, max_bytes: int) -> None:
        """Count `countable` or dictionary-encoded cells, none null, spilling past `max_bytes`.

        `hashes` has the `cell_words` of them all, if they are plain text and those are known.
        """

    @abstractmethod
    def finish(self, total: int) -> ColumnCounts:
        """The counts of a column that had `total` cells with its nulls."""


def counter_for(field: pa.Field, table: Table, spill: Spill) -> ColumnCounter:
    if field.name in table.untyped:
        return UntypedCounter(field, spill, table)
    codec = codec_for(countable_type(field.type))
    return SortKeyCounter(field, spill, codec) if codec else HashCounter(field, spill)


class SortKeyCounter(ColumnCounter):
    """Numbers, booleans, dates and times."""

    counter: IntegerCounter

    def __init__(self, field: pa.Field, spill: Spill, codec: SortKeyCodec) -> None:
        super().__init__(field, spill)
        self.counter = IntegerCounter(spill)
        self._codec = codec

    def add(self, chunks: Sequence[pa.Array], hashes: Hashes | None, max_bytes: int) -> None:
        keys = [self._codec.keys(chunk) for chunk in chunks]
        self.counter.add(sorted_run(np.concatenate(keys) if len(keys) > 1 else keys[0]), max_bytes)

    def finish(self, total: int) -> ColumnCounts:
        runs, distinct, cells = self.counter.finish()
        loaders = [partial(self._counts, load) for load in runs]
        name, data_type = self.field.name, type_name(self.field.type)
        ordered = SortedColumn(self._codec, runs)
        return ColumnCounts(name, data_type, total, total - cells, distinct, loaders, ordered)

    def _counts(self, load: Callable[[], SortedRun]) -> Counts:
        keys, counts = load()
        return Counts(self._codec.values(keys), counts)


@dataclass(frozen=True, slots=True)
class _Part:
    """What must be known of a part without loading it."""

    load: Callable[[], Counts]
    kind: pa.DataType
    distinct_texts: int
    cells: int
    empty_cells: int
    converted: bool
    """Whether its values differ from their raw text, so that two texts may be one value."""


class HashCounter(ColumnCounter):
    """Text, bytes, nested values and long decimals."""

    counter: TextCounter

    def __init__(self, field: pa.Field, spill: Spill) -> None:
        super().__init__(field, spill)
        self.counter = TextCounter(countable_type(field.type), spill)

    def add(self, chunks: Sequence[pa.Array], hashes: Hashes | None, max_bytes: int) -> None:
        self.counter.add(concat_counts([*map(as_value_counts, chunks)]), hashes, max_bytes)

    def finish(self, total: int) -> ColumnCounts:
        parts = in_parallel(self._part, self.counter.parts())
        return self._column(type_name(self.field.type), total, parts)

    def _part(self, load: Loader, convert: Convert = lambda cells: cells) -> _Part:
        """Convert counted text to its type. If the counts are on disk, so is the result."""
        counted = load()
        values, empty = convert(counted.values), _empty_cells(counted)
        present = values.is_valid() if values.null_count else None
        if present is not None:
            values, counted = values.filter(present), counted.filter(present)
        converted = not values.equals(counted.values)
        summary = values.type, len(values), int(counted.weights.sum()), empty, converted

        def reload() -> ValueCounts:
            return load() if present is None else load().filter(present)

        if not self.counter.spilled:
            held = Counts(values, counted.weights, counted.values if converted else None)
            return _Part(lambda: held, *summary)
        if converted:
            typed = ValueCounts(values, counted.counts).stored(self.spill)
            return _Part(lambda: _counts(typed(), lambda: reload().values), *summary)
        return _Part(lambda: _counts(reload()), *summary)

    def _column(self, data_type: str, total: int, parts: Sequence[_Part]) -> ColumnCounts:
        kind = parts[0].kind
        nulls = total - sum(part.cells for part in parts)
        distinct = sum(part.distinct_texts for part in parts)
        loaders = [part.load for part in parts]
        column = ColumnCounts(self.field.name, data_type, total, nulls, distinct, loaders)
        column.empty_count = sum(part.empty_cells for part in parts)
        if codec := codec_for(kind):
            column.ordered, column.distinct_count = self._order(column, codec)
            return column
        if pa.types.is_decimal(kind):
            column.ordered, _ = self._order(column, FLOAT_CODEC)
        if any(part.converted for part in parts):
            column.distinct_count = self._recount(column, kind)
        return column

    def _order(self, column: ColumnCounts, codec: SortKeyCodec) -> tuple[SortedColumn, int]:
        """Sort the values and count the distinct ones, since several texts may be one value."""

        def run(part: Counts) -> SortedRun:
            values = part.values
            if values.type != codec.kind:
                values = values.cast(codec.kind)
            return sorted_run(codec.keys(values), part.counts)

        counter = IntegerCounter(self.spill)
        if self.counter.spilled:
            column.map_parts(lambda part: counter.spill_run(run(part)))
        else:
            counter.add(merge_runs(column.map_parts(run)), COLUMN_BYTES)
        runs, distinct, _ = counter.finish()
        return SortedColumn(codec, runs), distinct

    def _recount(self, column: ColumnCounts, kind: pa.DataType) -> int:
        counter = TextCounter(kind, self.spill)
        for part in column.parts():
            counter.add(ValueCounts(part.values), None, COLUMN_BYTES)
        return sum(len(load().values) for load in counter.parts())


class UntypedCounter(HashCounter):
    """Raw text from a file, whose type is inferred once its distinct values are known."""

    def __init__(self, field: pa.Field, spill: Spill, table: Table) -> None:
        super().__init__(field, spill)
        self._table = table

    def finish(self, total: int) -> ColumnCounts:
        loaders = self.counter.parts()
        if len(loaders) == 1:
            typed = infer_type(loaders[0]().values, self._table.layout)
            data_type, note = typed.data_type, typed.note
            parts = [self._part(loaders[0], lambda _: typed.values)]
        else:
            text_format, parts = self._type_parts(loaders)
            data_type, note = text_format.data_type, text_format.note
        column = self._column(data_type, total, parts)
        column.note = note
        return column

    def _type_parts(self, loaders: Sequence[Loader]) -> tuple[TextFormat, list[_Part]]:
        """Try the first part's format on all parts. Each is an even sample, so it usually fits."""
        first, layout = loaders[0]().values, self._table.layout
        guess = infer_format(lambda: [first], layout)
        if guess.note is None and guess.convert(first).null_count < len(first):
            with suppress(ValueError):
                return guess, self._convert(loaders, guess)
        text_format = infer_format(lambda: (load().values for load in loaders), layout)
        return text_format, self._convert(loaders, text_format)

    def _convert(self, loaders: Sequence[Loader], text_format: TextFormat) -> list[_Part]:
        return in_parallel(partial(self._part, convert=text_format.convert), loaders)


def _empty_cells(counted: ValueCounts) -> int:
    if counted.values.type != pa.string():
        return 0
    empty = np.flatnonzero(text_lengths(counted.values) == 0)
    return int(counted.weights[empty].sum()) if len(empty) else 0


def _counts(counted: ValueCounts, load_text: Callable[[], pa.Array] | None = None) -> Counts:
    return Counts(counted.values, counted.weights, load_text)
