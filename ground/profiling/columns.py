"""One column's way from batches of cells to its ColumnCounts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ground.profiling.cells import countable_type
from ground.profiling.counts import ColumnCounts, Counts, Ordered
from ground.profiling.hash_counts import Bag
from ground.profiling.integer_counter import IntegerCounter, SortedRun, run_of
from ground.profiling.sort_keys import FLOATS, Ranking, ranking_of
from ground.profiling.spill import Spill
from ground.profiling.text_counter import TextCounter
from ground.tables import Spelling, Table, infer_spelling, infer_type, type_name
from ground.tables.threads import in_parallel
from ground.tables.types.formats import Convert

# The most that one column's counts take in memory. Past this, spilling is as fast as hashing.
ROOM = 4 << 20


class ColumnCounter(ABC):
    """Takes a column's cells a few chunks at a time, from one thread at a time."""

    tally: IntegerCounter | TextCounter

    def __init__(self, field: pa.Field, spill: Spill) -> None:
        self.field = field
        self.spill = spill

    @abstractmethod
    def add(self, chunks: Sequence[pa.Array], room: int) -> None:
        """Count cells that are `countable` or coded, none null, in at most `room` bytes."""

    @abstractmethod
    def finish(self, total: int) -> ColumnCounts:
        """The counts of a column that had `total` cells with its nulls."""


def counter_for(field: pa.Field, table: Table, spill: Spill) -> ColumnCounter:
    if field.name in table.untyped:
        return UntypedCounter(field, spill, table)
    ranking = ranking_of(countable_type(field.type))
    return RankedCounter(field, spill, ranking) if ranking else HashedCounter(field, spill)


class RankedCounter(ColumnCounter):
    """Numbers, booleans, dates and times."""

    tally: IntegerCounter

    def __init__(self, field: pa.Field, spill: Spill, ranking: Ranking) -> None:
        super().__init__(field, spill)
        self.tally = IntegerCounter(spill)
        self._ranking = ranking

    def add(self, chunks: Sequence[pa.Array], room: int) -> None:
        ranks = [self._ranking.ranks(chunk) for chunk in chunks]
        self.tally.add(run_of(np.concatenate(ranks) if len(ranks) > 1 else ranks[0]), room)

    def finish(self, total: int) -> ColumnCounts:
        runs, distinct, cells = self.tally.finish()
        loaders = [partial(self._counts, load) for load in runs]
        name, data_type = self.field.name, type_name(self.field.type)
        ordered = Ordered(self._ranking, runs)
        return ColumnCounts(name, data_type, total, total - cells, distinct, loaders, ordered)

    def _counts(self, load: Callable[[], SortedRun]) -> Counts:
        ranks, counts = load()
        return Counts(self._ranking.values(ranks), counts)


@dataclass(frozen=True, slots=True)
class _Part:
    """What must be known of a part without loading it."""

    load: Callable[[], Counts]
    kind: pa.DataType
    spellings: int
    cells: int
    respelled: bool
    """Whether its values differ from their text, so that two spellings may be one value."""


