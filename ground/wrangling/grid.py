"""A recipe's result as a spreadsheet shows it: one page, sorted, with discrepancies marked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from ground.model.browsing import CellMark, Grid, GridRow
from ground.model.dataset import DatasetDiscrepancy
from ground.model.errors import LimitExceeded
from ground.model.recipe import RejectedValue
from ground.quality import audit
from ground.tables import Table
from ground.tables.limits import MEGABYTE
from ground.wrangling.algebra.limits import ResourceLimits, limited_to
from ground.wrangling.algebra.reductions import sort_keys, sort_order
from ground.wrangling.engine import source_rows, table_name, transform
from ground.wrangling.export import delimited
from ground.wrangling.recipe import Recipe
from ground.wrangling.running import PREVIEW_ROWS, SHOWN_REJECTS, as_text_table
from ground.wrangling.steps.base import Rows, concat_rows

SERVER_LIMITS = ResourceLimits(128 * MEGABYTE, seconds=60)  # since any reader can run steps
MAX_SORTED_ROWS = 100_000  # a sort holds every row up to the last that it shows
LONGEST_CELL = 2000
GROWTH_FACTOR = 10  # if a recipe drops most rows, each retry reads this many times more

# A value of these kinds is wrong in any row. The other kinds depend on the rest of the row.
_VALUE_KINDS = {"structure", "notation", "invalid", "placeholder", "misspelling", "characters"}


@dataclass(frozen=True, slots=True)
class SortOrder:
    """A sort by one column of the source's first `among` rows: numbers, text, then empty cells."""

    column: str
    descending: bool
    among: int


@limited_to(ResourceLimits(SERVER_LIMITS.size))  # a sort may read a table of any length
def grid(
    recipe: Recipe,
    table: Table,
    name: str,
    start: int,
    limit: int,
    order: SortOrder | None = None,
    discrepancies: Sequence[DatasetDiscrepancy] = (),
) -> Grid:
    """Up to `limit` rows from `start`, reading no more of the table than they need.

    Cells that still hold the value of a discrepancy are marked, and a recipe's result is audited
    again. Raises Invalid with the number of the step that failed.
    """
    if order and start + limit > MAX_SORTED_ROWS:
        raise LimitExceeded(f"A sorted view has up to {MAX_SORTED_ROWS:,} rows. Reverse the sort.")
    wanted = max(order.among if order else PREVIEW_ROWS, start + limit + 1)
    while True:
        scan = _Scan(recipe, table, name, wanted)
        shown = (
            _sorted(scan, order, start, limit) if order else concat_rows(_page(scan, start, limit))
        )
        if scan.whole or scan.produced > start + limit:
            break
        wanted *= GROWTH_FACTOR
    rows = list(map(GridRow, shown.numbers, shown.as_text()))
    fresh = _audited(shown, scan.head) if recipe.steps else ()
    marks = chain(_stored(shown.names, rows, discrepancies), _rejected(rows, scan.rejected), fresh)
    return Grid(
        columns=tuple(shown.names),
        rows=_marked(rows, marks),
        seen=scan.produced,
        read=scan.read,
        whole=scan.whole,
        misfits=tuple(scan.rejected),
        misfit_count=scan.rejected_count,
    )


def with_small_first_batch(table: Table) -> Table:
    """The same table with a first batch of only a preview's size, so that a preview is cheap."""

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = table.batches(columns)
        for first in islice(batches, 1):
            yield from (first[:PREVIEW_ROWS], first[PREVIEW_ROWS:])
        yield from batches

    return replace(table, scan=scan)


def as_csv(recipe: Recipe, table: Table, name: str) -> Iterator[bytes]:
    """The whole result in chunks, with every formula escaped. The steps are validated first."""
    results = transform(recipe.steps, source_rows(table, table_name(name)), SERVER_LIMITS)
    return (bytes(lines) for lines, _ in delimited(rows.cells for rows in results))


