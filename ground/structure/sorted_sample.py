"""Numbers and dates in rising order, thinned to a bounded size with their extremes kept."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ground.tables.buffers import Floats, Integers

# A long scale keeps this many values at each end, and as many again from between them.
KEPT = 1024
# Beyond this, sums and ratios of numbers overflow.
LARGEST = 1e150
# No one value weighs more than this share, so a spike at zero cannot hide the spread of the rest.
MAX_WEIGHT = 0.1
_SECONDS_A_DAY = 86_400
_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


def numbers_of(values: pa.Array) -> Floats:
    """Numbers as floats, and dates and timestamps as days since 1970."""
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.float64())
    numbers = values.to_numpy(zero_copy_only=False)
    if numbers.dtype.kind == "M":
        numbers = numbers.astype("datetime64[s]").astype(np.int64) / _SECONDS_A_DAY
    return np.asarray(numbers, np.float64)


@dataclass(frozen=True, slots=True, eq=False)
class Scale:
    """Finite values that never fall, and the rows that each stands for."""

    values: Floats
    counts: Integers

    @classmethod
    def of(cls, values: Floats, counts: Integers) -> "Scale":
        """From values in any order. Those that are not finite are left out."""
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
    def joined(cls, scales: Iterable["Scale"]) -> "Scale":
        values, counts = zip(*((scale.values, scale.counts) for scale in scales), strict=True)
        return cls.of(np.concatenate(values), np.concatenate(counts))

    def __getitem__(self, span: slice) -> "Scale":
        return Scale(self.values[span], self.counts[span])

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def quantiles(self) -> list[float]:
        """The 10th, 25th, 50th, 75th and 90th percentiles, with each value's weight capped."""
        weights = np.minimum(self.counts, max(1, int(self.rows * MAX_WEIGHT))).cumsum()
        return list(self.values[weights.searchsorted(_QUANTILES * weights[-1])].tolist())
