"""The answers of `blame`, `why`, `impact` and `causes`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ground.model.dataset import DatasetDiscrepancy
from ground.model.lineage import How, LineageEdge, Place

Verdict = Literal["source", "transform", "unknown"]
ChangeKind = Literal["edit", "schema", "drift", "discrepancy", "shift", "failed_run", "missing_run"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Blame:
    """Where a discrepancy came from. `reason` explains it, in words to paste into a ticket.

    For a "source", `origin` is the dataset's first bad version, and `row` is in that version. For a
    "transform", it is the script's version, with the `line` and the `diff` that did it. `path` runs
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
    """An upstream change that could explain a figure. `score` is from 0 to 1, and only ranks."""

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
    """A dataset that depends on something, through the scripts in `via`.

    `tainted` if its present data was made from the version asked about. `stale` if an input or
    its script has changed since it was written, or an input is stale.
    """

    id: str
    name: str
    version: str | None
    columns: tuple[str, ...]
    via: tuple[str, ...]
    tainted: bool
    stale: bool


@dataclass(frozen=True, slots=True)
class Impact:
    """All that depends on `start`, in the order in which to rebuild it."""

    start: Place
    dependents: tuple[Dependent, ...]
    partial: bool = False


@dataclass(frozen=True, slots=True)
class Cause:
    """One fault, and an example of each group of discrepancies that it caused, nearest first."""

    blame: Blame
    effects: tuple[DatasetDiscrepancy, ...]
