"""Bounds on a set of numbers that a heavy tail stays within, and a stray value does not."""

import math
from dataclasses import dataclass

import numpy as np

from ground.structure.sorted_sample import Scale
from ground.tables.buffers import Floats, Integers

MIN_ROWS = 20
# Nothing within this many times the 10% to 90% range of the median is an outlier: 6.4 standard
# deviations of a bell curve.
NEAR = 2.5
# A gap cuts a tail off when it multiplies the distance from the median by at least MIN_JUMP, and
# by more the heavier the TAIL_ROWS rows below it are.
MIN_JUMP = 2.5
HEAVINESS_MARGIN = 3.0
TAIL_ROWS = 30
# Up to this share of rows may lie beyond a gap. Past FEW, the gap must be MANY_JUMP times wider.
MOST = 0.2
FEW = 0.03
MANY_JUMP = 2.0
# Among so few distinct values, one more step is no jump at all.
FEW_VALUES = 4
# Zones of distance from the median, in interquartile ranges: the body, its shoulder, and far out.
# Any natural tail thins out from one to the next. Strays are scattered over the far zone while the
# shoulder holds under THIN of the body.
ZONES = np.array([0.5, 2.0, 8.0])
THIN = 0.12
SCATTERED = 5.0
ZONE_VALUES = 30


@dataclass(frozen=True, slots=True)
class Fences:
    """Values below `low` or above `high` are outliers."""

    low: float = -math.inf
    high: float = math.inf


OPEN = Fences()


def fences(scale: Scale) -> Fences:
    """The fences of a set of numbers, which are OPEN on a side that has no outlier."""
    values, counts = scale.values, scale.counts
    if len(values) < 3 or scale.rows < MIN_ROWS:
        return OPEN
    p10, p25, median, p75, p90 = scale.quantiles()
    spread = p75 - p25
    near = min(NEAR * (p90 - p10), SCATTERED * spread or math.inf)
    low, high = -math.inf, math.inf
    if values[-1] - median > near:
        high = median + _limit(values - median, counts, near, spread)
    if median - values[0] > near:
        low = median - _limit(median - values[::-1], counts[::-1], near, spread)
    return Fences(low, high)


def _limit(distances: Floats, counts: Integers, near: float, spread: float) -> float:
    """The furthest of the rising `distances` from the median that belongs."""
    rows, values = int(counts.sum()), len(counts)
    beyond = distances.searchsorted(0, "right")
    distances, counts = distances[beyond:], counts[beyond:]
    limit = _gap(distances, counts, near, rows, MIN_JUMP if values > FEW_VALUES else SCATTERED)
    if values >= ZONE_VALUES and spread and _is_scattered(distances / spread, counts, rows):
        limit = min(limit, SCATTERED * spread)
    return limit


def _is_scattered(distances: Floats, counts: Integers, rows: int) -> bool:
    """Whether a compact body has strays spread thinly and widely beyond it, with no one gap."""
    _, body, shoulder, far = np.bincount(ZONES.searchsorted(distances), counts, len(ZONES) + 1)
    widely = distances[-1] > 2 * ZONES[-1]
    return bool(widely and shoulder <= THIN * body and max(3, 1.5 * shoulder) <= far <= MOST * rows)


def _gap(distances: Floats, counts: Integers, near: float, rows: int, least: float) -> float:
    """The middle of the innermost gap in rising `distances` that the tail below cannot explain.

    The tail's heaviness is Hill's estimate, the mean logarithm of its distances over the least.
    """
    jumps = (distances[1:] > near) & (distances[1:] >= least * distances[:-1])
    for at in np.flatnonzero(jumps).tolist():
        inside, outside = int(counts[: at + 1].sum()), int(counts[at + 1 :].sum())
        if outside > min(inside - TAIL_ROWS // 4, MOST * rows):
            continue
        tail = np.repeat(distances[at::-1][:TAIL_ROWS], counts[at::-1][:TAIL_ROWS].clip(max=3))
        tail = tail[: min(TAIL_ROWS, max(4, inside // 2))]
        heaviness = float(np.log(tail / tail[-1]).mean())
        needed = math.log(least * (MANY_JUMP if outside > max(2, FEW * rows) else 1))
        jump = math.log(distances[at + 1]) - math.log(distances[at])
        if jump >= needed + HEAVINESS_MARGIN * heaviness / (
            min(outside, 2) if inside > TAIL_ROWS else 1
        ):
            return float(distances[at] + distances[at + 1]) / 2
    return math.inf
