"""Whether a metric is unusual, given its earlier values, its trend and the calendar."""

import math
from calendar import SATURDAY
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from statistics import median

# It takes this many versions to know how much a metric varies.
SETTLED = 5
# A metric may be this many of its usual steps from the nearest of its earlier values.
STEPS = 2.0
MAX_STEPS_FACTOR = 30.0  # or an accepted jump would hide the next
# It takes this many earlier days to have a routine, or to know what one weekday is like.
ROUTINE_DAYS = 3
# On the first Saturday, Sunday or turn of a month, only a change by this factor is drift.
NEW_DAY_FACTOR = 8.0

# How unlikely a share must be, as minus the log of its chance. Rows in one delivery are not
# independent, so this is strict unless every one of them is affected.
SURPRISE, SURPRISE_OF_ALL = 12.0, 5.3
PRIOR_ROWS = 5  # a past delivery this small counts for half

Share = tuple[int, int]  # so many rows, out of so many


@dataclass(frozen=True, slots=True)
class Baseline:
    """The earlier values of a metric that is never negative, oldest first.

    They are compared by ratio, after adding `floor`, so that 0 and 1 are not far apart.
    """

    values: Sequence[float]
    floor: float

    @staticmethod
    def on(
        day: date | None, history: Sequence[tuple[date | None, float]], floor: float
    ) -> "Baseline":
        """The baseline for a day: only the days like it, if the metric follows the week."""
        every = Baseline([value for _, value in history], floor)
        if day is None or len({one for one, _ in history}) < len(history):
            return every
        weekly = [value for one, value in history if one and one.weekday() == day.weekday()]
        if len(weekly) < ROUTINE_DAYS or 2 * Baseline(weekly, floor).step > every.largest_step / 2:
            return every
        monthly = [value for one, value in history if one and _same_day_of_month(one, day)]
        return Baseline([*monthly, *weekly], floor) if monthly else Baseline(weekly, floor)

    @property
    def step(self) -> float:
        """The log of the factor by which it usually moves: the upper quartile of its steps."""
        steps = sorted(map(abs, self._steps()))
        return steps[(len(steps) - 1) * 3 // 4] if steps else 0.0

    @property
    def largest_step(self) -> float:
        return max(map(abs, self._steps()), default=0.0)

    def nearest(self, value: float) -> float:
        """The earlier value, or the next on their trend, that is closest to `value`."""
        trend = (self.values[-1] + self.floor) * math.exp(median(self._steps() or [0])) - self.floor
        return min([*self.values, trend], key=lambda one: self._distance(one, value))

    def is_far(self, value: float, factor: float, noise: float = 0.0) -> bool:
        """Whether a change is both material (by `factor`) and unusual. `noise` is a log."""
        usual = min(STEPS * self.step, math.log(MAX_STEPS_FACTOR))
        return self._distance(self.nearest(value), value) > max(math.log(factor), usual, noise)

    def is_near(self, value: float, factor: float) -> bool:
        return self._distance(self.nearest(value), value) <= math.log(factor)

    def describe(self, value: float, unit: str) -> str:
        return versus_past(value, self.values, unit)

    def _distance(self, one: float, other: float) -> float:
        return abs(math.log(max(one, 0) + self.floor) - math.log(other + self.floor))

    def _steps(self) -> list[float]:
        logs = [math.log(value + self.floor) for value in self.values]
        return [after - before for before, after in pairwise(logs)]


def is_new_kind_of_day(day: date | None, earlier: Iterable[date | None]) -> bool:
    """Whether a daily table is having its first Saturday, Sunday, or first or last of a month."""
    days = {one for one in earlier if one}
    if day is None or len(days) < ROUTINE_DAYS:
        return False
    return not _kinds(day) <= {kind for one in days for kind in _kinds(one)}


def _kinds(day: date) -> set[str]:
    kinds = {
        str(day.weekday()): day.weekday() >= SATURDAY,
        "first": day.day == 1,
        "last": _ends_month(day),
    }
    return {kind for kind, holds in kinds.items() if holds}


def _ends_month(day: date) -> bool:
    return day == date.max or (day + timedelta(days=1)).day == 1


def _same_day_of_month(one: date, other: date) -> bool:
    return one.day == other.day or (_ends_month(one) and _ends_month(other))


def has_risen(now: Share, past: Sequence[Share], table: Share, jump: float) -> bool:
    """Whether a share passes that of every past delivery by `jump`, and by more than chance.

    The `table` stands in for deliveries that are too few or too small to tell.
    """
    (count, rows), past = now, [one for one in past if one[1]]
    if not count:
        return False
    hits, seen = sum(k for k, _ in past), sum(n for _, n in past)
    usual = min((hits + table[0] + 0.5) / (seen + table[1] + 1), (hits + 0.5) / (seen + 1))
    if not past:
        usual = (table[0] + 0.5) / (table[1] + 1)
    shares = [usual, *((k + PRIOR_ROWS * usual) / (n + PRIOR_ROWS) for k, n in past)]
    share, highest = count / rows, max(shares)
    if share - highest <= max(jump, min(highest - min(shares), (1 - highest) / 2)):
        return False
    surprise = count * math.log(share / highest)
    if count == rows:
        return surprise > SURPRISE_OF_ALL
    return surprise + (rows - count) * math.log((1 - share) / (1 - highest)) > SURPRISE


def share_versus_past(now: Share, what: str, past: Sequence[Share]) -> str:
    """Such as "Is 40% null, against 0% to 2% before."."""
    shares = [k / n for k, n in past if n] or [0.0]
    if max(shares) >= now[0] / now[1]:  # in a delivery too small to count
        shares = [sum(k for k, _ in past) / max(1, sum(n for _, n in past))]
    before = format_range(min(shares), max(shares), ".0%")
    return f"Is {now[0] / now[1]:.0%} {what}, against {before} before."


def format_range(low: float, high: float, style: str) -> str:
    """A range such as "3 to 5", or one number if both ends are shown alike."""
    return " to ".join(dict.fromkeys([format(low, style), format(high, style)]))


def versus_past(now: float, before: Sequence[float], unit: str = "") -> str:
    """A metric beside its past range, such as "12, against 3 to 5 before"."""
    style = ",.0f" if max(map(abs, before)) >= 1000 else ".4g"
    shown = format(now, ",.0f" if abs(now) >= 1000 else ".4g")
    return f"{shown}{unit}, against {format_range(min(before), max(before), style)} before"
