"""The interface that each database driver gives the crawler."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from ground.model.dataset import Declared
from ground.model.observation import Observation
from ground.model.usage import Use

if TYPE_CHECKING:
    from ground.catalog.ingest.crawler import Found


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
class TableStatistics:
    """What a server's metadata says of a table: its estimated rows and bytes, or zero if unknown.

    Each of `marks` changes whenever the table does. Each of `delayed_marks` does so too, but only
    after `DatabaseConnection.statistics_delay`.
    """

    rows: int = 0
    size: int = 0
    marks: tuple[str, ...] = ()
    delayed_marks: tuple[str, ...] = ()


Statistics = dict[tuple[str, str], TableStatistics]  # by schema and name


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
    columns: Sequence[Declared] = field(default_factory=list)


class DatabaseConnection(Protocol):
    """An open, read-only connection."""

    dialect: str | None
    """The SQL dialect, as sqlglot names it."""

    def query(self, text: str) -> Sequence[Sequence[Any]]:
        """Run SQL exactly as it is written, within the session's limits."""

    def quote(self, *names: str) -> str:
        """A column's or a relation's names, as they are written in this dialect."""

    def relations(self) -> Iterator[DatabaseRelation]: ...

    def statistics(self) -> Statistics: ...

    def statistics_delay(self) -> float:
        """The seconds until `statistics` shows every write that has been committed by now."""

    def pushes_down(self, rows: int) -> bool:
        """Whether a table of so many rows is summarised by the database, and not read whole."""

    def declarations(self, relation: DatabaseRelation) -> Declarations: ...

    def definition(self, view: DatabaseRelation) -> str:
        """The CREATE VIEW statement."""

    def routines(self, only: DatabaseRelation | None = None) -> dict[tuple[str, str], str]:
        """The text of each stored function or procedure, with its overloads, by schema and name."""

    def history(self, cursor: str) -> tuple[list[Use], str]:
        """Others' queries since a cursor, and the next cursor."""

    def select(self, text: str) -> Sequence[Sequence[Any]]:
        """The rows of a query, which is stopped at the source's timeout."""

    def rows(
        self, relation: DatabaseRelation, key: Sequence[str], seen: Observation
    ) -> AbstractContextManager["Found"]:
        """The rows in order of `key`. They stay readable in the block, even if this is closed."""
