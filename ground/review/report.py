"""What a review knows of a table, and what it has found so far."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from rapidfuzz import process
from rapidfuzz.distance import OSA
from sqlglot import exp

from ground.model.dataset import Column, Dataset
from ground.model.review import Issue
from ground.model.sketch import TableSketch

MIN_SIMILARITY = 0.5  # of a name that is suggested in place of another


@dataclass(frozen=True)
class KnownTable:
    """A cataloged table. `categories` has all the values of the columns that have only a few."""

    dataset: Dataset
    sketch: TableSketch | None = None
    categories: dict[str, dict[str, int]] = field(default_factory=dict)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """By name, in lower case."""
        return {column.name.casefold(): column for column in self.dataset.columns}

    @cached_property
    def keys(self) -> list[tuple[str, ...]]:
        """The sets of columns that no two rows agree in. A sample proves none."""
        dataset = self.dataset
        keys = [dataset.primary_key] if dataset.primary_key else []
        if self.is_fully_read:
            unique = (c for c in dataset.columns if c.distinct_count == c.total - c.null_count > 0)
            keys += [*dataset.keys, *((column.name,) for column in unique)]
        return keys

    @property
    def is_fully_read(self) -> bool:
        return bool(self.dataset.rows) and self.dataset.rows_seen == self.dataset.rows


@dataclass
class Report:
    """Each is a dict with no values, which keeps the order and drops repeats."""

    issues: dict[Issue, None] = field(default_factory=dict)
    unchecked: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    used: dict[str, set[str]] = field(default_factory=dict)  # each dataset's columns, by its name

    def add(self, issue: Issue) -> None:
        self.issues[issue] = None


# From the parts of a name to its table, to an issue, or to why it cannot be checked.
FindTable = Callable[[tuple[str, ...]], KnownTable | Issue | str]


def line_of(node: exp.Expr) -> int | None:
    return next((part.meta["line"] for part in node.walk() if "line" in part.meta), None)


def closest(name: str, names: Iterable[str]) -> str | None:
    """The name that was most likely meant, if any is close."""
    best = process.extractOne(
        name,
        list(names),
        scorer=OSA.normalized_similarity,
        processor=str.casefold,
        score_cutoff=MIN_SIMILARITY,
    )
    return best[0] if best else None


def did_you_mean(suggestion: str | None, quote: str = '"') -> str:
    return f" Did you mean {quote}{suggestion}{quote}?" if suggestion else ""
