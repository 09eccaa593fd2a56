"""Drift in a numeric column's mean, standard deviation or share of zeros."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from ground.model.column_names import is_identifier
from ground.model.discrepancy import Discrepancy
from ground.model.increments import Delivery, Metrics, alarm, baseline_of, format_range, versus_past
from ground.model.moments import Moments
from ground.quality.drift.small_tables import is_far_outside
from ground.quality.drift.volume_and_nulls import MIN_ROWS, SETTLED, STANDARD_ERRORS, share_noise

# A mean must be this many times beyond its past range. A spread varies more.
SCALE_FACTOR = 3.0
SPREAD_FACTOR = 5.0
# Values were rescaled, and not joined by a few huge ones, if the mean and the standard deviation
# changed by the same factor to within this.
SAME_FACTOR = 2.0
# The share of zeros must pass its highest by this much, and by twice its past range.
ZERO_JUMP = 0.25
# Where more are zero, as with rainfall, it takes a long history to know how the share varies.
FEW_ZEROS = 0.05
# A column of so few values, such as the month, may well be the same throughout one delivery.
CALENDAR_VALUES = 31


def changes(past: Sequence[Delivery], now: Delivery, name: str) -> Iterator[Discrepancy]:
    """At most one alarm, since changes in the mean, the deviation and the zeros share a cause."""
    current = now.columns[name]
    before = [one.columns[name] for one in baseline_of(past, name, "scale")]
    before = [one for one in before if one.amounts and one.amounts.count >= MIN_ROWS]
    if not before or not current.amounts or current.amounts.count < MIN_ROWS:
        return
    if reason := _zeros(before, current):
        yield alarm(name, "scale", reason, 0.85)
        return
    if current.zeros == current.present and any(one.zeros == one.present for one in before):
        return
    baseline = [one.amounts for one in before if one.amounts and _is_amount(one.amounts, one)]
    if not baseline or _is_calendar(current.amounts, before[-1]):
        return
    means, spreads = [one.mean for one in baseline], [one.deviation for one in baseline]
    amounts = current.amounts
    if _mean_has_changed(baseline, amounts, current) or _is_rescaled(baseline, amounts):
        yield alarm(name, "scale", f"Averages {versus_past(amounts.mean, means)}.", 0.85)
    elif amounts.deviation * SPREAD_FACTOR < min(spreads) and not _is_spiky(before[-1]):
        reason = f"Has a standard deviation of {versus_past(amounts.deviation, spreads)}."
        yield alarm(name, "scale", reason, 0.75)


def _zeros(before: Sequence[Metrics], current: Metrics) -> str | None:
    """The reason to report, if zeros have replaced other numbers, as when nulls are filled."""
    if before[-1].whole.distinct_count <= CALENDAR_VALUES and not _all_vary(before):
        return None
    shares = [one.zeros / one.present for one in before]
    low, high, share = min(shares), max(shares), current.zeros / current.present
    if share < 1 and high > FEW_ZEROS and len(before) < SETTLED:
        return None
    jump = 0 if share == 1 else ZERO_JUMP
    if share - high <= max(jump, 2 * (high - low), share_noise(high, current.present)):
        return None
    return f"Is {share:.0%} zero, against {format_range(low, high, '.0%')} before."


def _all_vary(before: Sequence[Metrics]) -> bool:
    return all(one.amounts and _varies(one.amounts) for one in before)


def _is_amount(amounts: Moments, metrics: Metrics) -> bool:
    """False for a serial number or a batch's date, which changes with every delivery."""
    whole = metrics.whole
    serial = whole.distinct_count == whole.total or is_identifier(whole.name)
    return _varies(amounts) and not (serial and whole.data_type in ("integer", "string"))


def _is_calendar(amounts: Moments, last: Metrics) -> bool:
    few = last.whole.distinct_count <= CALENDAR_VALUES
    return few and amounts.mean != 0 and not _varies(amounts)


def _varies(amounts: Moments) -> bool:
    return amounts.deviation > 1e-3 * abs(amounts.mean)


def _is_spiky(metrics: Metrics) -> bool:
    """Whether a few values make most of the deviation, which then says little of the rest."""
    return (metrics.whole.kurtosis or 0.0) > metrics.whole.total / 4


def _mean_has_changed(baseline: Sequence[Moments], now: Moments, metrics: Metrics) -> bool:
    """Whether the mean changed by a large factor, or by more than the values' own deviation."""
    means, deviation = [one.mean for one in baseline], median(one.deviation for one in baseline)
    step = median([0.0, *(after - before for before, after in pairwise(means))])
    low, high = min(*means, means[-1] + step), max(*means, means[-1] + step)
    beyond = max(low - now.mean, now.mean - high)
    if beyond <= STANDARD_ERRORS * max(deviation, now.deviation) / math.sqrt(now.count):
        return False
    least = metrics.whole.min
    one_sign = isinstance(least, int | float) and least >= 0 and low > 0
    if one_sign and not low / SCALE_FACTOR <= now.mean <= high * SCALE_FACTOR:
        return True
    deviations = 1 if len(means) >= SETTLED else SCALE_FACTOR
    return beyond > max(deviations * deviation, 2 * (high - low))


def _is_rescaled(baseline: Sequence[Moments], now: Moments) -> bool:
    """Whether the mean and the deviation both left their past range, by a similar factor.

    This finds a change of unit where values are too few or too skewed for a standard error.
    """
    means, spreads = [one.mean for one in baseline], [one.deviation for one in baseline]
    if not is_far_outside(means, now.mean) or not is_far_outside(spreads, now.deviation):
        return False
    rescaled_mean = now.deviation / median(spreads) * abs(median(means))
    return rescaled_mean / SAME_FACTOR <= abs(now.mean) <= rescaled_mean * SAME_FACTOR
