"""Drift in a table too small for statistics, such as a report, by its history alone."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ground.model.column_names import is_identifier
from ground.model.discrepancy import Discrepancy
from ground.model.increments import Delivery, alarm, baseline_of, versus_past
from ground.quality.drift.volume_and_nulls import MIN_ROWS

# A metric is steady if this many deliveries stayed within this factor of each other.
STEADY_DELIVERIES = 3
STEADY = 1.6
# A steady metric must leave its range by this factor.
FACTOR = 2.0
# With too short a history to know that, it must change by about an order of magnitude.
EARLY_FACTOR = 8.0
MOSTLY_NULL = 0.5
# A table that had this many rows is not a small table, but one that has lost its rows.
SHRUNK = 2 * MIN_ROWS


def changes(past: Sequence[Delivery], now: Delivery) -> Iterator[Discrepancy]:
    if now.rows >= MIN_ROWS or past[-1].rows >= SHRUNK:
        return
    sizes = [one.rows for one in baseline_of(past, None, "rows") if not one.appended]
    is_fixed = not now.appended and len(set(sizes)) == 1 and sizes[0] < MIN_ROWS
    if is_fixed and is_far_outside(sizes, now.rows):
        yield alarm(None, "rows", f"Has {now.rows} rows, against {sizes[0]} before.", 0.7)
    for name in now.columns:
        yield from _nulls(past, now, name)
        yield from _scale(past, now, name)


def _nulls(past: Sequence[Delivery], now: Delivery, name: str) -> Iterator[Discrepancy]:
    before = [one.columns[name] for one in baseline_of(past, name, "nulls")]
    current = now.columns[name]
    never_null = len(before) >= STEADY_DELIVERIES and not any(one.nulls for one in before)
    if never_null and current.nulls >= MOSTLY_NULL * current.rows > 0:
        reason = f"Is {current.nulls / current.rows:.0%} null, and never was before."
        yield alarm(name, "nulls", reason, 0.8)


def _scale(past: Sequence[Delivery], now: Delivery, name: str) -> Iterator[Discrepancy]:
    before = (one.columns[name].mean for one in baseline_of(past, name, "scale"))
    means, mean = [one for one in before if one is not None], now.columns[name].mean
    counts_up = {later - earlier for earlier, later in pairwise(means)} in ({1}, {0, 1})
    if mean is not None and is_far_outside(means, mean) and not (counts_up or is_identifier(name)):
        yield alarm(name, "scale", f"Averages {versus_past(mean, means)}.", 0.8)


def is_far_outside(history: Sequence[float], now: float) -> bool:
    """Whether `now` is far outside its history. The more that varied, the further it must be."""
    if not history or (len(history) < STEADY_DELIVERIES and now * history[0] <= 0):
        return False
    sign = 1 if history[0] > 0 else -1
    low, high = min(sign * one for one in history), max(sign * one for one in history)
    if low <= 0:
        return False
    least = FACTOR if len(history) >= STEADY_DELIVERIES else EARLY_FACTOR
    factor = least * max(1, high / low / STEADY)
    return not low / factor < sign * now < high * factor
