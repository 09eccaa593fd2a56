"""From suspect values to the cells that hold them. No cell is reported twice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.discrepancy import Discrepancy
from ground.profiling import as_text
from ground.profiling.cells import countable
from ground.quality.detector import AuditedTable, DiscrepantValues
from ground.tables.buffers import Integers


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    """Some cells of one group of suspects: their rows from 0, text, and places in the group."""

    suspects: DiscrepantValues
    rows: Integers
    text: pa.Array
    places: Integers

    def take(self, chosen: Integers) -> "Placed":
        return Placed(self.suspects, self.rows[chosen], self.text.take(chosen), self.places[chosen])

    def discrepancies(self) -> Iterator[Discrepancy]:
        cause, advice = self.suspects.cause, self.suspects.suggestions
        rows, values = self.rows.tolist(), self.text.to_pylist()
        suggestions = advice.take(self.places).to_pylist() if advice else [None] * len(rows)
        for row, value, suggestion in zip(rows, values, suggestions, strict=True):
            yield Discrepancy(
                row=row + 1,
                column=self.suspects.column,
                value=value,
                kind=cause.kind,
                reason=cause.reason,
                confidence=cause.confidence,
                suggestion=suggestion,
                cause=cause.key,
            )


def place(subject: AuditedTable) -> Iterator[Placed]:
    """Find the suspects' cells, reading only their columns and stopping after the last of them.

    A cell that several groups claim goes to the first.
    """
    by_column: defaultdict[str, list[DiscrepantValues]] = defaultdict(list)
    for suspects in subject.suspects:
        if suspects.column is not None:
            by_column[suspects.column].append(suspects)
        elif len(rows := suspects.rows):
            yield Placed(suspects, rows, pa.nulls(len(rows), pa.string()), np.arange(len(rows)))
    finders = {name: _Finder(groups) for name, groups in by_column.items()}
    if not finders:
        return
    for start, batch in subject.batches(list(finders)):
        for name, finder in finders.items():
            if not finder.done:
                yield from finder.find(start, countable(batch.column(name)))
        if all(finder.done for finder in finders.values()):
            return


class _Finder:
    """Finds the suspects of one column in its batches, in order."""

    def __init__(self, groups: Sequence[DiscrepantValues]) -> None:
        self._groups = groups
        self._left = sum(group.cells for group in groups)

    @property
    def done(self) -> bool:
        return self._left <= 0

    def find(self, start: int, cells: pa.Array) -> Iterator[Placed]:
        free = np.ones(len(cells), bool)
        for group in self._groups:
            rows, places = _locate(group, start, cells)
            self._left -= len(rows)
            unclaimed = free[rows]
            rows, places = rows[unclaimed], places[unclaimed]
            if len(rows):
                free[rows] = False
                yield Placed(group, rows + start, as_text(cells.take(rows)), places)


def _locate(group: DiscrepantValues, start: int, cells: pa.Array) -> tuple[Integers, Integers]:
    """Where the group's cells are among those from row `start`, and their places in the group."""
    if group.values is None:
        places = np.arange(*group.rows.searchsorted([start, start + len(cells)]))
        return group.rows[places] - start, places
    wanted = group.values.text if cells.type == pa.string() else group.values.values
    found = pc.index_in(cells, wanted)
    rows = pc.indices_nonzero(found.is_valid()).to_numpy().view(np.int64)
    return rows, found.drop_null().to_numpy()
