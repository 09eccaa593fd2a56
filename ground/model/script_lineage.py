"""What a piece of code reads and writes, as its text shows it."""

from dataclasses import dataclass
from typing import Literal

Language = Literal["sql", "python", "notebook", "recipe", "contract"]

# Stands for the columns that are not known by name, and for an undetermined part of a path.
STAR = "*"


@dataclass(frozen=True, slots=True)
class ExpressionStep:
    """An expression that a value passes through, and its first and last lines."""

    expression: str
    line: int
    end_line: int


@dataclass(frozen=True, slots=True)
class ColumnMapping:
    """How one column reaches another.

    An unexpanded `*` maps the column "*" to "*": each column keeps its name. An `indirect`
    source only selects rows (a filter, a join key, a grouping), so its target column is "*";
    a count of rows has the indirect source "*".
    `steps` holds every expression between the two columns, first applied first; `expression`
    and `line` are the last of them or, where the value is only copied, the place that copies it.
    """

    source_table: str
    source_column: str
    target_table: str
    target_column: str
    expression: str
    line: int
    indirect: bool = False
    copies: bool = False
    aggregates: bool = False
    steps: tuple[ExpressionStep, ...] = ()


@dataclass(frozen=True, slots=True)
class WorkflowStep:
    """A node of Juneau's workflow graph: one statement, and the data it reads and writes.

    Data are variables, tables and files, by name. `cell` counts a notebook's cells from 1.
    """

    name: str
    line: int
    uses: tuple[str, ...]
    makes: tuple[str, ...]
    cell: int | None = None


@dataclass(frozen=True, slots=True)
class JoinCondition:
    """Two tables that a script joins, `on` pairs of their columns."""

    left: str
    right: str
    on: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class ScriptLineage:
    """The lineage of a script. Every pair names the source first.

    `pairs` says which input goes to which output, and `columns` which "table.column" gives its
    values to which. `unresolved` has a sentence for each thing that could not be followed.
    A `*` in a name means every file that fits, except in the `undetermined` names, where it is
    a part that only a run would give.
    """

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    mappings: tuple[ColumnMapping, ...] = ()
    workflow: tuple[WorkflowStep, ...] = ()
    unresolved: tuple[str, ...] = ()
    undetermined: tuple[str, ...] = ()
    joins: tuple[JoinCondition, ...] = ()
