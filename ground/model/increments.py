"""Deliveries. A delivery is the rows that a version brought: all of them, or those appended."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

from ground.model.discrepancy import AuditSummary, Discrepancy
from ground.model.discrepancy_groups import amounts_of
from ground.model.moments import Moments
from ground.model.profile import ColumnProfile, Profile

# Values may be this many times further apart at a quartile than between it and the median.
CURVATURE = 2
SLACK_RANKS = 10  # extra ranks allowed, since a few neighbours may be far apart by chance
ROUNDING = 1e-6
SMOOTH_VALUES = 100  # with fewer distinct values, quantiles move in steps


class Analysed(Protocol):
    """The stored analysis of one version."""

    @property
    def profile(self) -> Profile: ...

    @property
    def findings(self) -> AuditSummary: ...


@dataclass(frozen=True, slots=True)
class Metrics:
    """The metrics of one column in a delivery. `whole` is its profile in the whole version."""

    whole: ColumnProfile
    rows: int
    nulls: int
    zeros: int
    amounts: Moments | None
    categories: dict[str, int] | None
    is_revised: bool = False
    """Whether earlier numbers were changed too, so that the added rows' `amounts` are unknown."""

    @property
    def present(self) -> int:
        return self.rows - self.nulls

    @property
    def mean(self) -> float | None:
        return self.amounts.mean if self.amounts else None


@dataclass(frozen=True, slots=True)
class Delivery:
    rows: int
    total: int
    """The rows of the whole version."""
    appended: bool
    columns: dict[str, Metrics]
    findings: AuditSummary

    def has_alarm(self, column: str | None, cause: str) -> bool:
        return any(
            (group.kind, group.column, group.cause) == ("drift", column, cause)
            for group in self.findings.groups
        )


def deliveries(versions: Sequence[Analysed]) -> list[Delivery]:
    """The delivery of each version, oldest first."""
    tables = whole_tables(versions)
    return tables[:1] + [
        _increment(before, after) if _appends(before, after) else after
        for before, after in pairwise(tables)
    ]


def whole_tables(versions: Sequence[Analysed]) -> list[Delivery]:
    """Each version as a delivery of all its rows, even if it only appended some."""
    return [_whole(version) for version in versions]


def baseline_of(past: Sequence[Delivery], column: str | None, cause: str) -> list[Delivery]:
    """The past deliveries that form the baseline. One that raised this alarm alone is left out.

    The latest always counts, so a lasting change is reported once. Alarms that recur count too.
    """
    held = [one for one in past if column is None or column in one.columns]
    quiet = [one for one in held[:-1] if not one.has_alarm(column, cause)]
    return [*quiet, *held[-1:]] if len(held) - len(quiet) <= 2 else held


def alarm(
    column: str | None, cause: str, reason: str, confidence: float, value: str | None = None
) -> Discrepancy:
    return Discrepancy(
        row=None,
        column=column,
        value=value,
        kind="drift",
        cause=cause,
        reason=reason,
        confidence=confidence,
    )


def format_range(low: float, high: float, style: str) -> str:
    """A range such as "3 to 5", or one number if both ends are shown alike."""
    return " to ".join(dict.fromkeys([format(low, style), format(high, style)]))


def versus_past(now: float, before: Sequence[float]) -> str:
    """A metric beside its past range, such as "12, against 3 to 5 before"."""
    style = ",.0f" if min(map(abs, before)) >= 1000 else ".4g"
    shown = format(now, ",.0f" if abs(now) >= 1000 else ".4g")
    return f"{shown}, against {format_range(min(before), max(before), style)} before"


def _whole(version: Analysed) -> Delivery:
    profile, findings = version.profile, version.findings
    columns = {
        one.name: Metrics(
            whole=one,
            rows=one.total,
            nulls=one.null_count,
            zeros=findings.traces[one.name].zeros if one.name in findings.traces else 0,
            amounts=amounts_of(one, findings),
            categories=findings.categories.get(one.name),
        )
        for one in profile.columns
    }
    return Delivery(profile.rows, profile.rows, False, columns, findings)


def _appends(before: Delivery, after: Delivery) -> bool:
    """Whether every exact statistic is consistent with all the old rows still being there."""
    pairs = [(old, after.columns.get(name)) for name, old in before.columns.items()]
    return 0 < before.total < after.total and all(
        new and (old.rows, new.rows) == (before.total, after.total) and _contains(new, old)
        for old, new in pairs
    )


