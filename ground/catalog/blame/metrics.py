"""How far a figure moved between two versions, beyond what it usually does."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import Literal

from ground.catalog.blame.history_loader import HistoryLoader
from ground.model.discrepancy_groups import amounts_of
from ground.model.graph import Version
from ground.model.increments import Delivery
from ground.model.names import spelled_as
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile

Figure = Literal["rows", "total", "mean", "nulls", "distinct"]

NOTABLE = 0.05  # the least move that can be told from rounding and small change
WOBBLES = 3
ADDED_LEAP = 0.4  # the rows of one delivery vary far more than the whole that they are added to
SERIAL_FROM = 50  # rows; in fewer, amounts are often all different too
LEAP = 3.0  # stands for the logarithm of a move to or through zero
_WORDS: dict[Figure, str] = {
    "rows": "the number of rows",
    "total": "the total",
    "mean": "the mean",
    "nulls": "the share of nulls",
    "distinct": "the number of distinct values",
}


@dataclass(frozen=True, slots=True)
class MetricChange:
    """`size` is the logarithm of its ratio to what was to be expected; for nulls, the difference.

    `wobble` is the typical size of the moves before it. In a table that is appended to, `added`
    is the same figure of the added rows alone, if that leapt.
    """

    figure: Figure
    before: float
    after: float
    size: float
    wobble: float = 0
    added: "MetricChange | None" = None

    @property
    def clearest(self) -> "MetricChange":
        return self.added or self

    @property
    def is_notable(self) -> bool:
        return abs(self.clearest.size) >= max(NOTABLE, WOBBLES * self.clearest.wobble)

    def __str__(self) -> str:
        shown, where = self.clearest, " in a delivery" if self.added else ""
        before, after = (_spelled(self.figure, value) for value in (shown.before, shown.after))
        return f"{_WORDS[self.figure]}{where} went from {before} to {after}"


def column_of(analysis: Analysis | None, name: str | None) -> ColumnProfile | None:
    """A column by its name, in any case, since SQL does not keep that."""
    if analysis is None or name is None:
        return None
    columns = {column.name: column for column in analysis.profile.columns}
    spelled = spelled_as(name, columns)
    return None if spelled is None else columns[spelled]


def is_serial(column: ColumnProfile) -> bool:
    """Whether it looks like a row's number, which moves on with every delivery, harmlessly."""
    return column.data_type == "integer" and column.distinct_count == column.total > SERIAL_FROM


def moved(
    evidence: HistoryLoader,
    before: Version | None,
    after: Version,
    column: str | None,
    figure: Figure,
) -> MetricChange | None:
    """None if either version lacks the figure."""
    if before is None:
        return None
    history = evidence.analyses([after, before, *evidence.earlier(before)])
    move = _move(figure, [_value(analysis, column, figure) for analysis in history])
    if move and figure in ("rows", "total", "mean") and evidence.previous(after) == before:
        name = found.name if (found := column_of(evidence.analysis(after), column)) else ""
        added = _move(figure, [_added(one, name, figure) for one in evidence.appends(after)])
        if added and _stands_out(added, move):
            return replace(move, added=added)
    return move


def _stands_out(added: MetricChange, whole: MetricChange) -> bool:
    """A delivery whose figure changes sign is more likely a rewrite of the earlier rows."""
    is_large = abs(added.size) > max(ADDED_LEAP, abs(whole.size))
    return is_large and added.is_notable and added.before * added.after > 0


def _move(figure: Figure, values: list[float | None]) -> MetricChange | None:
    """From a figure's values, newest first."""
    now, last, *_ = *values, None, None
    if now is None or last is None:
        return None
    past = [(old, new) for new, old in pairwise(values[1:]) if old is not None and new is not None]
    if len(past) < 2:
        return MetricChange(figure, last, now, _step(figure, last, now))
    # A table that is appended to always grows. One that only wobbles has no habit to allow for.
    gains = [new - old for old, new in past]
    habit = median(gains) if min(gains) > 0 or max(gains) < 0 else 0
    wobble = median(abs(_step(figure, old + habit, new)) for old, new in past)
    return MetricChange(figure, last, now, _step(figure, last + habit, now), wobble)


def _value(analysis: Analysis | None, name: str | None, figure: Figure) -> float | None:
    if analysis is None:
        return None
    if figure == "rows":
        return analysis.profile.rows
    if (column := column_of(analysis, name)) is None:
        return None
    if figure == "nulls":
        return column.null_count / max(1, column.total)
    if figure == "distinct":
        return column.distinct_count
    if (amounts := amounts_of(column, analysis.findings)) is None:
        return None
    return amounts.mean * amounts.count if figure == "total" else amounts.mean


def _added(delivery: Delivery, name: str, figure: Figure) -> float | None:
    if figure == "rows":
        return delivery.rows
    if (column := delivery.columns.get(name)) is None or column.mean is None:
        return None
    return column.mean * (column.present if figure == "total" else 1)


def _step(figure: Figure, before: float, after: float) -> float:
    if figure == "nulls" or before == after:
        return after - before
    if before * after <= 0:
        return math.copysign(LEAP, abs(after) - abs(before))
    return math.log(after / before)


def _spelled(figure: Figure, value: float) -> str:
    if figure == "nulls":
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