class _Scan:
    """One pass of a recipe over a table's first rows, with its counts and rejected values."""

    def __init__(self, recipe: Recipe, table: Table, name: str, limit: int) -> None:
        self._source = source_rows(table, table_name(name), limit)
        self._steps, self._limit = recipe.steps, limit
        self.read = self.produced = self.rejected_count = 0
        self.head: list[Rows] = []
        self.rejected: list[RejectedValue] = []

    @property
    def whole(self) -> bool:
        return self.read < self._limit

    def __iter__(self) -> Iterator[Rows]:
        for rows in transform(self._steps, map(self._counted, self._source), SERVER_LIMITS):
            for found in rows.rejected:
                self.rejected_count += len(found)
                spare = SHOWN_REJECTS - len(self.rejected)
                self.rejected += (RejectedValue(**each) for each in found[:spare].to_pylist())
            rows = replace(rows, rejected=())
            if self.produced < PREVIEW_ROWS:
                first = _slice(rows, 0, PREVIEW_ROWS - self.produced)
                self.head = [concat_rows([*self.head, first])]
            self.produced += len(rows.cells)
            yield rows

    def _counted(self, rows: Rows) -> Rows:
        self.read += len(rows.cells)
        return rows


def _slice(rows: Rows, start: int, end: int) -> Rows:
    return rows.take(np.arange(max(start, 0), min(max(end, 0), len(rows.cells))))


def _page(stream: Iterable[Rows], start: int, limit: int) -> Iterator[Rows]:
    for rows in stream:
        yield _slice(rows, start, start + limit)
        start -= len(rows.cells)


def _sorted(stream: Iterable[Rows], order: SortOrder, start: int, limit: int) -> Rows:
    best: list[Rows] = []
    for rows in stream:
        best = [_first(concat_rows([*best, rows]), order, start + limit)]
    return _slice(best[0], start, start + limit)


def _first(rows: Rows, order: SortOrder, count: int) -> Rows:
    keys = sort_keys(rows[order.column], rows.layout)
    return rows.take(sort_order([(key, order.descending) for key in keys])[:count])


Marks = Iterator[tuple[int, CellMark]]  # each with the position of its row


def _stored(names: list[str], rows: list[GridRow], stored: Sequence[DatasetDiscrepancy]) -> Marks:
    places = {name: at for at, name in enumerate(names)}
    # A cell's own discrepancy takes priority over that of another cell with the same value.
    for own in (True, False):
        for found in stored:
            place = places.get(found.column or "")
            if found.row is None or (found.column is not None and place is None):
                continue
            for at, row in enumerate(rows):
                here = row.number == found.row if own else found.kind in _VALUE_KINDS
                if here and (own if place is None else row.cells[place] == found.value):
                    yield at, CellMark(found.column, found.reason, found.id)


def _rejected(rows: list[GridRow], rejected: Sequence[RejectedValue]) -> Marks:
    by_row = {each.row: each for each in reversed(rejected) if each.row}
    for at, row in enumerate(rows):
        if found := by_row.get(row.number or 0):
            yield at, CellMark(None, f'Step {found.step} could not use "{found.value:.200}".')


def _audited(shown: Rows, head: list[Rows]) -> Marks:
    """Audit the page together with the table's first rows, since one page is too small a sample."""
    if not len(shown.cells):
        return
    first = concat_rows(head)
    others = first.take(np.flatnonzero(~np.isin(first.origins, shown.origins)))
    for found in audit(as_text_table(concat_rows([shown, others]))):
        if found.row and found.row <= len(shown.cells):
            yield found.row - 1, CellMark(found.column, found.reason)


def _marked(rows: list[GridRow], marks: Marks) -> tuple[GridRow, ...]:
    firsts: dict[int, dict[str | None, CellMark]] = defaultdict(dict)
    for at, mark in marks:
        firsts[at].setdefault(mark.column, mark)
    return tuple(
        GridRow(row.number, tuple(map(_clipped, row.cells)), tuple(firsts[at].values()))
        for at, row in enumerate(rows)
    )


def _clipped(cell: str | None) -> str | None:
    return cell if cell is None or len(cell) <= LONGEST_CELL else cell[:LONGEST_CELL] + "…"
