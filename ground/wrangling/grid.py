"""A recipe's result as a spreadsheet shows it: a stretch at a time, sorted, with faults marked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from ground.model.browsing import Grid, GridRow, Mark
from ground.model.dataset import DatasetDiscrepancy
from ground.model.errors import LimitExceeded
from ground.model.recipe import Misfit
from ground.quality import audit
from ground.tables import Table
from ground.tables.limits import MEGABYTE
from ground.wrangling.algebra.limits import Room, limited_to
from ground.wrangling.algebra.reductions import sort_keys, sort_order
from ground.wrangling.engine import name_of, source_rows, transform
from ground.wrangling.export import delimited
from ground.wrangling.recipe import Recipe
from ground.wrangling.running import PREVIEW_ROWS, SHOWN_MISFITS, as_written
from ground.wrangling.steps.base import Rows, gather

ROOM = Room(128 * MEGABYTE, seconds=60)  # any reader can have a server run steps
MAX_SORTED_ROWS = 100_000  # a sort holds every row up to the last that it shows
LONGEST_CELL = 2000
FURTHER = 10  # where a recipe drops most rows, each try reads this many times more

# Such a value is wrong wherever it stands. The other kinds depend on the rest of the row.
_OF_THE_VALUE = {"structure", "notation", "invalid", "placeholder", "misspelling", "characters"}


@dataclass(frozen=True, slots=True)
class Order:
    """By one column, among the source's first rows: numbers, then text, then empty cells."""

    column: str
    descending: bool
    among: int


@limited_to(Room(ROOM.size))  # a sort may read a table of any length
def grid(
    recipe: Recipe,
    table: Table,
    name: str,
    start: int,
    limit: int,
    order: Order | None = None,
    flags: Sequence[DatasetDiscrepancy] = (),
) -> Grid:
    """Up to `limit` rows from `start`, reading no more of the table than they need.

    Cells that still hold what `flags` found are marked, and a recipe's result is audited afresh.
    Raises Invalid with the number of the step at fault.
    """
    if order and start + limit > MAX_SORTED_ROWS:
        raise LimitExceeded(f"A sorted view has up to {MAX_SORTED_ROWS:,} rows. Reverse the sort.")
    wanted = max(order.among if order else PREVIEW_ROWS, start + limit + 1)
    while True:
        reading = _Reading(recipe, table, name, wanted)
        shown = (
            _sorted(reading, order, start, limit) if order else gather(_cut(reading, start, limit))
        )
        if reading.whole or reading.made > start + limit:
            break
        wanted *= FURTHER
    rows = list(map(GridRow, shown.numbers, shown.spelled()))
    fresh = _audited(shown, reading.head) if recipe.steps else ()
    marks = chain(_flagged(shown.names, rows, flags), _misfitting(rows, reading.misfits), fresh)
    return Grid(
        columns=tuple(shown.names),
        rows=_marked(rows, marks),
        seen=reading.made,
        read=reading.read,
        whole=reading.whole,
        misfits=tuple(reading.misfits),
        misfit_count=reading.misfit_count,
    )


def starting_small(table: Table) -> Table:
    """The same rows, in a first batch of just a preview's size, so no work is spent on more."""

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = table.batches(columns)
        for first in islice(batches, 1):
            yield from (first[:PREVIEW_ROWS], first[PREVIEW_ROWS:])
        yield from batches

    return replace(table, scan=scan)


def as_csv(recipe: Recipe, table: Table, name: str) -> Iterator[bytes]:
    """The whole result in pieces, with every formula guarded. The steps are checked first."""
    results = transform(recipe.steps, source_rows(table, name_of(name)), ROOM)
    return (bytes(lines) for lines, _ in delimited(rows.cells for rows in results))


