"""The results of `blame`, `why` and `impact`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from ground.model.lineage import How, LineageEdge, Place

Verdict = Literal["source", "transform", "unknown"]
ChangeKind = Literal[
    "edit", "schema", "drift", "discrepancy", "shift", "failed_run", "missing_run", "data"
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Blame:
    """The root cause of a discrepancy. `reason` explains it, ready to paste into a ticket.

    For a "source", `origin` is the dataset's first bad version, and `row` is in that version. For a
    "transform", it is the script's version, with the `line` and the `diff` at fault. `path` leads
    from there to the flagged column, and `how` is the least certain kind of lineage on it.
    """

    verdict: Verdict
    origin: Place | None
    path: tuple[LineageEdge, ...]
    reason: str
    how: How | None = None
    row: int | None = None
    line: int | None = None
    diff: str | None = None
    commit: str | None = None
    author: str | None = None


@dataclass(frozen=True, slots=True)
class UpstreamChange:
    """A change that could explain a wrong number. `score`, from 0 to 1, is only for ranking."""

    kind: ChangeKind
    name: str
    column: str | None
    version: str | None
    time: datetime
    reason: str
    score: float
    diff: str | None = None


@dataclass(frozen=True, slots=True)
class Dependent:
    """A downstream dataset, written by the scripts in `via`.

    `tainted` if its current data came from the version asked about. `stale` if an input or its
    script has changed since it was written, or an input is stale. Given a value, `holds` says
    whether it has that value now, or is None if the catalog cannot tell. `columns` are computed
    from the column asked about. With `any_column`, the others may be affected too, as by a filter.
    """

    id: str
    name: str
    version: str | None
    columns: tuple[str, ...]
    via: tuple[str, ...]
    tainted: bool
    stale: bool
    holds: bool | None = None
    any_column: bool = True


@dataclass(frozen=True, slots=True)
class Impact:
    """Everything downstream of `start`, in the order in which to rebuild it."""

    start: Place
    dependents: tuple[Dependent, ...]
    partial: bool = False


def without_hidden(blame: Blame, hidden: Collection[str]) -> Blame:
    """Blame for a reader who may not see the `hidden` items, which it names."""
    if not hidden:
        return blame
    if blame.origin is None or blame.origin.id in hidden:
        where = "is in" if blame.origin else "is unknown, and may be in"
        reason = f"The cause {where} something that you can't see."
        return Blame(verdict="unknown", origin=None, path=(), reason=reason)
    reason = f"It began in {blame.origin.name}, and passed through something that you can't see."
    return replace(blame, path=(), reason=reason)
