"""Rows that share a value in one column vote on their value in another."""

from dataclasses import dataclass

import numpy as np

from ground.profiling.sorting import run_starts, sorted_with_places
from ground.quality.functional_dependencies.encoded_columns import ABSENT
from ground.structure.domains.base import Mask
from ground.tables.buffers import Integers


@dataclass(frozen=True, slots=True, eq=False)
class Vote:
    """The outcome of one vote. Each array has an entry for each row that took part."""

    rows: Integers
    size: Integers
    """The rows of its group."""
    support: Integers
    """The rows of its group that share its value."""
    majority: Integers
    """The rows of its group that hold the group's commonest value."""
    winner: Integers
    """A row that holds that value."""
    inner: Mask
    """Whether its group has that value both before and after it."""
    groups: int
    error: float
    """The share of rows that dissent, not counting one row of each group."""
    spread: float
    """The share of rows that do not hold the commonest value of all."""
    clumping: float
    """By how many standard deviations dissent keeps to some groups more than faults would."""

    @property
    def dissent(self) -> Mask:
        return self.support < self.majority


def error_of(determinant: Integers, dependent: Integers) -> float:
    """The `error` that a vote would have, or 0 if there would be none."""
    pairs = np.sort(determinant.astype(np.int64) << 32 | dependent)
    pairs = pairs[pairs.searchsorted(0) :]  # ABSENT on either side makes a pair negative
    starts = run_starts(pairs)
    groups = run_starts(pairs[starts] >> 32)
    if len(groups) == len(starts):
        return 0.0
    majorities = np.maximum.reduceat(np.diff(starts, append=len(pairs)), groups)
    return (len(pairs) - int(majorities.sum())) / (len(pairs) - len(groups))


def vote(determinant: Integers, dependent: Integers) -> Vote | None:
    """Count the votes of two columns of codes. None if no two rows share a determinant."""
    rows = np.flatnonzero((determinant != ABSENT) & (dependent != ABSENT))
    group = determinant.take(rows).astype(np.int64)
    sizes = np.bincount(group)
    shared = sizes.take(group) > 1
    rows, group = rows[shared], group[shared]
    if not len(rows):
        return None
    value = dependent.take(rows)
    pairs = group * (int(value.max()) + 1) + value
    ordered, order = sorted_with_places(pairs)
    starts = run_starts(ordered)
    tallies = np.diff(starts, append=len(rows))
    support = np.empty(len(rows), np.int64)
    support[order] = np.repeat(tallies, tallies)

    # Of the tallies written to one group's slot, the largest is written last.
    _, rising = sorted_with_places(tallies)
    best = np.zeros(len(sizes), np.int64)
    best[group[order[starts[rising]]]] = rising
    won, groups = best.take(group), int((sizes > 1).sum())
    first, last = rows[order[starts]].take(won), rows[order[starts + tallies - 1]].take(won)
    voters = sizes[sizes > 1]
    dissenters = voters - tallies[best[sizes > 1]]
    return Vote(
        rows=rows,
        size=sizes.take(group),
        support=support,
        majority=tallies.take(won),
        winner=first,
        inner=(first < rows) & (rows < last),
        groups=groups,
        error=float(dissenters.sum()) / (len(rows) - groups),
        spread=float(1 - np.bincount(value).max() / len(rows)),
        clumping=max(_pairing(dissenters, voters), _smallness(dissenters, voters)),
    )


def _smallness(dissenters: Integers, voters: Integers) -> float:
    """How far dissent keeps to small groups. Faults fall mostly where most of the rows are."""
    ordered = np.sort(voters)
    share_as_small = ordered.cumsum()[ordered.searchsorted(voters, "right") - 1] / voters.sum()
    surprise, count = -np.dot(dissenters, np.log(share_as_small)), dissenters.sum()
    return float((surprise - count) / np.sqrt(max(1, count)))


def _pairing(dissenters: Integers, voters: Integers) -> float:
    """Pairs of dissenters in one group, against the number expected if each row had one risk."""
    risk = dissenters.sum() / voters.sum()
    pairs = (dissenters * (dissenters - 1)).sum() / 2
    means = voters * risk
    variance = (means**2 / 2 * (1 + 2 * means * (1 - voters / voters.sum()) ** 2)).sum()
    return float((pairs - (means**2).sum() / 2) / np.sqrt(1 + variance))
