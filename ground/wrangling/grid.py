"""A recipe's result as a spreadsheet shows it: one page, sorted, with discrepancies marked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.browsing import CellMark, Grid, GridRow
from ground.model.dataset import DatasetDiscrepancy
from ground.model.errors import LimitExceeded
from ground.model.recipe import RejectedValue
from ground.quality import audit
from ground.quality.summary import EXAMPLES_PER_GROUP, MAX_EXAMPLES
from ground.tables import Table
from ground.tables.limits import MEGABYTE
from ground.tables.nested.values import Indices
from ground.wrangling.algebra.limits import ResourceLimits, limited_to
from ground.wrangling.algebra.reductions import sort_keys, sort_order, sorts_as_text
from ground.wrangling.engine import source_rows, table_name, transform
from ground.wrangling.export import delimited
from ground.wrangling.recipe import Recipe
from ground.wrangling.running import PREVIEW_ROWS, SHOWN_REJECTS, ambiguous_split, as_text_table
from ground.wrangling.steps.base import NO_ORIGIN, REJECTED_SCHEMA, Rows, concat_rows

SERVER_LIMITS = ResourceLimits(128 * MEGABYTE, seconds=60)  # since any reader can run steps
MAX_SORTED_ROWS = 100_000  # a sort holds every row up to the last that it shows
LONGEST_CELL = 2000
ROWS_ABOVE = 5  # of the row that a link leads to
GROWTH_FACTOR = 10  # if a recipe drops most rows, each retry reads this many times more

# A value of these kinds is wrong in any row. The other kinds depend on the rest of the row.
_VALUE_KINDS = {"structure", "notation", "invalid", "placeholder", "misspelling", "characters"}


@dataclass(frozen=True, slots=True)
class SortOrder:
    """A sort by one column: as text, or else numbers and then text. Empty cells come last."""

    column: str
    descending: bool


@dataclass(frozen=True, slots=True)
class Window:
    """Up to `limit` rows from `start`, or from just above the source's row number `row`.

    A result that is sorted or grouped is made from the source's first `among` rows.
    """

    start: int
    limit: int
    order: SortOrder | None = None
    among: int = 10_000
    row: int | None = None


@limited_to(ResourceLimits(SERVER_LIMITS.size))  # a sort may read a table of any length
def grid(
    recipe: Recipe,
    table: Table,
    name: str,
    window: Window,
    discrepancies: Sequence[DatasetDiscrepancy] = (),
) -> Grid:
    """The rows in a window, reading no more of the table than they need.

    Cells that still hold the value of a discrepancy are marked, and the rows are audited again.
    Raises Invalid with the number of the step that failed.
    """
    start, limit, order = window.start, window.limit, window.order
    # Each page of such a result must come from the same rows, or the pages would not fit together.
    needs_all = bool(order) or any(step.combines_rows for step in recipe.steps)
    if window.row:
        reach = window.among if needs_all else window.row
        start = max(0, _position(_Scan(recipe, table, name, reach), order, window.row) - ROWS_ABOVE)
    if order and start + limit > MAX_SORTED_ROWS:
        raise LimitExceeded(f"A sorted view has up to {MAX_SORTED_ROWS:,} rows. Reverse the sort.")
    wanted = window.among if needs_all else max(PREVIEW_ROWS, start + limit + 1)
    while True:
        scan = _Scan(recipe, table, name, wanted)
        shown = (
            _sorted(scan, order, start, limit) if order else concat_rows(_page(scan, start, limit))
        )
        if needs_all or scan.whole or scan.produced > start + limit:
            break
        wanted *= GROWTH_FACTOR
    rows = list(map(GridRow, shown.numbers, shown.as_text()))
    marks = chain(
        _stored(shown.names, rows, discrepancies),
        _rejected(rows, shown),
        _audited(shown, scan.head, None if recipe.steps else _cut_short(discrepancies)),
    )
    doubt = None if start else ambiguous_split(recipe, table, name, PREVIEW_ROWS, SERVER_LIMITS)
    return Grid(
        columns=tuple(shown.names),
        rows=_marked(rows, marks),
        seen=scan.produced,
        read=scan.read,
        whole=scan.whole,
        misfits=tuple(scan.rejected),
        misfit_count=scan.rejected_count,
        start=start,
        is_provisional=needs_all and not scan.whole,
        notes=table.notes,
        ambiguous_split=doubt,
    )


def with_small_first_batch(table: Table) -> Table:
    """The same table with a first batch of only a preview's size, so that a preview is cheap."""

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = table.batches(columns)
        for first in islice(batches, 1):
            yield from (first[:PREVIEW_ROWS], first[PREVIEW_ROWS:])
        yield from batches

    return replace(table, scan=scan)


