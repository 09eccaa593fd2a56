"""Causes: the events behind discrepancies and failed checks, kept as a list of incidents."""

from collections.abc import Iterable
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
    A test of a foreign key has the id and the column of its `parent`.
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
    parent: tuple[str, str] | None = None


def is_failed_check(effect: DatasetDiscrepancy) -> bool:
    """Whether an effect is a failed check. The id of any other begins with its version's."""
    return not (effect.version and effect.id.startswith(f"{effect.version}-"))


@dataclass(frozen=True, slots=True)
class Unchecked:
    """A dataset or a source that was not checked in full, and a sentence on what was left out."""

    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class CauseNote:
    author: str
    time: datetime
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    """One event, with an example of each thing that it made wrong, nearest first.

    It is open until its effects are gone or accepted. It is `standing` if its tables have had it
    since Ground first checked them. `began` and `ended` are when Ground saw it begin and end.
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


def failed_checks(
    causes: Iterable[Cause], name: str | None
) -> list[tuple[Cause, DatasetDiscrepancy]]:
    """The failed checks among these causes, of one dataset or of all, each with its cause."""
    effects = ((cause, effect) for cause in causes for effect in cause.effects)
    return [
        (cause, one)
        for cause, one in effects
        if name in (None, one.dataset) and is_failed_check(one)
    ]
