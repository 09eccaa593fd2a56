"""The results of `diff` and `diff_catalog`."""

from dataclasses import dataclass
from typing import Literal

from ground.model.profile import Value
from ground.model.tags import Tags

State = Literal["added", "changed", "removed"]


@dataclass(frozen=True, slots=True)
class TagChanges:
    """The tags that differ, before and after. A tag on one side only was added or removed."""

    before: Tags
    after: Tags


@dataclass(frozen=True, slots=True)
class ColumnChange:
    """A column's type before and after, which is None where the column was not there."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class MetricDiff:
    """A changed metric of one column, or of the whole table. `figure` is the metric's name."""

    column: str | None
    figure: str
    before: Value | None
    after: Value | None


@dataclass(frozen=True, slots=True)
class Diff:
    """How version `after` differs from `before`. `text` is a script's edit, as a unified diff."""

    name: str
    before: str | None
    after: str
    removed: bool
    tags: TagChanges
    columns: tuple[ColumnChange, ...]
    figures: tuple[MetricDiff, ...]
    text: str | None


@dataclass(frozen=True, slots=True)
class ItemChange:
    """An item that differs between two times, with its version at each."""

    id: str
    name: str
    kind: str
    state: State
    before: str | None
    after: str
