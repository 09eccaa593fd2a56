"""Drift in how many rows there are: some vanish, arrive twice, or are too few or too many."""

import math
from collections.abc import Sequence
from datetime import date
from statistics import median

from ground.model.deliveries import days_of
from ground.quality.drift.baseline import (
    NEW_DAY_FACTOR,
    ROUTINE_DAYS,
    SETTLED,
    Baseline,
    is_new_kind_of_day,
)
from ground.quality.drift.versions import Drift, Observed

Steps = Sequence[tuple[Observed, Observed]]

MIN_ROWS = 20
WEEK = 7
# A table that keeps its rows must lose this share of them, and twice the most that it has lost.
LOST, EARLY_LOST = 0.04, 0.1
SETTLED_LOST = 0.01  # once a week of versions shows how many it usually loses
# A count must change by these factors: with a week of history, with less, and with hardly any.
COUNT_FACTOR, GAIN_FACTOR, EARLY_FACTOR = 1.12, 1.6, 2.2
# A table that grows by fits and starts must grow by this share of its size.
SURGE = 0.5
# This share of the added rows must be copies, and five times the share that the table had.
COPIES, MORE_COPIES = 0.3, 5


def duplicated(last: Observed, now: Observed) -> Drift | None:
    change = now.change
    if not change or not change.duplicated:
        return None
    usual = (change.duplicates - change.duplicated) / max(1, last.total)
    share = change.duplicated / change.added
    if share < max(COPIES, MORE_COPIES * usual) or now.total - change.duplicates < ROUTINE_DAYS:
        return None
    reason = f"Has {change.duplicated:,} new rows that are copies of others."
    if change.duplicated == 1:
        reason = "Has a new row that is a copy of another."
    return Drift(None, "duplicated", reason, 0.85, size=change.duplicated)


def repeated_key(last: Observed, now: Observed) -> Drift | None:
    """The column that rows were matched by has stopped being unique, as when a join fans out."""
    key = last.change.key if last.change else ()
    if len(key) != 1 or key not in last.analysis.profile.keys or last.total < MIN_ROWS:
        return None
    if key[0] not in now.columns or not now.keeps_rows or not (repeats := now.repeats(key[0])):
        return None
    reason = f"Was unique, and now repeats an earlier value in {repeats:,} of {now.total:,} rows."
    return Drift(key[0], "duplicated", reason, 0.85, size=repeats)


def row_count(
    past: Sequence[Observed], steps: Steps, now: Observed, excused: float
) -> Drift | None:
    """`excused` rows of any gain or loss are accounted for by another drift, or by its repair."""
    last = past[-1]
    gain = now.total - last.total + excused
    if not _accumulates(steps, now):
        return _size(past, now, excused)
    if gain < 0 and (lost := _lost(steps, last, -gain)):
        return lost
    return _vanished(steps, last, now, excused) or _growth(steps, last, now, gain)


def usual_gain(steps: Steps) -> float:
    return median([after.total - before.total for before, after in steps] or [0])


def _accumulates(steps: Steps, now: Observed) -> bool:
    """Whether the table keeps its rows from one version to the next, and is not replaced."""
    known = [(b, a.change) for b, a in steps[-WEEK:] if a.change]
    if known:
        return 2 * sum(2 * change.removed <= b.total for b, change in known) > len(known)
    if len(steps) >= ROUTINE_DAYS and all(b.total < a.total for b, a in steps):
        return True
    change = now.change
    return bool(change and change.removed <= now.total - change.added)


def _lost(steps: Steps, last: Observed, rows: float) -> Drift | None:
    most = max([0.0, *(1 - after.total / before.total for before, after in steps if before.total)])
    least = LOST if len(steps) >= ROUTINE_DAYS else EARLY_LOST
    least = max(2, last.total * max(least, min(2 * most, (1 + most) / 2)))
    shrank = [before.total - after.total for before, after in steps]
    if rows < min(least, _unusual_loss(steps, last, shrank)):
        return None
    reason = f"Lost {rows:,.0f} of its {last.total:,} rows."
    return Drift(None, "rows", reason, 0.85, size=rows + max(0, usual_gain(steps)))


def _vanished(steps: Steps, last: Observed, now: Observed, excused: float) -> Drift | None:
    """Old rows that went, though new ones hide that in the count."""
    shares = [a.change.removed / b.total for b, a in steps if a.change and b.total]
    if not (now.change and now.change.key and shares) or is_replaced(now):
        return None
    rows = now.change.removed - max(0, excused)
    least = max(ROUTINE_DAYS, last.total * max(LOST, 3 * max(shares)))
    removed = [after.change.removed for _, after in steps if after.change]
    if rows < min(least, _unusual_loss(steps, last, removed)):
        return None
    return Drift(None, "rows", f"Lost {rows:,.0f} of its {last.total:,} rows.", 0.8, size=rows)


