"""Counting integers by sorting them, in runs that spill to disk and merge by range."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ground.profiling.sorting import run_starts
from ground.profiling.spill import Spill
from ground.tables.buffers import Integers
from ground.tables.threads import in_parallel

# A spilled run keeps every Nth key in memory (fence pointers), to read only the range wanted.
FENCE_GAP = 512
# Keys merged at once: 4 MB with their counts.
PART_KEYS = 1 << 18
KEY_BYTES = 16  # with its count
FEW_RUNS = 8  # up to this many sorted runs, a stable sort is the quickest merge


class SortedRun(NamedTuple):
    """Distinct sort keys in ascending order, and the count of each."""

    keys: Integers
    counts: Integers


class Totals(NamedTuple):
    """A finished count. Each of `runs` loads one range of it, and the ranges rise."""

    runs: Sequence[Callable[[], SortedRun]]
    distinct: int
    cells: int


EMPTY = SortedRun(np.zeros(0, np.int64), np.zeros(0, np.int64))


def sorted_run(
    keys: Integers, counts: Integers | None = None, *, few_runs: bool = False
) -> SortedRun:
    """Sort the keys and total the `counts` of equal ones. Without counts, each is 1.

    `few_runs` says that the keys are a few sorted runs, which a stable sort merges quickly.
    """
    if not len(keys):
        return EMPTY
    if len(keys) > FENCE_GAP and int(keys.max()) - int(low := keys.min()) < 2 * len(keys):
        totals = np.bincount(keys - low, counts)
        present = (totals > 0).nonzero()[0]
        return SortedRun(present + low, totals[present].astype(np.int64, copy=False))
    if counts is None or counts.max() == 1:
        keys, counts = np.sort(keys), None
    else:
        order = keys.argsort(kind="stable" if few_runs else None)
        keys, counts = keys.take(order), counts.take(order)
    starts = run_starts(keys)
    if len(starts) == len(keys):
        return SortedRun(keys, np.ones(len(keys), np.int64) if counts is None else counts)
    if counts is None:
        return SortedRun(keys.take(starts), np.diff(starts, append=len(keys)))
    return SortedRun(keys.take(starts), np.add.reduceat(counts, starts))


def merge_runs(runs: Sequence[SortedRun]) -> SortedRun:
    runs = [run for run in runs if len(run.keys)]
    if len(runs) < 2:
        return runs[0] if runs else EMPTY
    keys, counts = map(np.concatenate, zip(*runs, strict=True))
    return sorted_run(keys, counts, few_runs=len(runs) <= FEW_RUNS)


class IntegerCounter:
    """Counts any number of 64-bit keys in bounded memory, by spilling sorted runs to disk."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._known = EMPTY
        self._spilled: list[_SpilledRun] = []

    @property
    def held_bytes(self) -> int:
        return KEY_BYTES * len(self._known.keys)

    @property
    def spilled(self) -> bool:
        return bool(self._spilled)

    @property
    def total_bytes(self) -> int:
        return self.held_bytes + KEY_BYTES * sum(run.distinct for run in self._spilled)

    def add(self, run: SortedRun, max_bytes: int) -> None:
        """Count these too, and spill the counts if they take more than `max_bytes` bytes."""
        self._known = merge_runs([self._known, run])
        if self._spilled or self.held_bytes > max_bytes:  # one spill predicts more
            self.spill_run(self._known)
            self._known = EMPTY

    def spill_run(self, run: SortedRun) -> None:
        """Count these too, and spill them at once. Threads may call this together."""
        if len(run.keys):
            self._spilled.append(_SpilledRun(self._spill, run))

    def between(self, low: int, high: int) -> SortedRun:
        """The totals of the keys from `low` to `high`, both included."""
        known = self._known
        span = _span(known.keys, low, high)
        spilled = [run.between(low, high) for run in self._spilled]
        return merge_runs([SortedRun(known.keys[span], known.counts[span]), *spilled])

    def finish(self) -> Totals:
        """End the count."""
        if not self._spilled:
            known = self._known
            return Totals([lambda: known], len(known.keys), int(known.counts.sum()))
        known_fences = self._known.keys[::FENCE_GAP]
        fences = np.sort(np.concatenate([known_fences, *(run.fences for run in self._spilled)]))
        bounds = sorted({*fences[:: PART_KEYS // FENCE_GAP].tolist(), 2**63})
        parts = in_parallel(self._merge, list(pairwise(bounds)))
        return Totals(
            [part.read for part in parts],
            sum(part.distinct for part in parts),
            sum(part.cells for part in parts),
        )

    def _merge(self, span: tuple[int, int]) -> "_SpilledRun":
        low, end = span
        return _SpilledRun(self._spill, self.between(low, end - 1))


class _SpilledRun:
    def __init__(self, spill: Spill, run: SortedRun) -> None:
        self.fences = run.keys[::FENCE_GAP].copy()
        self.distinct, self.cells = len(run.keys), int(run.counts.sum())
        self._last = int(run.keys[-1])
        self._ranks, self._counts = map(spill.put_integers, run)

    def read(self) -> SortedRun:
        return SortedRun(self._ranks.read(), self._counts.read())

    def between(self, low: int, high: int) -> SortedRun:
        if high < self.fences[0] or self._last < low:
            return EMPTY
        start = max(0, int(self.fences.searchsorted(low)) - 1) * FENCE_GAP
        keys = self._ranks.read(start, int(self.fences.searchsorted(high, "right")) * FENCE_GAP)
        span = _span(keys, low, high)
        return SortedRun(keys[span], self._counts.read(start + span.start, start + span.stop))


def _span(keys: Integers, low: int, high: int) -> slice:
    return slice(int(keys.searchsorted(low)), int(keys.searchsorted(high, "right")))
