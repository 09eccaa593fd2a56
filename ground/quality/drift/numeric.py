"""Drift in a column's numbers: their size, mean, spread or sign, or their share of zeros."""

import math
from collections.abc import Callable
from itertools import pairwise
from statistics import median

from ground.model.column_names import is_label
from ground.model.moments import Moments
from ground.quality.drift.baseline import (
    NEW_DAY_FACTOR,
    ROUTINE_DAYS,
    SETTLED,
    Baseline,
    share_versus_past,
    versus_past,
)
from ground.quality.drift.comparisons import Comparison
from ground.quality.drift.versions import ColumnSample, Drift

MANY_ROWS = 20  # from so many, a mean has a standard error
STANDARD_ERRORS = 5.0
# Numbers must change by this factor to matter. With little to go by, it must be about ten.
SCALE_FACTOR, EARLY_FACTOR = 3.0, 8.0
# A steady metric need only change by this factor, if that is so many times its largest step.
STEADY_FACTOR, STEADY_STEPS = 1.5, 4
SPREAD_FACTOR = 5.0
# Ids and codes are not amounts: they rise with every load, and may jump.
ID_FACTOR = 30.0
# New numbers this many times beyond all those of a table of KNOWN_RANGE rows are out of its range.
RANGE_FACTOR, KNOWN_RANGE = 1.8, 100
ON_TREND = 1.3
ZERO_JUMP = 0.25
# Where more are zero, as with rainfall, it takes a long history to know how the share varies.
FEW_ZEROS = 0.05
LARGEST_CALENDAR_NUMBER = 60  # a month, day, week, hour or minute


def scale(column: Comparison) -> Drift | None:
    """At most one drift, since changes in the size, the mean and the zeros share a cause."""
    now = column.now.values.amounts
    if now is None or column.table.values.amounts is None or _is_calendar(column):
        return None
    if found := _zeros(column) or _signs(column):
        return found
    past = [one for one in column.past if one.values.amounts]
    means = [_amounts(one).mean for one in past or [column.table]]
    if _is_rescaled(column, past) or _is_out_of_range(column, past):
        return column.drift("scale", f"Averages {versus_past(now.mean, means)}.", 0.85, now.count)
    large = [_amounts(one) for one in past if _amounts(one).count >= MANY_ROWS]
    if now.count < MANY_ROWS or not large or _is_serial(column) or column.is_new_kind_of_day:
        return None
    if _mean_has_moved(large, now, column):  # perhaps by a few rows alone
        return column.drift("scale", f"Averages {versus_past(now.mean, means)}.", 0.85, 1)
    spreads = [one.deviation for one in large]
    if 0 < now.deviation * SPREAD_FACTOR < min(spreads) and not _is_spiky(column, large):
        reason = f"Has a standard deviation of {versus_past(now.deviation, spreads)}."
        return column.drift("scale", reason, 0.75, now.count)
    return None


def _zeros(column: Comparison) -> Drift | None:
    """Zeros in place of other numbers, as when nulls are filled."""

    def share_of(sample: ColumnSample) -> tuple[int, int]:
        return sample.values.zeros, sample.present

    now, past = share_of(column.now), [*map(share_of, column.past or [column.table])]
    varies = len(past) < SETTLED and any(zeros > FEW_ZEROS * rows for zeros, rows in past)
    if now[0] < now[1] and (varies or column.is_new_kind_of_day):
        return None
    is_too_few = now[1] < ROUTINE_DAYS and (column.is_whole or column.table.values.zeros)
    if is_too_few or not column.has_risen(share_of, ZERO_JUMP):
        return None
    return column.drift("scale", share_versus_past(now, "zero", past), 0.85, now[0])


def _signs(column: Comparison) -> Drift | None:
    def share_of(sample: ColumnSample) -> tuple[int, int]:
        shapes = sample.values.shapes
        return sum(n for s, n in shapes.items() if s.startswith("-")), sum(shapes.values())

    if share_of(column.table)[0] or not column.has_risen(share_of, ZERO_JUMP):
        return None
    now, past = share_of(column.now), [*map(share_of, column.past or [column.table])]
    return column.drift("scale", share_versus_past(now, "negative", past), 0.85, now[0])


def _is_rescaled(column: Comparison, past: list[ColumnSample]) -> bool:
    """Whether typical numbers are several times larger or smaller than in any past delivery."""
    now, count = column.now, _amounts(column.now).count
    size_of = _size if all(one.values.quartiles for one in (now, *past)) else _mean_size
    if not past:
        # A table's newest rows may well be its largest.
        if count < MANY_ROWS or _is_near_the_largest(column):
            return False
        past = [column.table]
    comparable = [one for one in past if 3 * _amounts(one).count >= count]
    past = comparable if len(comparable) >= ROUTINE_DAYS else past  # fewer rows vary more
    usual_mean = median(map(_mean_size, past))
    if usual_mean / ON_TREND <= _mean_size(now) <= usual_mean * ON_TREND:
        return False  # in skewed numbers, the quartiles can jump alone
    baseline = _baseline(column, past, size_of)
    if baseline is None or (not size_of(now) and not column.is_whole):
        return False
    typical = median(_amounts(one).count for one in past)
    is_known = len(baseline.values) >= (ROUTINE_DAYS if column.is_whole else SETTLED)
    factor = SCALE_FACTOR if is_known or (count >= MANY_ROWS and column.past) else EARLY_FACTOR
    if len(baseline.values) >= 2 * SETTLED and baseline.largest_step:
        steady = math.exp(min(STEADY_STEPS * baseline.largest_step, math.log(factor)))
        factor = max(STEADY_FACTOR, steady)
    if column.is_new_kind_of_day:
        factor = NEW_DAY_FACTOR
    noise = 0.0
    if not column.is_whole and (not is_known or 2 * count < typical or min(count, typical) < 2):
        spread = _log_spread(column, baseline.floor)
        if not is_known or baseline.step > spread / 2:  # else each row follows from the last
            noise = STANDARD_ERRORS / 2 * spread / math.sqrt(min(count, typical))
    return baseline.is_far(size_of(now), ID_FACTOR if _is_serial(column) else factor, noise)


