"""Numbers and dates that lie far from the rest of their column."""

import math
from collections.abc import Iterator

import numpy as np

from ground.model.column_names import is_label, is_signed, is_transactional
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.quality.outlier_clusters import is_cluster
from ground.structure.columns import NUMBER_TYPES, ORDERED_TYPES, DistinctValues
from ground.structure.domains.base import Mask
from ground.structure.sorted_sample import OPEN, SortedSample, fences

MIN_ROWS = 40
MIN_VALUES = 10
# A column is clear of zero if no value is smaller than this share of its median.
CLEAR_OF_ZERO = 0.2
# Negative values may be errors up to this share of rows. Above FEW_NEGATIVE, there must be
# FAIR_ROWS of them, sized like a random sample of the positive values to within FAIR_ERRORS
# standard errors.
MAX_NEGATIVE = 0.15
FEW_NEGATIVE = 0.01
FAIR_ERRORS = 2.0
FAIR_ROWS = 8

_HIGH = DiscrepancyReason("outlier", "high", "Is far above the rest of the column.", 0.6)
_LOW = DiscrepancyReason("outlier", "low", "Is far below the rest of the column.", 0.6)
_NEGATIVE = DiscrepancyReason(
    "outlier", "negative", "Is negative, in a column of positive numbers.", 0.7
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type not in ORDERED_TYPES or len(column.sample.values) < 2:
        return
    if column.data_type == "integer" and is_label(column.whole.name):
        return
    for far, cause in _far(column):
        if not is_cluster(column, np.flatnonzero(far)):
            yield from flag_values(column, far, cause)


def _far(column: DistinctValues) -> Iterator[tuple[Mask, DiscrepancyReason]]:
    name, is_number = column.whole.name, column.data_type in NUMBER_TYPES
    most = FEW_NEGATIVE if is_transactional(name) else MAX_NEGATIVE
    if is_number and _has_flipped_signs(column.sample, most) and not is_signed(name):
        yield column.numbers < 0, _NEGATIVE
    bounds = fences(column.sample)
    if bounds != OPEN:
        yield column.numbers > bounds.high, _HIGH
        yield column.numbers < bounds.low, _LOW


def _has_flipped_signs(sample: SortedSample, most: float) -> bool:
    """A tail that crosses zero stays near it, while a flipped value is as large as any other."""
    if sample.values[0] >= 0:
        return False
    zero = int(sample.values.searchsorted(0))
    share = sample[:zero].rows / sample.rows
    if share > most or sample.rows < MIN_ROWS:
        return False
    sizes, positive = -sample.values[:zero], sample[zero:]
    _, p25, median, _, p90 = positive.quantiles()
    if min(positive.values[0], sizes[-1]) > CLEAR_OF_ZERO * median > 0:
        return bool(sizes[0] <= 2 * positive.values[-1])
    if len(positive.values) < MIN_VALUES or not p25 <= sizes[zero // 2] <= p90:
        return False
    return share <= FEW_NEGATIVE or _mirrors(sample[:zero], positive)


def _mirrors(negative: SortedSample, rest: SortedSample) -> bool:
    """Whether the sizes of the negative values look like a random sample of the positive ones."""
    positive = rest[int(rest.values.searchsorted(0, "right")) :]
    if negative.rows < FAIR_ROWS:
        return False
    ranks = (positive.counts.cumsum() - positive.counts / 2) / positive.rows
    found = np.interp(-negative.values, positive.values, ranks)
    error = math.sqrt(1 / 12 / negative.rows)  # ranks are uniform, with a variance of 1/12
    return bool(abs(np.average(found, weights=negative.counts) - 0.5) <= FAIR_ERRORS * error)
