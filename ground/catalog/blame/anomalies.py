"""What is unusual in a new version of an input, and what share of its rows that affects."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import (
    Metric,
    MetricChange,
    column_profile,
    is_serial,
    metric_change,
)
from ground.catalog.blame.symptoms import (
    DUPLICATES,
    Symptom,
    SymptomKind,
    as_presumed,
    value_symptom,
)
from ground.catalog.blame.value_presence import find_value
from ground.model.discrepancy import DiscrepancyGroup
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Version
from ground.model.profile import ColumnProfile

GROWTH_FACTOR = 3  # a group of discrepancies that grew more than this counts as new
MIN_SCALE_CHANGE = 0.3  # the smallest change of a mean that would affect a filter on the column


@dataclass(frozen=True, slots=True)
class Anomaly:
    """`share` is of the input's rows. A `secondary` one may be the effect of another table."""

    symptom: Symptom
    share: float
    secondary: bool = False


class InputChange:
    """Compares the version of an input that a run read with an earlier one."""

    def __init__(self, history: HistoryLoader, before: Version | None, after: Version) -> None:
        self._history, self._before, self._after = history, before, after
        self.old, self.new = history.analysis(before), history.analysis(after)

    def metric_change(self, column: str | None, metric: Metric) -> MetricChange | None:
        return metric_change(self._history, self._before, self._after, column, metric)

    def symptom(self, column: str | None, kind: SymptomKind, text: str, **more: Any) -> Symptom:
        return Symptom(self._after, column, kind, text, before=self._before, **more)

    def metric_symptom(self, column: str | None, change: MetricChange) -> Symptom:
        return self.symptom(column, "metric", str(change), change=change)

    def duplicates(self, column: str | None) -> Symptom | None:
        """New duplicates of a key, or of whole rows."""
        found = (symptom for group, symptom in self._new_groups(column) if group.kind in DUPLICATES)
        return next(found, None)

    def rewritten(self, column: str) -> Anomaly | None:
        """The old rows in which a column changed. With no key, those count as removed."""
        from ground.quality.drift.rewrites import format_cells

        change = self.new.change if self.new else None
        if not (self.old and change and change.compared):
            return None
        if self._before != self._history.previous(self._after):
            return None
        cells = change.columns.get(column, 0) if change.columns else change.changed
        if not (cells := cells if change.key else change.removed):
            return None
        known = "changed" if change.columns else "may have changed"
        text = f"{known} in {format_cells(change, cells)} of {self.old.profile.rows:,} old rows"
        return Anomaly(
            self.symptom(column, "rewritten", text), cells / max(1, self.old.profile.rows)
        )

    def replaced_keys(self, column: ColumnProfile) -> Iterator[Anomaly]:
        """Keys that gave way to others, as when one is renamed, so that their count hides it."""
        change = self.new.change if self.new else None
        is_next = self._before == self._history.previous(self._after)
        if not (self.old and change and change.key == (column.name,) and is_next):
            return
        if change.added >= change.removed > 0:
            text = f"lost {change.removed:,} of its {self.old.profile.rows:,} values"
            share = change.removed / self.old.profile.rows
            yield Anomaly(self.symptom(column.name, "categories", text), share)

    def lost_uniqueness(self, column: ColumnProfile) -> Symptom | None:
        old, duplicates = column_profile(self.old, column.name), self.duplicates(column.name)
        if is_unique(column) or not (duplicates or (old and is_unique(old))):
            return None
        counts = f"{column.distinct_count:,} distinct values in {column.total:,} rows"
        text, row = f"is no longer unique, with {counts}", duplicates and duplicates.row
        return self.symptom(column.name, "duplicates", text, row=row)

    def bad_values(self, column: ColumnProfile) -> Iterator[Anomaly]:
        for group, symptom in self._new_groups(column.name):
            if group.kind not in DUPLICATES:
                yield Anomaly(symptom, group.count / column.total, group.kind == "reference")

    def schema_changes(self, column: ColumnProfile) -> Iterator[Anomaly]:
        """A new type or format for the whole column, as opposed to a few bad values in it."""
        old = column_profile(self.old, column.name)
        groups = self.new.findings.groups if self.new else ()
        if old is None:
            text = "is new" if self.old else None
        elif any(group_key(group) == (column.name, "drift", "structure") for group in groups):
            text = "has changed format"
        elif old.data_type != column.data_type and not any(self.bad_values(column)):
            numeric = {old.data_type, column.data_type} == {"integer", "float"}
            text = None if numeric else f"went from {old.data_type} to {column.data_type}"
        else:
            text = None
        if text:
            yield Anomaly(self.symptom(column.name, "schema", text), 1)

    def category_changes(self, column: ColumnProfile) -> Iterator[Anomaly]:
        """New categories, or a distribution that changed by more than chance would explain."""
        earlier = self._history.previous(self._before) if self._before else None
        first, old, new = (
            analysis.findings.categories.get(column.name) if analysis else None
            for analysis in (self._history.analysis(earlier), self.old, self.new)
        )
        if not old or not new or (first and old.keys() - first.keys()):
            return  # it has no categories, or it gains some in every version, as a date does
        was, now = sum(old.values()), sum(new.values())
        if gained := sorted(new.keys() - old.keys()):
            text = "gained " + ", ".join(f'"{value:.40}"' for value in gained[:5])
            share = sum(new[value] for value in gained) / now
            yield Anomaly(self.symptom(column.name, "categories", text), share)
        distance = sum(abs(old.get(v, 0) / was - new.get(v, 0) / now) for v in {*old, *new}) / 2
        if distance > math.sqrt(len(old) / min(was, now)):
            text = f"has a different mix of values, which affects {distance:.0%} of its rows"
            yield Anomaly(self.symptom(column.name, "categories", text), distance)

    def gained_or_lost(self, column: ColumnProfile, value: str) -> Iterator[Anomaly]:
        was, now = (find_value(one, column.name, value) for one in (self.old, self.new))
        if self.old and now.state == "seen" != was.state:
            held = self._value_symptom(column.name, value, now.row)
            yield Anomaly(as_presumed(held) if now.by_shape else held, 1)
        elif was.state == "seen" != now.state:
            text = f'no longer holds "{value:.80}"'
            yield Anomaly(self.symptom(column.name, "categories", text, value=value), 1)
        elif was.state == now.state == "possible" and is_unique(column):
            yield from self.bad_values(column)  # one of these may have replaced the value

    def metric_shifts(self, column: ColumnProfile) -> Iterator[Anomaly]:
        """More nulls, a change of scale, or a key with fewer values."""
        name, old = column.name, column_profile(self.old, column.name)
        nulls, mean, keys = (self.metric_change(name, m) for m in ("nulls", "mean", "distinct"))
        if nulls and nulls.size > 0 and nulls.is_significant:
            yield Anomaly(self.metric_symptom(name, nulls), nulls.size)
        if old and is_unique(old):
            if keys and keys.after < keys.before and keys.size < -keys.noise:
                yield Anomaly(self.metric_symptom(name, keys), 1 - keys.after / keys.before)
        elif (
            mean
            and mean.is_significant
            and abs(mean.size) > MIN_SCALE_CHANGE
            and not is_serial(column)
        ):
            yield Anomaly(self.metric_symptom(name, mean), 1)

    def _value_symptom(self, column: str | None, value: str, row: int | None) -> Symptom:
        return replace(value_symptom(self._after, column, value, row), before=self._before)

    def _new_groups(self, column: str | None) -> Iterator[tuple[DiscrepancyGroup, Symptom]]:
        """Each group of discrepancies that is new or much larger, with its first example."""
        if self.new is None:
            return
        had = {group_key(g): g.count for g in self.old.findings.groups} if self.old else {}
        firsts = {group_key(one): one for one in reversed(self.new.findings.examples) if one.row}
        for group in self.new.findings.groups:
            first, old_count = firsts.get(group_key(group)), had.get(group_key(group), 0)
            if first and group.column == column and group.count > GROWTH_FACTOR * old_count:
                if group.kind in DUPLICATES or first.value is None:
                    yield group, self.symptom(column, "duplicates", "has duplicates", row=first.row)
                else:
                    yield group, self._value_symptom(column, first.value, first.row)


def is_unique(column: ColumnProfile) -> bool:
    return column.distinct_count == column.total - column.null_count