class _Reading:
    """One pass of a recipe over a table's first rows, and what it met on the way."""

    def __init__(self, recipe: Recipe, table: Table, name: str, limit: int) -> None:
        self._source = source_rows(table, name_of(name), limit)
        self._steps, self._limit = recipe.steps, limit
        self.read = self.made = self.misfit_count = 0
        self.head: list[Rows] = []
        self.misfits: list[Misfit] = []

    @property
    def whole(self) -> bool:
        return self.read < self._limit

    def __iter__(self) -> Iterator[Rows]:
        for rows in transform(self._steps, map(self._counted, self._source), ROOM):
            for found in rows.misfits:
                self.misfit_count += len(found)
                room = SHOWN_MISFITS - len(self.misfits)
                self.misfits += (Misfit(**each) for each in found[:room].to_pylist())
            rows = replace(rows, misfits=())
            if self.made < PREVIEW_ROWS:
                self.head = [gather([*self.head, _slice(rows, 0, PREVIEW_ROWS - self.made)])]
            self.made += len(rows.cells)
            yield rows

    def _counted(self, rows: Rows) -> Rows:
        self.read += len(rows.cells)
        return rows


def _slice(rows: Rows, start: int, end: int) -> Rows:
    return rows.take(np.arange(max(start, 0), min(max(end, 0), len(rows.cells))))


def _cut(stream: Iterable[Rows], start: int, limit: int) -> Iterator[Rows]:
    for rows in stream:
        yield _slice(rows, start, start + limit)
        start -= len(rows.cells)


def _sorted(stream: Iterable[Rows], order: Order, start: int, limit: int) -> Rows:
    best: list[Rows] = []
    for rows in stream:
        best = [_first(gather([*best, rows]), order, start + limit)]
    return _slice(best[0], start, start + limit)


def _first(rows: Rows, order: Order, count: int) -> Rows:
    keys = sort_keys(rows[order.column], rows.layout)
    return rows.take(sort_order([(key, order.descending) for key in keys])[:count])


Marks = Iterator[tuple[int, Mark]]  # each with the position of its row


def _flagged(names: list[str], rows: list[GridRow], flags: Sequence[DatasetDiscrepancy]) -> Marks:
    places = {name: at for at, name in enumerate(names)}
    # A cell's own flag comes before that of another cell with the same value.
    for own in (True, False):
        for flag in flags:
            place = places.get(flag.column or "")
            if flag.row is None or (flag.column is not None and place is None):
                continue
            for at, row in enumerate(rows):
                here = row.number == flag.row if own else flag.kind in _OF_THE_VALUE
                if here and (own if place is None else row.cells[place] == flag.value):
                    yield at, Mark(flag.column, flag.reason, flag.id)


def _misfitting(rows: list[GridRow], misfits: Sequence[Misfit]) -> Marks:
    by_row = {misfit.row: misfit for misfit in reversed(misfits) if misfit.row}
    for at, row in enumerate(rows):
        if misfit := by_row.get(row.number or 0):
            yield at, Mark(None, f'Step {misfit.step} could not use "{misfit.value:.200}".')


def _audited(shown: Rows, head: list[Rows]) -> Marks:
    """The rows are judged beside the table's first, since a screenful is too few to learn from."""
    if not len(shown.cells):
        return
    first = gather(head)
    others = first.take(np.flatnonzero(~np.isin(first.origins, shown.origins)))
    for found in audit(as_written(gather([shown, others]))):
        if found.row and found.row <= len(shown.cells):
            yield found.row - 1, Mark(found.column, found.reason)


def _marked(rows: list[GridRow], marks: Marks) -> tuple[GridRow, ...]:
    firsts: dict[int, dict[str | None, Mark]] = defaultdict(dict)
    for at, mark in marks:
        firsts[at].setdefault(mark.column, mark)
    return tuple(
        GridRow(row.number, tuple(map(_clipped, row.cells)), tuple(firsts[at].values()))
        for at, row in enumerate(rows)
    )


def _clipped(cell: str | None) -> str | None:
    return cell if cell is None or len(cell) <= LONGEST_CELL else cell[:LONGEST_CELL] + "…"
