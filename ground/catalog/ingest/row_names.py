"""The ways to find a flagged row in a source where its number alone would not."""

from bisect import bisect_left
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ground.tables import Table


@dataclass(frozen=True, slots=True)
class RowsByKey:
    """Names rows by their primary key, since a database's rows have no order."""

    table: "Table"
    key: tuple[str, ...]

    def __call__(self, rows: Set[int]) -> dict[int, str]:
        values, first = {}, 1
        for batch in self.table.batches(self.key):
            for row in (row for row in rows if first <= row < first + len(batch)):
                values[row] = ", ".join(f"{name}={batch[name][row - first]}" for name in self.key)
            first += len(batch)
        return values


@dataclass(slots=True)
class FileRows:
    """One file of a table. Its number of `rows` is known once a pass has read it."""

    path: str
    rows: int = field(default=0, kw_only=True)


@dataclass(frozen=True, slots=True)
class RowsByFile:
    """Names rows by their file, and their number in it. The table must have been read first."""

    files: Sequence[FileRows]

    def __call__(self, rows: Set[int]) -> dict[int, str]:
        before = [0, *accumulate(file.rows for file in self.files)]
        files = {row: bisect_left(before, row) - 1 for row in rows}
        return {row: f"{self.files[n].path}, row {row - before[n]:,}" for row, n in files.items()}
