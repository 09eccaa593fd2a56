"""Values that stand in for a missing one: -999, 9999-12-31, inf, or "unknown" among numbers."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import NUMBER_TYPES, ORDERED_TYPES, DistinctValues
from ground.structure.domains.base import mask
from ground.structure.patterns import NO_PATTERN
from ground.structure.sorted_sample import SortedSample

_NINES = [10**digits - 1 for digits in range(2, 11)]
_FRACTIONS = (999.9, -99.9, -999.9, -99.99, -999.99)
_WORD_LIMITS = (2**31 - 1, -(2**31), 2**32 - 1)
SENTINELS = frozenset([-1, -9, *_NINES, *(-n for n in _NINES), *_FRACTIONS, *_WORD_LIMITS])
# The first and last days of common calendars and databases, as days since 1970.
_DAYS = ("0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31")
SENTINEL_DAYS = frozenset(np.array(_DAYS, "datetime64[D]").astype(int).tolist())
MIN_VALUES = 5
FEW_CATEGORIES = 20
# A rare sentinel must be further from the other values than their range is wide. One that is in
# RECURRING rows needs only RECURRING_GAP of that.
RECURRING = 3
RECURRING_GAP = 0.25
# Among counts that start at 0, -1 is a sentinel only if it is frequent and they reach this high.
WIDE = 50

_SENTINEL = DiscrepancyReason("placeholder", "", "Looks like a placeholder for null.", 0.85)
_INFINITE = DiscrepancyReason(
    "invalid", "infinite", "Is infinite, as after a division by zero.", 0.85
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type == "string":
        yield from _words(column)
    elif column.data_type in ORDERED_TYPES:
        if len(column.sample.values) >= MIN_VALUES:
            yield from _extremes(column)
        if column.data_type == "float":
            yield from flag_values(column, np.isinf(column.numbers), _INFINITE)


def _words(column: DistinctValues) -> Iterator[DiscrepantValues]:
    is_category = len(column.counts) <= FEW_CATEGORIES and not column.holds_amounts
    if is_category and np.median(column.counts) >= RECURRING:
        return  # "Unknown" beside "18-24" and "25-34" is one more category
    if column.patterns[0].is_rigid and (column.pattern_of == 0).sum() >= MIN_VALUES:
        violations = column.pattern_of == NO_PATTERN
        if violations.any():
            written = mask(pc.not_equal(column.text, ""))
            yield from flag_values(column, violations & column.blank & written, _SENTINEL)


def _extremes(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """A sentinel counts only as the column's least or greatest value, and far from the rest."""
    sample, dated = column.sample, column.data_type not in NUMBER_TYPES
    for end in (float(sample.values[0]), float(sample.values[-1])):
        if end // 1 in SENTINEL_DAYS if dated else end in SENTINELS:
            holds = sample.values == end
            rest = SortedSample(sample.values[~holds], sample.counts[~holds])
            if len(rest.values) and _is_cut_off(end, int(sample.counts[holds].sum()), rest):
                yield from flag_values(column, column.numbers == end, _SENTINEL)


def _is_cut_off(number: float, rows: int, rest: SortedSample) -> bool:
    """Whether a value that so many `rows` hold stands apart from the rest."""
    low, high = float(rest.values[0]), float(rest.values[-1])
    if number < 0 <= low:
        return number < -1 or low > 0 or (high >= WIDE and rows > RECURRING * int(rest.counts[0]))
    gap = max(low - number, number - high)
    return gap > (high - low) * (RECURRING_GAP if rows >= RECURRING else 1)
