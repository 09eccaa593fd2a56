"""How the rows of one table differ from those of another."""

from dataclasses import dataclass, field
from typing import Literal

RowKind = Literal["added", "removed", "changed"]
Cells = dict[str, str | None]


@dataclass(frozen=True, slots=True)
class RowDiff:
    """One row that differs, as text. A changed row has only the cells that changed."""

    kind: RowKind
    key: Cells
    before: Cells
    after: Cells


@dataclass(frozen=True, slots=True, kw_only=True)
class DataDiff:
    """The rows that were added, removed and changed between two tables.

    Equal rows are paired first, and then rows with the same `key`, in order. With no key, an edited
    row counts as one removed and one added. Only the columns that both tables have are compared.
    `columns` counts the changed cells of each column that has any.
    """

    key: tuple[str, ...] = ()
    added: int = 0
    removed: int = 0
    changed: int = 0
    unchanged: int = 0
    columns: dict[str, int] = field(default_factory=dict)
    added_columns: tuple[str, ...] = ()
    removed_columns: tuple[str, ...] = ()
    explanations: tuple[str, ...] = ()
    examples: tuple[RowDiff, ...] = ()
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        """Whether anything differs."""
        rows = self.added or self.removed or self.changed
        return bool(rows or self.added_columns or self.removed_columns)
