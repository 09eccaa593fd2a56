"""A bounded, sorted sample of numbers or dates, and the fences beyond which one is an outlier.

The sample keeps the extremes. The fences are wide enough that a heavy tail stays inside them.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ground.tables.buffers import Floats, Integers

# A long sample keeps this many values at each end, and as many again from between them.
KEPT = 1024
# Beyond this, sums and ratios of numbers overflow.
LARGEST = 1e150
# No one value weighs more than this share, so a spike at zero cannot hide the spread of the rest.
MAX_WEIGHT = 0.1
_SECONDS_A_DAY = 86_400
_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])

MIN_ROWS = 20
# Nothing within this many times the 10% to 90% range of the median is an outlier: 6.4 standard
# deviations of a bell curve.
NEAR = 2.5
# Values beyond a gap are outliers if the gap multiplies the distance from the median by at least
# MIN_JUMP. The heavier the tail of TAIL_ROWS rows inside it, the wider it must be.
MIN_JUMP = 2.5
HEAVINESS_MARGIN = 3.0
TAIL_ROWS = 30
# Up to MAX_SHARE of the rows may lie beyond a gap. Above FEW_SHARE, it must be MANY_JUMP as wide.
MAX_SHARE = 0.2
FEW_SHARE = 0.03
MANY_JUMP = 2.0
# With this few distinct values, large gaps are normal, so a gap must be wider still.
FEW_VALUES = 4
# Zones of distance from the median, in interquartile ranges: the body, the shoulder and the far
# zone. A natural tail thins out from one to the next. If the far zone has values although the
# shoulder holds under THIN of the body's rows, those beyond SCATTERED are outliers.
ZONES = np.array([0.5, 2.0, 8.0])
THIN = 0.12
SCATTERED = 5.0
ZONE_VALUES = 30


def numbers_of(values: pa.Array) -> Floats:
    """Numbers as floats, and dates and timestamps as days since 1970."""
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.float64())
    numbers = values.to_numpy(zero_copy_only=False)
    if numbers.dtype.kind == "M":
        numbers = numbers.astype("datetime64[s]").astype(np.int64) / _SECONDS_A_DAY
    return np.asarray(numbers, np.float64)


@dataclass(frozen=True, slots=True, eq=False)
class SortedSample:
    """Finite values in ascending order, and the number of rows that each stands for."""

    values: Floats
    counts: Integers

    @classmethod
    def of(cls, values: Floats, counts: Integers) -> "SortedSample":
        """From values in any order. Those that are not finite are left out."""
        if not (values[1:] >= values[:-1]).all():
            order = values.argsort()
            values, counts = values[order], counts[order]
        if len(values) and not -LARGEST < values[0] <= values[-1] < LARGEST:
            finite = np.abs(values) < LARGEST
            values, counts = values[finite], counts[finite]
        if len(values) > 3 * KEPT:
            end = len(values) - KEPT
            between = np.linspace(KEPT, end, KEPT, endpoint=False, dtype=np.int64)
            kept = np.concatenate([np.arange(KEPT), between, np.arange(end, len(values))])
            values, counts = values[kept], np.add.reduceat(counts, kept)
        return cls(values, counts)

    @classmethod
    def joined(cls, scales: Iterable["SortedSample"]) -> "SortedSample":
        values, counts = zip(*((sample.values, sample.counts) for sample in scales), strict=True)
        return cls.of(np.concatenate(values), np.concatenate(counts))

    def __getitem__(self, span: slice) -> "SortedSample":
        return SortedSample(self.values[span], self.counts[span])

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def quantiles(self) -> list[float]:
        """The 10th, 25th, 50th, 75th and 90th percentiles, with each value's weight capped."""
        weights = np.minimum(self.counts, max(1, int(self.rows * MAX_WEIGHT))).cumsum()
        return list(self.values[weights.searchsorted(_QUANTILES * weights[-1])].tolist())


@dataclass(frozen=True, slots=True)
class Fences:
    """Values below `low` or above `high` are outliers."""

    low: float = -math.inf
    high: float = math.inf


OPEN = Fences()


def fences(sample: SortedSample) -> Fences:
    """The fences of a set of numbers, which are OPEN on a side that has no outlier."""
    values, counts = sample.values, sample.counts
    if len(values) < 3 or sample.rows < MIN_ROWS:
        return OPEN
    p10, p25, median, p75, p90 = sample.quantiles()
    spread = p75 - p25
    near = min(NEAR * (p90 - p10), SCATTERED * spread or math.inf)
    low, high = -math.inf, math.inf
    if values[-1] - median > near:
        high = median + _limit(values - median, counts, near, spread)
    if median - values[0] > near:
        low = median - _limit(median - values[::-1], counts[::-1], near, spread)
    return Fences(low, high)


def _limit(distances: Floats, counts: Integers, near: float, spread: float) -> float:
    """The greatest distance from the median that is no outlier. `distances` are ascending."""
    rows, values = int(counts.sum()), len(counts)
    beyond = distances.searchsorted(0, "right")
    distances, counts = distances[beyond:], counts[beyond:]
    limit = _gap(distances, counts, near, rows, MIN_JUMP if values > FEW_VALUES else SCATTERED)
    if values >= ZONE_VALUES and spread and _is_scattered(distances / spread, counts, rows):
        limit = min(limit, SCATTERED * spread)
    return limit


def _is_scattered(distances: Floats, counts: Integers, rows: int) -> bool:
    """Whether outliers are spread thinly and widely beyond a compact body, with no one gap."""
    _, body, shoulder, far = np.bincount(ZONES.searchsorted(distances), counts, len(ZONES) + 1)
    widely, is_compact = distances[-1] > 2 * ZONES[-1], shoulder <= THIN * body
    return bool(widely and is_compact and max(3, 1.5 * shoulder) <= far <= MAX_SHARE * rows)


def _gap(distances: Floats, counts: Integers, near: float, rows: int, least: float) -> float:
    """The middle of the innermost gap in rising `distances` that the tail below cannot explain.

    The tail's heaviness is Hill's estimate, the mean logarithm of its distances over the least.
    """
    jumps = (distances[1:] > near) & (distances[1:] >= least * distances[:-1])
    for at in np.flatnonzero(jumps).tolist():
        inside, outside = int(counts[: at + 1].sum()), int(counts[at + 1 :].sum())
        if outside > min(inside - TAIL_ROWS // 4, MAX_SHARE * rows):
            continue
        tail = np.repeat(distances[at::-1][:TAIL_ROWS], counts[at::-1][:TAIL_ROWS].clip(max=3))
        tail = tail[: min(TAIL_ROWS, max(4, inside // 2))]
        heaviness = float(np.log(tail / tail[-1]).mean())
        needed = math.log(least * (MANY_JUMP if outside > max(2, FEW_SHARE * rows) else 1))
        jump = math.log(distances[at + 1]) - math.log(distances[at])
        support = min(outside, 2) if inside > TAIL_ROWS else 1
        if jump >= needed + HEAVINESS_MARGIN * heaviness / support:
            return float(distances[at] + distances[at + 1]) / 2
    return math.inf
