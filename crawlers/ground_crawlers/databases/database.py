"""The interface that each database driver gives the crawler."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from ground.tables import Table


@dataclass(frozen=True, slots=True)
class DatabaseRelation:
    """A table or a view. `schema` is empty if the database's URI already implies it."""

    schema: str
    name: str
    is_view: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return (self.schema, self.name) if self.schema else (self.name,)


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: Sequence[str]
    parent: DatabaseRelation
    parent_columns: Sequence[str]

    def __str__(self) -> str:
        parent = f"{'.'.join(self.parent.names)}({', '.join(self.parent_columns)})"
        return f"({', '.join(self.columns)}) -> {parent}"


@dataclass(frozen=True, slots=True)
class Declarations:
    """What a database's own catalog says of a relation."""

    comment: str | None
    column_comments: dict[str, str | None]
    primary_key: Sequence[str]
    foreign_keys: Sequence[ForeignKey]


class DatabaseConnection(Protocol):
    """An open, read-only connection."""

    dialect: str | None
    """The SQL dialect, as sqlglot names it."""

    def relations(self) -> Iterator[DatabaseRelation]: ...

    def declarations(self, relation: DatabaseRelation) -> Declarations: ...

    def definition(self, view: DatabaseRelation) -> str:
        """The CREATE VIEW statement."""

    def rows(
        self, relation: DatabaseRelation, key: Sequence[str]
    ) -> AbstractContextManager[tuple["Table", int | None]]:
        """The rows in order of `key`, and the true number if they are only a sample."""
