"""How much a metric, such as a row count, changed between two versions, beyond its usual trend."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import Literal

from ground.catalog.blame.history_loader import HistoryLoader
from ground.model.discrepancy_groups import amounts_of
from ground.model.graph import Version
from ground.model.names import match_column_name
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.row_changes import NewRows

Metric = Literal["rows", "total", "mean", "nulls", "distinct"]

MIN_CHANGE = 0.05  # anything smaller could be rounding, or everyday variation
NOISE_FACTOR = 3  # a significant change is at least this many times the usual one
MIN_DELIVERY_CHANGE = 0.4  # appended rows vary far more than the whole table does
MIN_SERIAL_ROWS = 50  # in fewer rows, amounts are often all different too
SIGN_CHANGE = 3.0  # the size given to a change to or through zero, which has no log ratio
_WORDS: dict[Metric, str] = {
    "rows": "the number of rows",
    "total": "the total",
    "mean": "the mean",
    "nulls": "the share of nulls",
    "distinct": "the number of distinct values",
}


@dataclass(frozen=True, slots=True)
class MetricChange:
    """`size` is the log of `after` over the expected value; for nulls, their difference.

    `noise` is the median size of earlier changes. In an append-only table, `in_delivery` compares
    the rows that this version appended with those that the last did, if they differ sharply.
    """

    metric: Metric
    before: float
    after: float
    size: float
    noise: float = 0
    in_delivery: "MetricChange | None" = None

    @property
    def clearest(self) -> "MetricChange":
        return self.in_delivery or self

    @property
    def is_significant(self) -> bool:
        return abs(self.clearest.size) >= max(MIN_CHANGE, NOISE_FACTOR * self.clearest.noise)

    def __str__(self) -> str:
        shown, where = self.clearest, " in a delivery" if self.in_delivery else ""
        before, after = (_format(self.metric, value) for value in (shown.before, shown.after))
        return f"{_WORDS[self.metric]}{where} went from {before} to {after}"


def column_profile(analysis: Analysis | None, name: str | None) -> ColumnProfile | None:
    """A column by its name, in any letter case, since SQL does not preserve case."""
    if analysis is None or name is None:
        return None
    columns = {column.name: column for column in analysis.profile.columns}
    actual = match_column_name(name, columns)
    return None if actual is None else columns[actual]


def is_serial(column: ColumnProfile) -> bool:
    """Whether it looks like an auto-increment id, whose mean rises harmlessly with every load."""
    return column.data_type == "integer" and column.distinct_count == column.total > MIN_SERIAL_ROWS


def metric_change(
    history: HistoryLoader, old: Version | None, new: Version, column: str | None, metric: Metric
) -> MetricChange | None:
    """None if either version lacks the metric."""
    if old is None:
        return None
    analyses = history.analyses([new, old, *history.baseline(old)])
    change = _last_change(metric, [_table_value(one, column, metric) for one in analyses])
    if change and metric in ("rows", "total", "mean") and history.previous(new) == old:
        name = found.name if (found := column_profile(history.analysis(new), column)) else ""
        values = [_delivery_value(one, name, metric) for one in history.appends(new)]
        if (in_delivery := _last_change(metric, values)) and _stands_out(in_delivery, change):
            return replace(change, in_delivery=in_delivery)
    return change


def _stands_out(delivery: MetricChange, table: MetricChange) -> bool:
    """A change of sign does not count: it more likely means that earlier rows were rewritten."""
    is_large = abs(delivery.size) > max(MIN_DELIVERY_CHANGE, abs(table.size))
    return is_large and delivery.is_significant and delivery.before * delivery.after > 0


def _last_change(metric: Metric, values: list[float | None]) -> MetricChange | None:
    """`values` are newest first."""
    now, last, *_ = *values, None, None
    if now is None or last is None:
        return None
    past = [(old, new) for new, old in pairwise(values[1:]) if old is not None and new is not None]
    if len(past) < 2:
        return MetricChange(metric, last, now, _size(metric, last, now))
    # Allow for a trend only if the metric always moves one way, as in an append-only table.
    gains = [new - old for old, new in past]
    trend = median(gains) if min(gains) > 0 or max(gains) < 0 else 0
    noise = median(abs(_size(metric, old + trend, new)) for old, new in past)
    return MetricChange(metric, last, now, _size(metric, last + trend, now), noise)


def _table_value(analysis: Analysis | None, name: str | None, metric: Metric) -> float | None:
    if analysis is None:
        return None
    if metric == "rows":
        return analysis.profile.rows
    if (column := column_profile(analysis, name)) is None:
        return None
    if metric == "nulls":
        return column.null_count / max(1, column.total)
    if metric == "distinct":
        return column.distinct_count
    if (amounts := amounts_of(column, analysis.findings)) is None:
        return None
    return amounts.mean * amounts.count if metric == "total" else amounts.mean


def _delivery_value(delivery: NewRows, name: str, metric: Metric) -> float | None:
    if metric == "rows":
        return delivery.rows
    if (column := delivery.columns.get(name)) is None or column.amounts is None:
        return None
    numbers = column.amounts.count * delivery.rows / delivery.rows_seen
    return column.amounts.mean * (numbers if metric == "total" else 1)


def _size(metric: Metric, before: float, after: float) -> float:
    if metric == "nulls" or before == after:
        return after - before
    if before * after <= 0:
        return math.copysign(SIGN_CHANGE, abs(after) - abs(before))
    return math.log(after / before)


def _format(metric: Metric, value: float) -> str:
    if metric == "nulls":
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
