"""Counting integers by sorting them, in runs that spill to disk and merge by range."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ground.profiling.sorting import run_starts, sorted_with_positions
from ground.profiling.spill import Spill
from ground.profiling.spilled_runs import SpilledRun, key_ranges
from ground.tables.buffers import Integers
from ground.tables.threads import in_parallel

PART_KEYS = 1 << 18  # loaded at once: 4 MB with their counts
MIN_TALLIED = 512  # fewer keys are always sorted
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
    if len(keys) > MIN_TALLIED and int(keys.max()) - int(low := keys.min()) < 2 * len(keys):
        totals = np.bincount(keys - low, counts)
        present = (totals > 0).nonzero()[0]
        return SortedRun(present + low, totals[present].astype(np.int64, copy=False))
    if counts is None or counts.max() == 1:
        keys, counts = np.sort(keys), None
    elif few_runs or len(keys) <= MIN_TALLIED:
        order = keys.argsort(kind="stable")
        keys, counts = keys.take(order), counts.take(order)
    else:
        keys, order = sorted_with_positions(keys)
        counts = counts.take(order)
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
        self._spilled: list[SpilledRun] = []

    @property
    def held_bytes(self) -> int:
        return KEY_BYTES * len(self._known.keys)

    @property
    def spilled(self) -> bool:
        return bool(self._spilled)

    def add(self, run: SortedRun, max_bytes: int) -> None:
        """Count these too, and spill the counts if they take more than `max_bytes` bytes."""
        self._known = merge_runs([self._known, run])
        if self._spilled or self.held_bytes > max_bytes:  # one spill predicts more
            self.spill_run(self._known)
            self._known = EMPTY

    def spill_run(self, run: SortedRun) -> None:
        """Count these too, and spill them at once. Threads may call this together."""
        if len(run.keys):
            self._spilled.append(SpilledRun(self._spill, *run))

    def finish(self) -> Totals:
        """End the count. The runs depend only on the keys, and not on what was spilled."""
        if not self._spilled:
            keys, counts = self._known
            spans = (slice(at, at + PART_KEYS) for at in range(0, len(keys) or 1, PART_KEYS))
            runs = [partial(SortedRun, keys[span], counts[span]) for span in spans]
            return Totals(runs, len(keys), int(counts.sum()))
        self.spill_run(self._known)
        merged, cells = zip(*in_parallel(self._merge, key_ranges(self._spilled)), strict=True)
        *firsts, distinct = accumulate(map(len, merged), initial=0)

        def load(start: int) -> SortedRun:
            pieces = [
                run.read(max(0, start - first), start + PART_KEYS - first)
                for run, first in zip(merged, firsts, strict=True)
                if start - len(run) < first < start + PART_KEYS
            ]
            return SortedRun(*map(np.concatenate, zip(*pieces, strict=True)))

        starts = range(0, distinct, PART_KEYS)
        return Totals([partial(load, start) for start in starts], distinct, sum(cells))

    def _merge(self, span: tuple[int, int]) -> tuple[SpilledRun, int]:
        merged = merge_runs([SortedRun(*run.between(*span)) for run in self._spilled])
        return SpilledRun(self._spill, *merged), int(merged.counts.sum())
