"""Causes: the events behind discrepancies and failed checks, kept as a list of incidents."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ground.model.blame import Blame
from ground.model.dataset import DatasetDiscrepancy
from ground.model.discrepancy import Kind

CauseState = Literal["open", "resolved", "accepted"]
# What a test asserts, which tells blame what to look for upstream.
Assertion = Literal["unique", "not_null", "values", "rows"]


@dataclass(frozen=True, slots=True, kw_only=True)
class FailedCheck:
    """A read, run or test that failed, and has not passed since.

    `check` tells it apart from the dataset's other checks of the same `kind`. `version` has the
    dataset's data when it failed. `by` is the id of the script or job whose run failed.
    """

    name: str
    kind: Kind
    check: str
    reason: str
    time: datetime
    column: str | None = None
    count: int = 1
    version: str = ""
    asserts: Assertion | None = None
    by: str | None = None
    accepted: bool = False


@dataclass(frozen=True, slots=True)
class CauseNote:
    author: str
    time: datetime
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    """One event, with an example of each thing that it made wrong, nearest first.

    It is open until its effects are gone or accepted. It is `standing` if it did not newly go
    wrong: its tables have had it since Ground first checked them. `began` and `ended` are when
    Ground saw that happen.
    """

    id: str
    state: CauseState
    standing: bool
    began: datetime
    ended: datetime | None
    blame: Blame
    effects: tuple[DatasetDiscrepancy, ...]
    assignee: str | None = None
    notes: tuple[CauseNote, ...] = ()
