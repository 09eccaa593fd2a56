"""What is unusual in a new version of an input, and how many of its rows that touches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import Figure, MetricChange, column_of, is_serial, moved
from ground.catalog.blame.symptoms import DUPLICATES, Nature, Symptom, holds
from ground.catalog.blame.value_presence import sight
from ground.model.discrepancy import DiscrepancyGroup
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Version
from ground.model.profile import ColumnProfile

SURGE = 3  # times more discrepancies of a kind than the version before had
RESCALED = 0.3  # the least move of a mean that a filter on the column would feel


@dataclass(frozen=True, slots=True)
class Anomaly:
    """`share` is of the input's rows. An `echo` may be no more than another table's doing."""

    symptom: Symptom
    share: float
    echo: bool = False


class InputChange:
    """A version of an input that has been read, beside the one that it is compared with."""

    def __init__(self, evidence: HistoryLoader, before: Version | None, after: Version) -> None:
        self._evidence, self._before, self._after = evidence, before, after
        self.old, self.new = evidence.analysis(before), evidence.analysis(after)

    def moved(self, column: str | None, figure: Figure) -> MetricChange | None:
        return moved(self._evidence, self._before, self._after, column, figure)

    def symptom(self, column: str | None, nature: Nature, told: str, **more: Any) -> Symptom:
        return Symptom(self._after, column, nature, told, before=self._before, **more)

    def shift(self, column: str | None, move: MetricChange, row: int | None = None) -> Symptom:
        return self.symptom(column, "figure", str(move), move=move, row=row)

    def repeats(self, column: str | None) -> Symptom | None:
        """New duplicates of a key, or of whole rows."""
        fresh = (symptom for group, symptom in self._fresh(column) if group.kind in DUPLICATES)
        return next(fresh, None)

    def bad_values(self, column: ColumnProfile) -> Iterator[Anomaly]:
        for group, symptom in self._fresh(column.name):
            if group.kind not in DUPLICATES:
                yield Anomaly(symptom, group.count / column.total, echo=group.kind == "reference")

    def reshaping(self, column: ColumnProfile) -> Iterator[Anomaly]:
        """Another type or spelling for the whole column, as against a few stray values in it."""
        old, groups = column_of(self.old, column.name), self.new.findings.groups if self.new else ()
        if old is None:
            told = "is new" if self.old else None
        elif any(group_key(group) == (column.name, "drift", "structure") for group in groups):
            told = "is spelled another way"
        elif old.data_type != column.data_type and not any(self.bad_values(column)):
            numeric = {old.data_type, column.data_type} == {"integer", "float"}
            told = None if numeric else f"went from {old.data_type} to {column.data_type}"
        else:
            told = None
        if told:
            yield Anomaly(self.symptom(column.name, "schema", told), 1)

    def recategorising(self, column: ColumnProfile) -> Iterator[Anomaly]:
        """New categories, or other shares of the old ones than chance would give."""
        earlier = self._evidence.previous(self._before) if self._before else None
        first, old, new = (
            analysis.findings.categories.get(column.name) if analysis else None
            for analysis in (self._evidence.analysis(earlier), self.old, self.new)
        )
        if not old or not new or (first and old.keys() - first.keys()):
            return  # or it gains some with every delivery, as a date does
        was, now = sum(old.values()), sum(new.values())
        if gained := sorted(new.keys() - old.keys()):
            told = "gained " + ", ".join(f'"{value:.40}"' for value in gained[:5])
            yield Anomaly(
                self.symptom(column.name, "categories", told),
                sum(map(new.__getitem__, gained)) / now,
            )
        apart = sum(abs(old.get(v, 0) / was - new.get(v, 0) / now) for v in {*old, *new}) / 2
        if apart > math.sqrt(len(old) / min(was, now)):
            told = f"has other shares of its values, in {apart:.0%} of its rows"
            yield Anomaly(self.symptom(column.name, "categories", told), apart)

    def coming_or_going(self, column: ColumnProfile, value: str) -> Iterator[Anomaly]:
        """One value that the column has gained or lost."""
        was, now = (sight(one, column.name, value) for one in (self.old, self.new))
        if self.old and now.state == "seen" != was.state:
            found = {"value": value, "row": now.row}
            yield Anomaly(self.symptom(column.name, "value", holds(value), **found), 1)
        elif was.state == "seen" != now.state:
            told = f'no longer holds "{value:.80}"'
            yield Anomaly(self.symptom(column.name, "categories", told, value=value), 1)
        elif was.state == now.state == "possible" and is_unique(column):
            yield from self.bad_values(column)  # one of which may have taken its place

    def shifts(self, column: ColumnProfile) -> Iterator[Anomaly]:
        """More nulls, another scale, or in a key, fewer values."""
        old = column_of(self.old, column.name)
        nulls, mean, distinct = (self.moved(column.name, f) for f in ("nulls", "mean", "distinct"))
        if nulls and nulls.size > 0 and nulls.is_notable:
            yield Anomaly(self.shift(column.name, nulls), nulls.size)
        if old and is_unique(old):
            if distinct and distinct.after < distinct.before and distinct.size < -distinct.wobble:
                yield Anomaly(
                    self.shift(column.name, distinct), 1 - distinct.after / distinct.before
                )
        elif mean and mean.is_notable and abs(mean.size) > RESCALED and not is_serial(column):
            yield Anomaly(self.shift(column.name, mean), 1)

    def _fresh(self, column: str | None) -> Iterator[tuple[DiscrepancyGroup, Symptom]]:
        """Each group of bad cells or rows that is new or much larger, with its first example."""
        if self.new is None:
            return
        had = {group_key(g): g.count for g in self.old.findings.groups} if self.old else {}
        firsts = {group_key(one): one for one in reversed(self.new.findings.examples) if one.row}
        for group in self.new.findings.groups:
            first = firsts.get(group_key(group))
            if (
                first
                and group.column == column
                and group.count > SURGE * had.get(group_key(group), 0)
            ):
                if group.kind in DUPLICATES or first.value is None:
                    yield group, self.symptom(column, "duplicates", "has repeats", row=first.row)
                else:
                    found = {"value": first.value, "row": first.row}
                    yield group, self.symptom(column, "value", holds(first.value), **found)


def is_unique(column: ColumnProfile) -> bool:
    return column.distinct_count == column.total - column.null_count