def as_csv(recipe: Recipe, table: Table, name: str, misfits: bool = False) -> Iterator[bytes]:
    """The whole result in chunks, or the values that its steps rejected. Formulas are escaped."""
    results = transform(recipe.steps, source_rows(table, table_name(name)), SERVER_LIMITS)
    batches: Iterator[pa.RecordBatch] = (rows.cells for rows in results)
    if misfits:
        header = pa.RecordBatch.from_pylist([], REJECTED_SCHEMA)
        batches = chain([header], (found for rows in results for found in rows.rejected))
    return (bytes(lines) for lines, _ in delimited(batches))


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
            if self.produced < PREVIEW_ROWS:
                first = _slice(rows, 0, PREVIEW_ROWS - self.produced)
                self.head = [concat_rows([*self.head, first])]
            self.produced += len(rows.cells)
            yield rows

    def _counted(self, rows: Rows) -> Rows:
        self.read += len(rows.cells)
        return rows


def _slice(rows: Rows, start: int, end: int) -> Rows:
    return _take(rows, np.arange(max(start, 0), min(max(end, 0), len(rows.cells))))


def _take(rows: Rows, positions: Indices) -> Rows:
    """Some of the rows, with only their own rejected values."""
    numbers = pa.array(rows.origins[positions] + 1)
    own = (found.filter(pc.is_in(found["row"], numbers)) for found in rows.rejected)
    return replace(rows.take(positions), rejected=tuple(filter(len, own)))


def _position(stream: Iterable[Rows], order: SortOrder | None, row: int) -> int:
    """Where a row of the source is in the result or, if it was dropped, would be."""
    if order:
        keys = (replace(e, cells=pa.record_batch({order.column: e[order.column]})) for e in stream)
        stream = [_sorted(keys, order, 0, MAX_SORTED_ROWS)]
    origins = np.concatenate([rows.origins for rows in stream])
    if len(found := np.flatnonzero(origins == row - 1)):
        return int(found[0])
    if (origins == NO_ORIGIN).all():  # groups have no row of the source, so they are counted
        return min(row, len(origins)) - 1
    return 0 if order else int((origins < row).sum())


def _page(stream: Iterable[Rows], start: int, limit: int) -> Iterator[Rows]:
    for rows in stream:
        yield _slice(rows, start, start + limit)
        start -= len(rows.cells)


def _sorted(stream: Iterable[Rows], order: SortOrder, start: int, limit: int) -> Rows:
    best: list[Rows] = []
    as_text = None  # the first cells settle it, so that every batch is put in the same order
    for rows in stream:
        if as_text is None and (cells := rows[order.column]).null_count < len(cells):
            as_text = sorts_as_text(cells, rows.layout)
        best = [_first(concat_rows([*best, rows]), order, start + limit, as_text)]
    return _slice(best[0], start, start + limit)


def _first(rows: Rows, order: SortOrder, count: int, as_text: bool | None) -> Rows:
    keys = sort_keys(rows[order.column], rows.layout, as_text)
    return _take(rows, sort_order([(key, order.descending) for key in keys])[:count])


Marks = Iterator[tuple[int, CellMark]]  # each with the position of its row
Group = tuple[str | None, str, str]  # a discrepancy's column, kind and cause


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


def _rejected(rows: list[GridRow], shown: Rows) -> Marks:
    rejected = [RejectedValue(**each) for found in shown.rejected for each in found.to_pylist()]
    by_row = {each.row: each for each in reversed(rejected) if each.row}
    for at, row in enumerate(rows):
        if found := by_row.get(row.number or 0):
            yield at, CellMark(None, f'Step {found.step} could not use "{found.value:.200}".')


def _cut_short(stored: Sequence[DatasetDiscrepancy]) -> set[Group]:
    """The groups that may have more discrepancies than the catalog keeps as examples."""
    kept = Counter[Group]((found.column, found.kind, found.cause) for found in stored)
    return {g for g, n in kept.items() if n >= EXAMPLES_PER_GROUP or len(stored) >= MAX_EXAMPLES}


def _audited(shown: Rows, head: list[Rows], groups: set[Group] | None) -> Marks:
    """Audit the page together with the table's first rows, since one page is too small a sample.

    Given `groups`, only their discrepancies are marked.
    """
    if not len(shown.cells) or groups == set():
        return
    first = concat_rows(head)
    others = first.take(np.flatnonzero(~np.isin(first.origins, shown.origins)))
    for found in audit(as_text_table(concat_rows([shown, others]))):
        is_wanted = groups is None or (found.column, found.kind, found.cause) in groups
        if is_wanted and found.row and found.row <= len(shown.cells):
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