class HashedCounter(ColumnCounter):
    """Text, bytes, nested values and long decimals."""

    tally: TextCounter

    def __init__(self, field: pa.Field, spill: Spill) -> None:
        super().__init__(field, spill)
        self.tally = TextCounter(countable_type(field.type), spill)

    def add(self, chunks: Sequence[pa.Array], room: int) -> None:
        self.tally.add(chunks, room)

    def finish(self, total: int) -> ColumnCounts:
        parts = in_parallel(self._part, self.tally.parts())
        return self._column(type_name(self.field.type), total, parts)

    def _part(self, load: Callable[[], Bag], convert: Convert = lambda cells: cells) -> _Part:
        """Give a bag's values their type. Where the bag is on disk, so is the part."""
        bag = load()
        values = convert(bag.values)
        present = values.is_valid() if values.null_count else None
        if present is not None:
            values, bag = values.filter(present), bag.filter(present)
        respelled = not values.equals(bag.values)
        facts = values.type, len(values), int(bag.weights.sum()), respelled

        def reload() -> Bag:
            return load() if present is None else load().filter(present)

        if not self.tally.spilled:
            held = Counts(values, bag.weights, bag.values if respelled else None)
            return _Part(lambda: held, *facts)
        if respelled:
            typed = Bag(values, bag.counts).stored(self.spill)
            return _Part(lambda: _counts(typed(), lambda: reload().values), *facts)
        return _Part(lambda: _counts(reload()), *facts)

    def _column(self, data_type: str, total: int, parts: Sequence[_Part]) -> ColumnCounts:
        kind = parts[0].kind
        nulls = total - sum(part.cells for part in parts)
        distinct = sum(part.spellings for part in parts)
        loaders = [part.load for part in parts]
        column = ColumnCounts(self.field.name, data_type, total, nulls, distinct, loaders)
        if ranking := ranking_of(kind):
            column.ordered, column.distinct_count = self._order(column, ranking)
            return column
        if pa.types.is_decimal(kind):
            column.ordered, _ = self._order(column, FLOATS)
        if any(part.respelled for part in parts):
            column.distinct_count = self._recount(column, kind)
        return column

    def _order(self, column: ColumnCounts, ranking: Ranking) -> tuple[Ordered, int]:
        """Sort the values, and count them, now that several spellings may be one."""

        def run(part: Counts) -> SortedRun:
            values = part.values
            if values.type != ranking.kind:
                values = values.cast(ranking.kind)
            return run_of(ranking.ranks(values), part.counts)

        if not self.tally.spilled:
            whole = run(column.loaders[0]())
            return Ordered(ranking, [lambda: whole]), len(whole.ranks)
        tally = IntegerCounter(self.spill)
        column.map_parts(lambda part: tally.set_aside(run(part)))
        runs, distinct, _ = tally.finish()
        return Ordered(ranking, runs), distinct

    def _recount(self, column: ColumnCounts, kind: pa.DataType) -> int:
        tally = TextCounter(kind, self.spill)
        for part in column.parts():
            tally.add([part.values], ROOM)
        return sum(len(load().values) for load in tally.parts())


class UntypedCounter(HashedCounter):
    """Text as a file spells it, which gets its type once its distinct spellings are known."""

    def __init__(self, field: pa.Field, spill: Spill, table: Table) -> None:
        super().__init__(field, spill)
        self._table = table

    def finish(self, total: int) -> ColumnCounts:
        bags = self.tally.parts()
        if len(bags) == 1:
            typed = infer_type(bags[0]().values, self._table.layout)
            data_type, note = typed.data_type, typed.note
            parts = [self._part(bags[0], lambda _: typed.values)]
        else:
            spelling, parts = self._type_parts(bags)
            data_type, note = spelling.data_type, spelling.note
        column = self._column(data_type, total, parts)
        column.note = note
        return column

    def _type_parts(self, bags: Sequence[Callable[[], Bag]]) -> tuple[Spelling, list[_Part]]:
        """Each part is a fair share of the spellings, so the first seldom misleads."""
        first, layout = bags[0]().values, self._table.layout
        guess = infer_spelling(lambda: [first], layout)
        if guess.note is None and guess.convert(first).null_count < len(first):
            with suppress(ValueError):
                return guess, self._convert(bags, guess)
        spelling = infer_spelling(lambda: (load().values for load in bags), layout)
        return spelling, self._convert(bags, spelling)

    def _convert(self, bags: Sequence[Callable[[], Bag]], spelling: Spelling) -> list[_Part]:
        return in_parallel(partial(self._part, convert=spelling.convert), bags)


def _counts(bag: Bag, load_text: Callable[[], pa.Array] | None = None) -> Counts:
    return Counts(bag.values, bag.weights, load_text)
