"""The results of `review`, which checks a SQL query, and of `context`, which helps to write one."""

from dataclasses import dataclass
from typing import Literal

from ground.model.match import Cardinality

IssueKind = Literal[
    "syntax",
    "unknown_table",
    "unknown_column",
    "fan_out",
    "unknown_value",
    "deprecated",
    "stale",
    "faulty",
]


@dataclass(frozen=True, slots=True)
class Issue:
    """Why a query may fail or give a wrong answer. `suggestion` is what was likely meant."""

    kind: IssueKind
    message: str
    dataset: str | None = None
    column: str | None = None
    line: int | None = None
    suggestion: str | None = None


@dataclass(frozen=True, slots=True)
class Review:
    """A query has `passed` if it has no `issues`, and nothing in it is `unchecked`.

    `notes` are worth knowing, and are often intended. `datasets` are those that it reads.
    """

    passed: bool
    issues: tuple[Issue, ...]
    unchecked: tuple[str, ...]
    notes: tuple[str, ...]
    datasets: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ColumnContext:
    """A column, with the `format` of its text and real `examples`. One with a `label` is masked."""

    name: str
    data_type: str
    description: str | None = None
    format: str | None = None
    examples: tuple[str, ...] = ()
    range: tuple[str, ...] = ()
    null_share: float | None = None
    label: str | None = None


@dataclass(frozen=True, slots=True)
class TableContext:
    """A table that a question needs. Of a wide one's `other_columns`, only the names are given.

    `queries` are the commonest that read it, and `issues` are its open faults.
    """

    name: str
    description: str | None
    reasons: tuple[str, ...]
    rows: int | None
    key: tuple[str, ...]
    columns: tuple[ColumnContext, ...]
    other_columns: tuple[str, ...]
    queries: tuple[str, ...]
    issues: tuple[Issue, ...]


@dataclass(frozen=True, slots=True)
class JoinContext:
    """A join `on` pairs of columns. `match_rate` is the share of the left rows with a partner.

    Where it could not be counted it is None, and `match_range` bounds it. Where the catalog has no
    values to check a declared key with, every figure is None.
    """

    left: str
    right: str
    on: tuple[tuple[str, str], ...]
    cardinality: Cardinality | None = None
    match_rate: float | None = None
    match_range: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class MetricContext:
    """A metric that a question names. Its filters, and how it combines its parts, are not known."""

    name: str
    description: str | None
    computed_from: tuple[str, ...]  # each such as "SUM(paid) of shop/public/fares"


@dataclass(frozen=True, slots=True)
class QuestionContext:
    """The tables that best answer a question, best first, and the joins between them."""

    tables: tuple[TableContext, ...]
    joins: tuple[JoinContext, ...]
    metrics: tuple[MetricContext, ...] = ()