def _contains(new: Metrics, old: Metrics) -> bool:
    if new.nulls < old.nulls or new.present < old.present:
        return False
    if new.whole.data_type != old.whole.data_type:
        return True
    if new.zeros < old.zeros or _lost_rows(new.whole, old.whole):
        return False
    if new.categories and any(
        new.categories.get(v, 0) < n for v, n in (old.categories or {}).items()
    ):
        return False
    ends = (new.whole.min, old.whole.min, old.whole.max, new.whole.max)
    numbers = [end for end in ends if isinstance(end, int | float)]
    texts = [end for end in ends if isinstance(end, str)]
    in_order = numbers == sorted(numbers) and texts == sorted(texts)
    return in_order and new.whole.distinct_count >= old.whole.distinct_count


def _lost_rows(new: ColumnProfile, old: ColumnProfile) -> bool:
    """Whether a frequent value has fewer rows than it had, or has given way to a rarer one."""
    counts = {one.value: one.count for one in reversed(new.frequent)}
    unlisted = new.frequent[-1].count if len(new.frequent) >= len(old.frequent) > 0 else math.inf
    return any(counts.get(one.value, unlisted) < one.count for one in old.frequent)


def _increment(before: Delivery, after: Delivery) -> Delivery:
    columns = {name: _added(old, after.columns[name]) for name, old in before.columns.items()}
    return replace(after, rows=after.total - before.total, appended=True, columns=columns)


def _added(old: Metrics, new: Metrics) -> Metrics:
    """The metrics of the added rows, found by subtracting the old sums from the new."""
    categories = None
    if old.categories is not None and new.categories is not None:
        categories = dict(Counter(new.categories) - Counter(old.categories))
    amounts = new.amounts.minus(old.amounts) if old.amounts and new.amounts else None
    if amounts and amounts.count == new.zeros - old.zeros:  # subtraction leaves a rounding error
        amounts = Moments(amounts.count, 0.0, 0.0)
    is_revised = _has_shifted(new, old) or _is_impossible(amounts, new, old)
    return Metrics(
        whole=new.whole,
        rows=new.rows - old.rows,
        nulls=new.nulls - old.nulls,
        zeros=new.zeros - old.zeros,
        amounts=None if is_revised else amounts,
        categories=categories,
        is_revised=is_revised,
    )


def _is_impossible(added: Moments | None, new: Metrics, old: Metrics) -> bool:
    """Whether the added rows would need a variance below zero, or a mean beyond the extremes."""
    low, high = new.whole.min, new.whole.max
    if not (added and new.amounts and old.amounts):
        return False
    if old.amounts.plus(added).squares > new.amounts.squares * (1 + ROUNDING) > 0:
        return True
    if not isinstance(low, int | float) or not isinstance(high, int | float):
        return False
    return max(low - added.mean, added.mean - high) > ROUNDING * max(abs(low), abs(high))


def _has_shifted(new: Metrics, old: Metrics) -> bool:
    """Whether the bulk of the values moved further than any added rows could push it."""
    before, after = old.whole.quantiles, new.whole.quantiles
    if not before or not after or old.whole.distinct_count < SMOOTH_VALUES:
        return False
    added = (new.present - old.present + SLACK_RANKS) / old.present
    rose = (
        after["p25"] > _quantile(before, 0.25 + CURVATURE * added / 4),
        after["p50"] > _quantile(before, 0.5 + added / 2),
    )
    fell = (
        after["p75"] < _quantile(before, 0.75 - CURVATURE * added / 4),
        after["p50"] < _quantile(before, 0.5 - added / 2),
    )
    return all(rose) or all(fell)


def _quantile(known: dict[str, float], share: float) -> float:
    """Interpolated between the `known` quantiles, and infinite beyond them."""
    points = sorted((int(name[1:]) / 100, value) for name, value in known.items())
    above = bisect_right(points, (share, math.inf))
    if not 0 < above < len(points):
        return math.inf if above else -math.inf
    (left, low), (right, high) = points[above - 1 : above + 1]
    return low + (high - low) * (share - left) / (right - left)
