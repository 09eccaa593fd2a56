"""Drift in how large a column's numbers run."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from ground.model.column_names import is_identifier
from ground.model.discrepancy import Discrepancy
from ground.model.increments import Delivery, Metrics, against, alarm, normal, span
from ground.model.moments import Moments
from ground.quality.drift.small_tables import has_left
from ground.quality.drift.volume_and_nulls import MIN_ROWS, SETTLED, STANDARD_ERRORS, share_noise

# A mean must be this many times beyond its past range. A spread varies more.
SCALE_FACTOR = 3.0
SPREAD_FACTOR = 5.0
# Values were rescaled, and not joined by a few huge ones, if the spread kept this close a pace.
PACE = 2.0
# The share of zeros must pass its highest by this much, and by twice its past range.
ZERO_JUMP = 0.25
# Where more are zero, as with rainfall, it takes a settled history to know how the share varies.
FEW_ZEROS = 0.05
# A column of so few values, such as the month, may well be the same throughout one delivery.
CALENDAR_VALUES = 31


def changes(past: Sequence[Delivery], now: Delivery, name: str) -> Iterator[Discrepancy]:
    """At most one alarm, since a move of the mean, of the spread and to zero are one fault."""
    current = now.columns[name]
    before = [one.columns[name] for one in normal(past, name, "scale")]
    before = [one for one in before if one.amounts and one.amounts.count >= MIN_ROWS]
    if not before or not current.amounts or current.amounts.count < MIN_ROWS:
        return
    if reason := _zeros(before, current):
        yield alarm(name, "scale", reason, 0.85)
        return
    if current.zeros == current.present and any(one.zeros == one.present for one in before):
        return
    usual = [one.amounts for one in before if one.amounts and _is_amount(one.amounts, one)]
    if not usual or _is_calendar(current.amounts, before[-1]):
        return
    means, spreads = [one.mean for one in usual], [one.deviation for one in usual]
    if _has_moved(usual, current.amounts, current) or _is_rescaled(usual, current.amounts):
        yield alarm(name, "scale", f"Averages {against(current.amounts.mean, means)}.", 0.85)
    elif current.amounts.deviation * SPREAD_FACTOR < min(spreads) and not _is_spiky(before[-1]):
        reason = f"Has a standard deviation of {against(current.amounts.deviation, spreads)}."
        yield alarm(name, "scale", reason, 0.75)


def _zeros(before: Sequence[Metrics], current: Metrics) -> str | None:
    """What to say if zeros have taken the place of other numbers, as when nulls are filled."""
    if before[-1].whole.distinct_count <= CALENDAR_VALUES and not _all_vary(before):
        return None
    shares = [one.zeros / one.present for one in before]
    low, high, share = min(shares), max(shares), current.zeros / current.present
    if share < 1 and high > FEW_ZEROS and len(before) < SETTLED:
        return None
    jump = 0 if share == 1 else ZERO_JUMP
    if share - high <= max(jump, 2 * (high - low), share_noise(high, current.present)):
        return None
    return f"Is {share:.0%} zero, against {span(low, high, '.0%')} before."


def _all_vary(before: Sequence[Metrics]) -> bool:
    return all(one.amounts and _varies(one.amounts) for one in before)


def _is_amount(amounts: Moments, figures: Metrics) -> bool:
    """A serial number or a batch's own day moves on with every delivery, harmlessly."""
    whole = figures.whole
    serial = whole.distinct_count == whole.total or is_identifier(whole.name)
    return _varies(amounts) and not (serial and whole.data_type in ("integer", "string"))


def _is_calendar(amounts: Moments, last: Metrics) -> bool:
    few = last.whole.distinct_count <= CALENDAR_VALUES
    return few and amounts.mean != 0 and not _varies(amounts)


def _varies(amounts: Moments) -> bool:
    return amounts.deviation > 1e-3 * abs(amounts.mean)


def _is_spiky(figures: Metrics) -> bool:
    """Whether a few values make most of the deviation, which then says little of the rest."""
    return (figures.whole.kurtosis or 0.0) > figures.whole.total / 4


def _has_moved(usual: Sequence[Moments], now: Moments, figures: Metrics) -> bool:
    """Whether the mean changed by a large factor, or by more than the values' own deviation."""
    means, deviation = [one.mean for one in usual], median(one.deviation for one in usual)
    step = median([0.0, *(after - before for before, after in pairwise(means))])
    low, high = min(*means, means[-1] + step), max(*means, means[-1] + step)
    beyond = max(low - now.mean, now.mean - high)
    if beyond <= STANDARD_ERRORS * max(deviation, now.deviation) / math.sqrt(now.count):
        return False
    least = figures.whole.min
    one_sign = isinstance(least, int | float) and least >= 0 and low > 0
    if one_sign and not low / SCALE_FACTOR <= now.mean <= high * SCALE_FACTOR:
        return True
    deviations = 1 if len(means) >= SETTLED else SCALE_FACTOR
    return beyond > max(deviations * deviation, 2 * (high - low))


def _is_rescaled(usual: Sequence[Moments], now: Moments) -> bool:
    """Whether the mean and the spread both left their history, and by a like factor.

    That shows a change of unit among values too few or too skewed for a standard error to.
    """
    means, spreads = [one.mean for one in usual], [one.deviation for one in usual]
    if not has_left(means, now.mean) or not has_left(spreads, now.deviation):
        return False
    pace = now.deviation / median(spreads) * abs(median(means))
    return pace / PACE <= abs(now.mean) <= pace * PACE