def _is_out_of_range(column: Comparison, past: list[ColumnSample]) -> bool:
    """Whether most new numbers are well beyond all those in the table, unlike earlier new ones."""
    quartiles, known = column.now.values.quartiles, column.profile.quantiles
    low, high = column.profile.min, column.profile.max
    if not (quartiles and known and isinstance(low, int | float) and isinstance(high, int | float)):
        return False
    if column.is_whole or column.table.present < KNOWN_RANGE:
        return False
    factor = ID_FACTOR if _is_serial(column) else RANGE_FACTOR
    if column.is_new_kind_of_day:
        factor = max(factor, SCALE_FACTOR)
    middle, floor = quartiles[1], _floor(column)
    is_above = abs(middle) > factor * max(abs(low), abs(high)) + floor > floor
    is_below = 0 < middle < low / max(factor, known["p5"] / low) - floor if low > 0 else False
    if not (is_above or is_below):
        return False
    baseline = _baseline(column, past, _size) if past else None
    return not (baseline and baseline.is_near(_size(column.now), ON_TREND))


def _mean_has_moved(past: list[Moments], now: Moments, column: Comparison) -> bool:
    """Whether the mean changed by a large factor, or by more than the values' own deviation."""
    means, deviation = [one.mean for one in past], median(one.deviation for one in past)
    if deviation <= 1e-3 * abs(means[-1]):  # it labels each delivery, as a batch number does
        return False
    step = median([0.0, *(after - before for before, after in pairwise(means))])
    low, high = min(*means, means[-1] + step), max(*means, means[-1] + step)
    beyond = max(low - now.mean, now.mean - high)
    if beyond <= STANDARD_ERRORS * max(deviation, now.deviation) / math.sqrt(now.count):
        return False
    least = column.profile.min
    one_sign = isinstance(least, int | float) and least >= 0 and low > 0
    if one_sign and not low / SCALE_FACTOR <= now.mean <= high * SCALE_FACTOR:
        return True
    deviations = 1 if len(means) >= SETTLED else SCALE_FACTOR
    return beyond > max(deviations * deviation, 2 * (high - low))


def _baseline(
    column: Comparison, past: list[ColumnSample], size_of: Callable[[ColumnSample], float]
) -> Baseline | None:
    """None if the numbers are too often 0 to have a typical size."""
    sizes = [(one.day, size_of(one)) for one in past]
    if not (usual := median(size for _, size in sizes)):
        return None
    return Baseline.on(column.now.day, sizes, _floor(column) or usual / 1000)


def _amounts(sample: ColumnSample) -> Moments:
    assert sample.values.amounts
    return sample.values.amounts


def _size(sample: ColumnSample) -> float:
    """The size of a typical number, whatever its sign."""
    low, _, high = sample.values.quartiles or (0.0, 0.0, 0.0)
    return max(abs(low), abs(high))


def _mean_size(sample: ColumnSample) -> float:
    amounts = _amounts(sample)
    return max(abs(amounts.mean), amounts.deviation / STANDARD_ERRORS)


def _floor(column: Comparison) -> float:
    """Counts of 1 and 3 are not far apart."""
    return float(column.profile.data_type == "integer")


def _log_spread(column: Comparison, floor: float) -> float:
    """About the standard deviation of the log of the table's numbers."""
    known = column.profile.quantiles
    if not known or known["p5"] < 0:
        return 1.0
    return math.log((known["p95"] + floor) / (known["p5"] + floor)) / 3.3


def _is_near_the_largest(column: Comparison) -> bool:
    largest = column.profile.max
    return isinstance(largest, int | float) and largest / 2 <= _size(column.now) <= largest * 2


def _is_serial(column: Comparison) -> bool:
    whole = column.profile
    is_key = whole.distinct_count == whole.total >= MANY_ROWS and whole.data_type == "integer"
    if is_key and isinstance(whole.min, int) and isinstance(whole.max, int):
        is_key = whole.max - whole.min < SPREAD_FACTOR * whole.total
    return is_key or is_label(whole.name)


def _is_calendar(column: Comparison) -> bool:
    """Whether it names each delivery's day, hour or month, and so starts again now and then."""
    samples = [column.now, *column.past[-ROUTINE_DAYS:]]
    numbers = [one.values.amounts.mean for one in samples if one.values.amounts]
    if column.profile.data_type != "integer" or max(numbers) > LARGEST_CALENDAR_NUMBER:
        return False
    counts_up = {after - before for before, after in pairwise(numbers[1:])} <= {0, 1}
    return all(one.values.distinct == 1 for one in samples) and (counts_up or column.now.rows > 1)


def _is_spiky(column: Comparison, past: list[Moments]) -> bool:
    """Whether a few values make most of the deviation, which then says little of the rest."""
    return (column.profile.kurtosis or 0.0) > past[-1].count / 4
