"""Find the cells that hold flagged values. No cell is reported twice."""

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
class FlaggedCells:
    """Cells of one group: their rows counted from 0, their text, and their indices in the group."""

    flagged: DiscrepantValues
    rows: Integers
    text: pa.Array
    indices: Integers

    def take(self, chosen: Integers) -> "FlaggedCells":
        text = self.text.take(chosen)
        return FlaggedCells(self.flagged, self.rows[chosen], text, self.indices[chosen])

    def discrepancies(self) -> Iterator[Discrepancy]:
        cause, suggested = self.flagged.cause, self.flagged.suggestions
        rows, values = self.rows.tolist(), self.text.to_pylist()
        suggestions = suggested.take(self.indices).to_pylist() if suggested else [None] * len(rows)
        for row, value, suggestion in zip(rows, values, suggestions, strict=True):
            yield Discrepancy(
                row=row + 1,
                column=self.flagged.column,
                value=value,
                kind=cause.kind,
                reason=cause.reason,
                confidence=cause.confidence,
                suggestion=suggestion,
                cause=cause.key,
            )


def locate_cells(audited: AuditedTable) -> Iterator[FlaggedCells]:
    """Find the flagged cells, reading only their columns and stopping after the last of them.

    A cell that is in several groups goes to the first.
    """
    by_column: defaultdict[str, list[DiscrepantValues]] = defaultdict(list)
    for group in audited.flagged:
        if group.column is not None:
            by_column[group.column].append(group)
        elif len(rows := group.rows):
            yield FlaggedCells(group, rows, pa.nulls(len(rows), pa.string()), np.arange(len(rows)))
    finders = {name: _Finder(groups) for name, groups in by_column.items()}
    if not finders:
        return
    for start, batch in audited.batches(list(finders)):
        for name, finder in finders.items():
            if not finder.done:
                yield from finder.find(start, countable(batch.column(name)))
        if all(finder.done for finder in finders.values()):
            return


class _Finder:
    """Finds the flagged cells of one column in its batches, in order."""

    def __init__(self, groups: Sequence[DiscrepantValues]) -> None:
        self._groups = groups
        self._left = sum(group.cells for group in groups)

    @property
    def done(self) -> bool:
        return self._left <= 0

    def find(self, start: int, cells: pa.Array) -> Iterator[FlaggedCells]:
        free = np.ones(len(cells), bool)
        for group in self._groups:
            rows, indices = _locate(group, start, cells)
            self._left -= len(rows)
            unclaimed = free[rows]
            rows, indices = rows[unclaimed], indices[unclaimed]
            if len(rows):
                free[rows] = False
                yield FlaggedCells(group, rows + start, as_text(cells.take(rows)), indices)


def _locate(group: DiscrepantValues, start: int, cells: pa.Array) -> tuple[Integers, Integers]:
    """The group's rows in the batch that begins at `start`, and their indices in the group."""
    if group.values is None:
        indices = np.arange(*group.rows.searchsorted([start, start + len(cells)]))
        return group.rows[indices] - start, indices
    wanted = group.values.text if cells.type == pa.string() else group.values.values
    found = pc.index_in(cells, wanted)
    rows = pc.indices_nonzero(found.is_valid()).to_numpy().view(np.int64)
    return rows, found.drop_null().to_numpy()
