"""What blame traces: a bad value, duplicates, or a change in a metric, categories or schema."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import Metric, MetricChange, metric_change
from ground.model.causes import FailedCheck
from ground.model.dataset import DatasetDiscrepancy
from ground.model.graph import Version

SymptomKind = Literal[
    "value", "duplicates", "metric", "rewritten", "categories", "schema", "missing_input"
]

DUPLICATES = ("duplicate_key", "duplicate_row")

_DRIFT_METRICS: dict[str, Metric] = {
    "rows": "rows",
    "duplicated": "rows",
    "nulls": "nulls",
    "scale": "mean",
    "constant": "distinct",
    "rewritten": "total",
}
_CATEGORY_DRIFT = ("new_category", "lost_category", "mix")


@dataclass(frozen=True, slots=True)
class Symptom:
    """Something wrong in one version. `description` is a clause, such as 'holds "#REF!"'.

    `before` is the version to compare it with, if not the previous one. A `contextual` value is
    wrong only given the rest of its row, so finding the same text upstream proves nothing.
    A `presumed` value was not seen here, but nothing else could have supplied it.
    """

    version: Version
    column: str | None
    kind: SymptomKind
    description: str
    value: str | None = None
    row: int | None = None
    change: MetricChange | None = None
    before: Version | None = None
    contextual: bool = False
    presumed: bool = False

    @property
    def key(self) -> Hashable:
        """Equal for two symptoms whose traces would be the same."""
        place = self.version.id, self.column, self.row, self.before and self.before.id
        return place, self.kind, self.description, self.value, self.change, self.contextual


def value_symptom(version: Version, column: str | None, value: str, row: int | None) -> Symptom:
    return Symptom(version, column, "value", f'holds "{value:.80}"', value, row)


def as_presumed(symptom: Symptom) -> Symptom:
    description = f'is presumed to hold "{symptom.value:.80}", which was not seen there'
    return replace(symptom, description=description, presumed=True)


def symptom_of(history: HistoryLoader, version: Version, flagged: DatasetDiscrepancy) -> Symptom:
    column, reason = flagged.column, flagged.reason.rstrip(".")
    description = reason[:1].lower() + reason[1:]
    if flagged.kind in DUPLICATES or (flagged.cause == "duplicated" and column):
        return Symptom(version, column, "duplicates", description, flagged.value, flagged.row)
    if flagged.kind != "drift" and flagged.value is not None:
        symptom = value_symptom(version, column, flagged.value, flagged.row)
        return replace(symptom, contextual=flagged.kind == "dependency")
    if metric := _DRIFT_METRICS.get(flagged.cause):
        change = metric_change(history, history.previous(version), version, column, metric)
        if flagged.cause == "rewritten" and not (change and change.is_significant):
            return Symptom(version, column, "rewritten", description)
        return Symptom(version, column, "metric", str(change or description), change=change)
    kind: SymptomKind = "categories" if flagged.cause in _CATEGORY_DRIFT else "schema"
    return Symptom(version, column, kind, description, flagged.value)


def symptom_of_test(history: HistoryLoader, version: Version, failure: FailedCheck) -> Symptom:
    """What to look for upstream of a failed test, going by what the test asserts."""
    column, description = failure.column, f"fails the test {failure.check}"
    if failure.asserts == "unique":
        return Symptom(version, column, "duplicates", description)
    if failure.asserts in ("not_null", "rows"):
        metric: Metric = "rows" if failure.asserts == "rows" else "nulls"
        change = metric_change(history, history.previous(version), version, column, metric)
        return Symptom(version, column, "metric", description, change=change)
    return Symptom(version, column, "categories", description)


def lost_keys(
    history: HistoryLoader, version: Version, flagged: DatasetDiscrepancy
) -> Symptom | None:
    """For a foreign key violation: the loss of keys in the parent table, if it just lost some."""
    if flagged.kind != "reference":
        return None
    id, _, column = flagged.cause.partition(".")
    return keys_lost_from(history, version, id, column)


def keys_lost_from(
    history: HistoryLoader, version: Version, id: str, column: str
) -> Symptom | None:
    """The loss of keys in the column that `version` refers to, if it just lost some."""
    parent, since = history.newest(id), history.previous(version) or version
    if parent is None or parent.commit <= since.commit:
        return None
    change = metric_change(history, history.previous(parent), parent, column, "distinct")
    if change is None or change.after >= change.before:
        return None
    return Symptom(parent, column, "metric", str(change), change=change)
