"""A related table, and why it is related."""

from dataclasses import dataclass, field
from html import escape
from typing import Literal

from ground.model.lineage import Place
from ground.model.page import Page

LINK = "ground.link"  # the type of the edges that hold strong links

Cardinality = Literal["one-to-one", "many-to-one", "one-to-many", "many-to-many", "unknown"]
Basis = Literal["foreign key", "dbt test", "contract", "code", "query history"]
Normalisation = Literal["type", "case or padding"]


@dataclass(frozen=True, slots=True)
class ColumnPair:
    """A column of the query and its counterpart. `normalised` is what differs in equal values."""

    query: str
    other: str
    similarity: float
    normalised: Normalisation | None = None


@dataclass(frozen=True, slots=True)
class Join:
    """How to join. `match_rate` is the share of all the query's rows that find a partner.

    It is counted if `exact`. Otherwise it is an estimate, and the true share is in `match_range`.
    "One" in the `cardinality` is never a guess. `growth` is the rows of a left join for each of
    the query's, if that is known. A `verified` join was measured on the rows in the sources.
    `basis` is what is known of it besides the data, and `uses` counts the scripts and queries.
    """

    on: tuple[ColumnPair, ...]
    cardinality: Cardinality
    match_rate: float
    exact: bool
    match_range: tuple[float, float] = (0, 1)
    growth: float | None = None
    verified: bool = False
    basis: tuple[Basis, ...] = ()
    uses: int = 0


@dataclass(frozen=True, slots=True)
class KnownJoin:
    """A join that is declared or used, by the ids of two datasets and `on` pairs of their columns.

    If it is declared, `source` refers to `target`.
    """

    source: str
    target: str
    on: tuple[tuple[str, str], ...]
    basis: Basis
    uses: int = 0

    @property
    def declared(self) -> bool:
        return self.basis in ("foreign key", "dbt test", "contract")


@dataclass(frozen=True, slots=True)
class Match:
    """A table that answers a search, with the `column` to join on or None for the whole table.

    `score` is the task's weighted mean of `measures`, from 0 to 1. `shared_rows` estimates the
    share of the query's rows that the table holds too. `adds` are the columns that only it has.
    """

    id: str
    name: str
    column: str | None
    score: float
    reasons: tuple[str, ...]
    measures: dict[str, float] = field(default_factory=dict)
    mapping: tuple[ColumnPair, ...] = ()
    join: Join | None = None
    shared_rows: float | None = None
    adds: tuple[str, ...] = ()
    sql: str = ""
    pandas: str = ""


@dataclass(frozen=True, slots=True)
class JoinStep:
    """One join of a path, from the dataset named `source` to that named `target`."""

    source: str
    target: str
    score: float
    join: Join
    reasons: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class JoinPath:
    """The joins that lead from one table to another, and a warning wherever rows may multiply."""

    steps: tuple[JoinStep, ...]
    warnings: tuple[str, ...]
    sql: str


@dataclass(frozen=True, slots=True)
class Task:
    """A kind of search: a weight for each measure, and the least that an answer must score on it.

    `finds` says whether it looks for whole tables, columns to join with, or only the keys that
    columns refer to. `use` says whether the code for a whole table unions it, joins it or uses it
    instead.
    """

    weights: dict[str, float]
    at_least: dict[str, float] = field(default_factory=dict)
    least_score: float = 0
    finds: Literal["tables", "columns", "keys"] = "tables"
    use: Literal["union", "join", "instead"] = "union"


@dataclass(frozen=True, slots=True)
class Holder:
    """A column that holds a value, and in how many `rows`.

    `rows` is None if the value fits the column, but its sketch has too few of its values to say.
    """

    id: str
    name: str
    column: str
    rows: int | None


@dataclass(frozen=True, slots=True)
class StrongLink:
    """A source column that refers to the target's key, or a table that is a copy or a subset."""

    kind: Literal["foreign_key", "copy", "subset"]
    source: Place
    target: Place
    confidence: float = 1


class Matches(Page[Match]):
    """A list of matches, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        if not self:
            return "<p>No table is related closely enough.</p>"
        rows = "".join(map(_as_row, self))
        return f"<table><tr><th>score<th>table<th>column<th>why</tr>{rows}</table>"


def _as_row(match: Match) -> str:
    why = "<br>".join(map(escape, match.reasons)) + "".join(
        f"<details><summary>{language}</summary><pre>{escape(code)}</pre></details>"
        for language, code in (("pandas", match.pandas), ("SQL", match.sql))
    )
    cells = f"{match.score:.2f}", escape(match.name), escape(match.column or ""), why
    style = "text-align: left; vertical-align: top"
    return "<tr>" + "".join(f'<td style="{style}">{cell}</td>' for cell in cells) + "</tr>"
