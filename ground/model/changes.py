"""The results of `diff` and `diff_catalog`."""

from dataclasses import dataclass
from typing import Literal

from ground.model import dataset as tag
from ground.model.graph import Version
from ground.model.profile import Value
from ground.model.row_changes import RowChange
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
    """How version `after` differs from `before`. `text` is a script's edit, as a unified diff.

    `rows` compares a table's rows, if the data of `after` came next after that of `before`.
    """

    name: str
    before: str | None
    after: str
    removed: bool
    tags: TagChanges
    columns: tuple[ColumnChange, ...]
    figures: tuple[MetricDiff, ...]
    text: str | None
    rows: RowChange | None = None


@dataclass(frozen=True, slots=True)
class ItemChange:
    """An item that differs between two times, with its version at each."""

    id: str
    name: str
    kind: str
    state: State
    before: str | None
    after: str


_EDITS = {tag.NAME: "renamed", tag.DESCRIPTION: "description edited", tag.OWNER: "owner changed"}


def summarise_change(version: Version, parent: Version | None) -> str:
    """The most important change from its parent. If the parent is not given, just "changed"."""
    if version.removed:
        return "removed"
    if len(version.parents) != 1:
        return "merged" if version.parents else "first version"
    if parent is None:
        return "changed"
    if parent.removed:
        return "restored"
    old, new = parent.tags, version.tags
    changed = {key for key in {*old, *new} if old.get(key) != new.get(key)}
    rows = f": {new[tag.ROW_CHANGE]}" if tag.ROW_CHANGE in new else ""
    if changed & {tag.COLUMNS, tag.DATA_TYPES}:
        return f"schema changed{rows}"
    if tag.DIGEST in changed:
        return f"new data{rows}" if tag.COLUMNS in new else "code edited"
    if any(key.startswith(tag.ON_COLUMNS) for key in changed):
        return "column described"
    return next((words for key, words in _EDITS.items() if key in changed), "tags changed")
