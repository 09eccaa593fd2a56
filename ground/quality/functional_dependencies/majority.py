"""Group rows by one column, and find each group's majority value in another."""

from dataclasses import dataclass

import numpy as np

from ground.profiling.sorting import run_starts, sorted_with_positions
from ground.quality.functional_dependencies.screening import ABSENT
from ground.structure.domains.base import Mask
from ground.tables.buffers import Integers


@dataclass(frozen=True, slots=True, eq=False)
class Majorities:
    """Each group's majority value. Arrays have an entry for each row in a group of two or more."""

    rows: Integers
    size: Integers
    """The number of rows in its group."""
    support: Integers
    """How many of them share its value."""
    majority: Integers
    """How many of them hold the majority value."""
    majority_row: Integers
    """A row that holds that value."""
    inner: Mask
    """Whether its group has that value both before and after it."""
    groups: int
    error: float
    """The share of rows that are in a minority, not counting one row of each group."""
    spread: float
    """The share of rows that do not hold the commonest value of all."""
    clumping: float
    """How much more than random errors the minority rows cluster, in standard deviations."""

    @property
    def differs(self) -> Mask:
        return self.support < self.majority


def error_of(determinant: Integers, dependent: Integers) -> float:
    """The `error` that `find_majorities` would give, or 0 if it would give None."""
    pairs = np.sort(determinant.astype(np.int64) << 32 | dependent)
    pairs = pairs[pairs.searchsorted(0) :]  # ABSENT on either side makes a pair negative
    starts = run_starts(pairs)
    groups = run_starts(pairs[starts] >> 32)
    if len(groups) == len(starts):
        return 0.0
    majorities = np.maximum.reduceat(np.diff(starts, append=len(pairs)), groups)
    return (len(pairs) - int(majorities.sum())) / (len(pairs) - len(groups))


def find_majorities(determinant: Integers, dependent: Integers) -> Majorities | None:
    """The majorities of two columns of codes. None if no two rows share a determinant."""
    rows = np.flatnonzero((determinant != ABSENT) & (dependent != ABSENT))
    group = determinant.take(rows).astype(np.int64)
    sizes = np.bincount(group)
    shared = sizes.take(group) > 1
    rows, group = rows[shared], group[shared]
    if not len(rows):
        return None
    value = dependent.take(rows)
    pairs = group * (int(value.max()) + 1) + value
    ordered, order = sorted_with_positions(pairs)
    starts = run_starts(ordered)
    counts = np.diff(starts, append=len(rows))
    support = np.empty(len(rows), np.int64)
    support[order] = np.repeat(counts, counts)

    # Of the counts written to one group's slot, the largest is written last.
    _, rising = sorted_with_positions(counts)
    best = np.zeros(len(sizes), np.int64)
    best[group[order[starts[rising]]]] = rising
    won, groups = best.take(group), int((sizes > 1).sum())
    first, last = rows[order[starts]].take(won), rows[order[starts + counts - 1]].take(won)
    totals = sizes[sizes > 1]
    minorities = totals - counts[best[sizes > 1]]
    return Majorities(
        rows=rows,
        size=sizes.take(group),
        support=support,
        majority=counts.take(won),
        majority_row=first,
        inner=(first < rows) & (rows < last),
        groups=groups,
        error=float(minorities.sum()) / (len(rows) - groups),
        spread=float(1 - np.bincount(value).max() / len(rows)),
        clumping=max(_same_group_score(minorities, totals), _small_group_score(minorities, totals)),
    )


def _small_group_score(minorities: Integers, totals: Integers) -> float:
    """How far minority rows favour small groups. Random errors fall where most rows are."""
    ordered = np.sort(totals)
    share_as_small = ordered.cumsum()[ordered.searchsorted(totals, "right") - 1] / totals.sum()
    surprise, count = -np.dot(minorities, np.log(share_as_small)), minorities.sum()
    return float((surprise - count) / np.sqrt(max(1, count)))


def _same_group_score(minorities: Integers, totals: Integers) -> float:
    """How far pairs of minority rows in one group exceed what independent errors would give."""
    risk = minorities.sum() / totals.sum()
    pairs = (minorities * (minorities - 1)).sum() / 2
    means = totals * risk
    variance = (means**2 / 2 * (1 + 2 * means * (1 - totals / totals.sum()) ** 2)).sum()
    return float((pairs - (means**2).sum() / 2) / np.sqrt(1 + variance))
