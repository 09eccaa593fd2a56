"""One version of a table, as the checks for drift see it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise

from ground.model.deliveries import all_values
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.row_changes import NewRows, NewValues, OpenDrift, RowChange

DriftKey = tuple[str | None, str]  # a column and a cause


@dataclass(frozen=True, slots=True)
class Drift:
    """What a check found. `size` is as in OpenDrift."""

    column: str | None
    cause: str
    reason: str
    confidence: float
    value: str | None = None
    size: float = 0

    @property
    def key(self) -> DriftKey:
        return self.column, self.cause


@dataclass(frozen=True, slots=True)
class ColumnSample:
    """One column in `rows` rows, which stand for `total`, and the `day` that they are about."""

    values: NewValues
    rows: int
    total: int
    day: date | None

    @property
    def present(self) -> int:
        return self.rows - self.values.nulls


@dataclass
class Observed:
    """A version's analysis, the day it `arrived`, and its drift that nobody has accepted."""

    analysis: Analysis
    arrived: date | None = None
    open_drift: dict[DriftKey, OpenDrift] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return self.analysis.profile.rows

    @property
    def change(self) -> RowChange | None:
        """None unless its rows were compared with the previous version's."""
        change = self.analysis.change
        return change if change and change.compared else None

    @cached_property
    def columns(self) -> dict[str, ColumnProfile]:
        return {column.name: column for column in self.analysis.profile.columns}

    @cached_property
    def keeps_rows(self) -> bool:
        """Whether most of the previous version's rows are known to be there still, unchanged."""
        if (change := self.change) is None:
            return False
        return 2 * (change.removed + change.changed) <= self.total - change.added + change.removed

    @cached_property
    def day(self) -> date | None:
        """The day that its new rows are about, if a column of dates names just one or two."""
        new = self.analysis.delivery or self.analysis.edited
        if new:
            spans = [values.days for values in new.columns.values()]
        else:
            spans = [self.whole(name).days for name in self.columns]
        return next((s[0] for s in spans if s and s[1] - s[0] <= timedelta(days=1)), None)

    def whole(self, name: str) -> NewValues:
        return all_values(self.columns[name], self.analysis.findings)

    def sample(self, name: str, rows: NewRows | None) -> ColumnSample:
        """A column in some of its new `rows`, or with None, in the whole table."""
        if rows is None:
            return ColumnSample(self.whole(name), self.columns[name].total, self.total, self.day)
        # A partition may lack the column.
        values = rows.columns.get(name) or NewValues(nulls=rows.rows_seen)
        return ColumnSample(values, rows.rows_seen, rows.rows, self.day)

    def repeats(self, name: str) -> int:
        """The cells of a column that repeat an earlier one, if any value was seen twice.

        The distinct count alone proves nothing, since it is an estimate in a very large table.
        """
        column, profile = self.columns[name], self.analysis.profile
        if profile.rows_seen < profile.rows or all(one.count < 2 for one in column.frequent):
            return 0
        return max(1, column.total - column.null_count - column.distinct_count)

    def has_drift(self, column: str | None) -> bool:
        return any(name == column for name, _ in self.open_drift)

    def brought_drift(self, column: str | None) -> bool:
        return any(one.column == column and one.recurred for one in self.open_drift.values())

    def flagged_cells(self, column: str | None) -> int:
        groups = self.analysis.findings.groups
        return sum(one.count for one in groups if one.column == column and one.kind != "drift")


def ordinary_steps(past: Sequence[Observed]) -> list[tuple[Observed, Observed]]:
    """Each version with the one before it, unless it broke the table's rows or repaired a drift."""

    def is_ordinary(before: Observed, after: Observed) -> bool:
        recurred = (one for one in after.open_drift.values() if one.recurred)
        is_broken = any(one.column is None or one.cause == "rewritten" for one in recurred)
        return not is_broken and before.open_drift.keys() <= after.open_drift.keys()

    return [pair for pair in pairwise(past) if is_ordinary(*pair)]