def _unusual_loss(steps: Steps, last: Observed, losses: Sequence[int]) -> float:
    """The fewest rows that matter in a table whose `losses` have been known for a week.

    In a large table that grows, a usual delivery is a small share, and to lose as much matters.
    """
    if len(losses) < WEEK:
        return math.inf
    material = max(MIN_ROWS, last.total * SETTLED_LOST)
    if (gain := usual_gain(steps)) > 0:
        material = min(material, max(2, gain))
    return max(material, 3 * max(losses))


def is_replaced(version: Observed) -> bool:
    """Whether it swapped most of its rows for about as many others."""
    change = version.change
    return bool(change and 2 * change.removed > version.total and change.added >= change.removed)


def _growth(steps: Steps, last: Observed, now: Observed, gain: float) -> Drift | None:
    """A delivery that is far smaller or larger than usual, for the days that it covers."""
    if not steps:
        return None
    gains = [(_day(a), max(0, a.total - b.total) / _periods(b, a, steps)) for b, a in steps]
    baseline = Baseline.on(_day(now), gains, 1.0)
    periods = _periods(last, now, steps)
    each = max(0, gain) / periods
    expected = baseline.nearest(each)
    is_steady = min(baseline.values) >= MIN_ROWS and baseline.step < math.log(GAIN_FACTOR * 2)
    if not is_steady and (each - expected < max(MIN_ROWS, SURGE * last.total)):
        return None
    factor = GAIN_FACTOR if len(steps) >= SETTLED else EARLY_FACTOR
    if not _is_far(
        baseline, each, factor, is_new_kind_of_day(_day(now), (day for day, _ in gains))
    ):
        return None
    reason = f"Gained {baseline.describe(round(each), ' rows')}."
    return Drift(None, "rows", reason, 0.8, size=(median(baseline.values) - each) * periods)


def _size(past: Sequence[Observed], now: Observed, excused: float) -> Drift | None:
    """The row count of a table that is replaced each time."""
    totals = [(_day(one), float(one.total)) for one in past if not one.has_drift(None)]
    if not totals:
        return None
    baseline = Baseline.on(_day(now), totals, 1.0)
    rows = max(0, now.total + min(0, excused)) if now.total > past[-1].total else now.total
    is_new_day = is_new_kind_of_day(_day(now), (day for day, _ in totals))
    if len(totals) >= ROUTINE_DAYS and not baseline.largest_step and not is_new_day:
        is_far = abs(rows - totals[-1][1]) >= 2 and baseline.is_far(rows, 1 + EARLY_LOST)
    else:
        factor = GAIN_FACTOR if len(totals) >= SETTLED else EARLY_FACTOR
        factor = COUNT_FACTOR if len(totals) > WEEK else factor
        is_far = max(rows, *baseline.values) >= MIN_ROWS and _is_far(
            baseline, rows, factor, is_new_day
        )
    if not is_far:
        return None
    reason = f"Has {baseline.describe(now.total, ' rows')}."
    return Drift(None, "rows", reason, 0.8)


def _is_far(baseline: Baseline, rows: float, factor: float, is_new_day: bool) -> bool:
    by_chance = 2.5 / math.sqrt(max(1, baseline.nearest(rows)))
    return baseline.is_far(rows, NEW_DAY_FACTOR if is_new_day else factor, by_chance)


def _day(version: Observed) -> date | None:
    return version.day or version.arrived


def _periods(before: Observed, after: Observed, steps: Steps) -> int:
    """How many days or months a version brought, if each usually brings one."""
    for name in after.columns.keys() & before.columns.keys():
        if (count := _new_values(before, after, name)) > 1:
            usual = [_new_values(*step, name) for step in steps[-WEEK:]]
            if median(usual) == 1 < usual_gain(steps[-WEEK:]):
                return count
    return 1


def _new_values(before: Observed, after: Observed, name: str) -> int:
    """The days that a column of times has gained, or the values that any other has."""
    if name not in before.columns or name not in after.columns:
        return 0
    old, new = before.columns[name], after.columns[name]
    if new.data_type == "timestamp" and (was := days_of(old)) and (now := days_of(new)):
        return (now[1] - was[1]).days
    return new.distinct_count - old.distinct_count
