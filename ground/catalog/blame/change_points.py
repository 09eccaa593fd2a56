"""The recent versions of a dataset in which one of its metrics changed significantly."""

from collections.abc import Iterator
from itertools import pairwise

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import (
    MIN_CHANGE,
    Metric,
    MetricChange,
    column_profile,
    is_serial,
    metric_change,
)
from ground.catalog.blame.symptoms import Symptom
from ground.model.column_names import is_identifier
from ground.model.graph import Version

MAX_CHANGE_POINTS = 3  # each one costs a trace
NEW_TABLE_VERSIONS = 2  # so few earlier versions show no trend

Shift = tuple[Symptom, MetricChange]  # with its clearest change


def shifts(history: HistoryLoader, versions: list[Version], column: str | None) -> Iterator[Shift]:
    """The largest significant change in each version. `versions` are newest first."""
    for later, version in pairwise([None, *versions]):
        if version and (symptom := _largest_change(history, version, column)) and symptom.change:
            # A new table has no baseline yet, so only later versions show that it was just growing.
            is_new = len(history.baseline(version)) <= NEW_TABLE_VERSIONS
            growing = is_new and later is not None and len(history.appends(later)) > 1
            if not growing or symptom.change.in_delivery or symptom.change.metric == "nulls":
                yield symptom, symptom.change.clearest


def change_points(
    history: HistoryLoader, versions: list[Version], column: str | None
) -> list[tuple[Symptom, bool]]:
    """The largest shifts, and whether each still holds: those that do first, then the newest.

    An error and its fix both shift a metric. The later of two opposite shifts is left out.
    """
    found = list(shifts(history, versions, column))
    largest = max((abs(change.size) for _, change in found), default=0)
    lasting: list[Shift] = []
    fixed: list[Shift] = []
    for shift in reversed(found):
        if abs(shift[1].size) < largest / 2:
            continue
        if undone := next((one for one in lasting if _undoes(shift, one)), None):
            lasting.remove(undone)
            fixed.insert(0, undone)
        else:
            lasting.insert(0, shift)
    return [(shift[0], shift in lasting) for shift in (*lasting, *fixed)][:MAX_CHANGE_POINTS]


def _undoes(later: Shift, earlier: Shift) -> bool:
    return later[0].column == earlier[0].column and later[1].size * earlier[1].size < 0


def _largest_change(history: HistoryLoader, after: Version, column: str | None) -> Symptom | None:
    """The metric of `column`, or of any column, that changed most, if that is significant."""
    before, analysis = history.previous(after), history.analysis(after)
    if analysis is None:
        return None
    columns = analysis.profile.columns if column is None else [column_profile(analysis, column)]
    names = [one.name for one in columns if one and (column or not is_serial(one))]
    metrics: list[tuple[str | None, Metric]] = [(None, "rows")]
    metrics += [(name, "total") for name in names if not is_identifier(name)]
    metrics += [(name, "nulls") for name in names]
    changes = ((metric_change(history, before, after, name, m), name) for name, m in metrics)
    if not (found := [(one, name) for one, name in changes if one and one.is_significant]):
        return None
    # Totals follow the row count, so a column must change by clearly more than that to be named.
    change, name = max(found, key=lambda c: abs(c[0].clearest.size) + MIN_CHANGE * (c[1] is None))
    return Symptom(after, name, "metric", str(change), change=change, before=before)
