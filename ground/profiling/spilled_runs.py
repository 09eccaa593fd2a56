"""Sorted keys on disk, from which any range can be read without the rest."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ground.profiling.spill import Spill
from ground.tables.buffers import Integers

FENCE_GAP = 512  # every Nth key stays in memory, as a fence pointer
RANGE_KEYS = 1 << 18  # merged at once


class SpilledRun:
    """One or more ascending keys, and `columns` that have an entry for each."""

    def __init__(self, spill: Spill, keys: Integers, *columns: Integers) -> None:
        self.fences = keys[::FENCE_GAP].copy()
        self._last = int(keys[-1])
        self._keys, *self.columns = map(spill.put_integers, (keys, *columns))

    def __len__(self) -> int:
        return self._keys.length

    def read(self, start: int = 0, stop: int | None = None) -> list[Integers]:
        """A slice of the keys, and of each column."""
        return [each.read(start, stop) for each in (self._keys, *self.columns)]

    def between(self, low: int, high: int) -> list[Integers]:
        """The keys from `low` to `high`, both included, and their entries in each column."""
        if high < self.fences[0] or self._last < low:
            return [np.zeros(0, np.int64)] * (1 + len(self.columns))
        start = max(0, int(self.fences.searchsorted(low)) - 1) * FENCE_GAP
        keys = self._keys.read(start, int(self.fences.searchsorted(high, "right")) * FENCE_GAP)
        first, stop = int(keys.searchsorted(low)), int(keys.searchsorted(high, "right"))
        return [keys[first:stop], *(c.read(start + first, start + stop) for c in self.columns)]


def key_ranges(runs: Sequence[SpilledRun]) -> list[tuple[int, int]]:
    """Rising ranges that cover all keys, each with about RANGE_KEYS of them and never none."""
    fences = np.sort(np.concatenate([run.fences for run in runs]))
    bounds = sorted({*fences[:: RANGE_KEYS // FENCE_GAP].tolist(), 2**63})
    return [(low, end - 1) for low, end in pairwise(bounds)]


def read_between(runs: Sequence[SpilledRun], low: int, high: int) -> list[Integers]:
    """`between` of each run, one after another."""
    return [*map(np.concatenate, zip(*(run.between(low, high) for run in runs), strict=True))]
