"""What is being traced: a bad value, a figure that moved, or a change of shape."""

from dataclasses import dataclass, replace
from typing import Literal

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import Figure, MetricChange, moved
from ground.model.dataset import DatasetDiscrepancy
from ground.model.graph import Version

Nature = Literal["value", "duplicates", "figure", "categories", "schema", "gone"]

DUPLICATES = ("duplicate_key", "duplicate_row")

_FIGURES: dict[str, Figure] = {"rows": "rows", "nulls": "nulls", "scale": "mean"}
_CATEGORIES = ("new_category", "lost_category", "mix")


@dataclass(frozen=True, slots=True)
class Symptom:
    """Something wrong in one version. `told` says what, as a clause.

    `before` is the version to compare it with, if that is not simply the previous one. A `relative`
    value is wrong only beside other cells, so its mere presence upstream shows nothing.
    """

    version: Version
    column: str | None
    nature: Nature
    told: str
    value: str | None = None
    row: int | None = None
    move: MetricChange | None = None
    before: Version | None = None
    relative: bool = False


def symptom_of(evidence: HistoryLoader, version: Version, flag: DatasetDiscrepancy) -> Symptom:
    """A discrepancy, as something to trace."""
    told = flag.reason.rstrip(".")
    told = told[:1].lower() + told[1:]
    if flag.kind in DUPLICATES:
        return Symptom(version, flag.column, "duplicates", told, flag.value, flag.row)
    if flag.kind != "drift" and flag.value is not None:
        value = Symptom(version, flag.column, "value", holds(flag.value), flag.value, flag.row)
        return replace(value, relative=flag.kind == "dependency")
    if flag.cause in _FIGURES:
        move = moved(
            evidence, evidence.previous(version), version, flag.column, _FIGURES[flag.cause]
        )
        return Symptom(version, flag.column, "figure", str(move or told), move=move)
    nature: Nature = "categories" if flag.cause in _CATEGORIES else "schema"
    return Symptom(version, flag.column, nature, told, flag.value)


def lost_keys(
    evidence: HistoryLoader, version: Version, flag: DatasetDiscrepancy
) -> Symptom | None:
    """Where values are missing from a key because the key has just lost some, that loss."""
    if flag.kind != "reference":
        return None
    id, _, column = flag.cause.partition(".")
    parent = evidence.newest(id)
    since = evidence.previous(version)
    if parent is None or parent.commit <= (since or version).commit:
        return None
    move = moved(evidence, evidence.previous(parent), parent, column, "distinct")
    if move is None or move.after >= move.before:
        return None
    return Symptom(parent, column, "figure", str(move), move=move)


def holds(value: str) -> str:
    return f'holds "{value:.80}"'
