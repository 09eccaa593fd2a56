"""Find the step that made a bad value: replay the steps one at a time, and audit after each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ground.model.discrepancy import Discrepancy
from ground.model.recipe import Replay, StepLineage
from ground.quality import audit
from ground.tables import Source, Table
from ground.tables.nested.values import to_text
from ground.wrangling.engine import (
    observed_lineage,
    open_source,
    source_rows,
    table_name,
    transform,
)
from ground.wrangling.recipe import Recipe
from ground.wrangling.running import as_text_table
from ground.wrangling.steps.base import NO_ORIGIN, Rows, concat_rows

# This many rows are replayed with the flagged ones, to give the audit a baseline.
CONTEXT_ROWS = 50_000


@dataclass(frozen=True, slots=True)
class _Cell:
    column: str
    position: int
    origin: int
    value: str | None

    @property
    def row(self) -> int | None:
        return None if self.origin == NO_ORIGIN else self.origin + 1


@dataclass
class _Stage:
    """The table between two steps."""

    rows: Rows

    def cells(self, column: str, origin: int) -> list[_Cell]:
        """A column's cells that came from one source row, or all of them if rows were combined."""
        origins = self.rows.origins
        positions = np.flatnonzero((origins == origin) | (origin == NO_ORIGIN))
        values = to_text(self.rows[column].take(positions)).to_pylist()
        found = zip(positions.tolist(), origins[positions].tolist(), values, strict=True)
        return [_Cell(column, *each) for each in found]

    def is_flagged(self, cell: _Cell) -> bool:
        return (cell.column, cell.position + 1) in self._flagged

    @cached_property
    def _flagged(self) -> set[tuple[str | None, int | None]]:
        return {(found.column, found.row) for found in audit(as_text_table(self.rows))}


def replay(
    recipe: Recipe, source: Source, flagged: Iterable[Discrepancy], *, part: str | None = None
) -> tuple[Replay, ...]:
    """Trace flagged cells of the recipe's output to the step that made each, or to the source.

    A cell is left out if replaying does not reproduce its value, or if the audit cannot determine
    the step at which it went wrong.
    """
    wanted = {(f.column, f.row): f.value for f in flagged if f.column and f.row and f.value}
    if not wanted:
        return ()
    table, name = open_source(recipe, source, part), table_name(source)
    origins = dict(_origins(transform(recipe.steps, source_rows(table, name)), wanted))
    stages = [_Stage(concat_rows(_context(recipe, table, name, list(origins.values()))))]
    for step in recipe.steps:
        stages.append(_Stage(concat_rows(transform([step], iter([stages[-1].rows])))))
    steps = observed_lineage(recipe.steps, stages[-1].rows)
    replays = []
    for (column, row), origin in origins.items():
        cells = stages[-1].cells(column, origin)
        cell = next((each for each in cells if each.value == wanted[column, row]), None)
        number, cell = _trace_back(cell, stages, steps)
        if cell:
            replays.append(Replay(column, row, number, cell.column, cell.row))
    return tuple(replays)


def _trace_back(
    cell: _Cell | None, stages: Sequence[_Stage], steps: Sequence[StepLineage]
) -> tuple[int | None, _Cell | None]:
    """A step is the cause if its input was not flagged and its output is."""
    for step in reversed(steps):
        if cell is None:
            break
        before, after = stages[step.step - 1], stages[step.step]
        names = step.sources.get(cell.column, (cell.column,))
        given = [each for name in names for each in before.cells(name, cell.origin)]
        same = [each for each in given if each.value == cell.value]
        if cell.column not in step.sources:
            cell = next(iter(same), None)
        elif bad := next(filter(before.is_flagged, same if step.copies else given), None):
            cell = bad
        elif after.is_flagged(cell):
            return step.step, cell
        else:
            cell = next(iter(same), None)
    return None, cell


def _origins(
    results: Iterator[Rows], wanted: Mapping[tuple[str, int], str]
) -> Iterator[tuple[tuple[str, int], int]]:
    """The source row behind each wanted cell of the output."""
    start = 1
    for rows in results:
        for column, row in wanted:
            if start <= row < start + len(rows.cells) and column in rows.names:
                yield (column, row), int(rows.origins[row - start])
        start += len(rows.cells)


def _context(recipe: Recipe, table: Table, name: str, origins: list[int]) -> Iterator[Rows]:
    """The first rows and the flagged ones, or all the rows if a step needs them."""
    if not all(step.batch_by_batch for step in recipe.steps):
        yield from source_rows(table, name)
        return
    for rows in source_rows(table, name, limit=max([CONTEXT_ROWS, *origins]) + 1):
        wanted = (rows.origins < CONTEXT_ROWS) | np.isin(rows.origins, origins)
        yield rows.take(np.flatnonzero(wanted))
