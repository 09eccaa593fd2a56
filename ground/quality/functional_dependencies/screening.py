"""Dependencies that seem to hold, judged from random pairs of rows that share a determinant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ground.profiling.sorting import sorted_with_places
from ground.quality.functional_dependencies.encoded_columns import ABSENT, Ballots
from ground.tables.buffers import Floats, Integers

SCREENED_ROWS = 4096
SCREENED_PAIRS = 400
MIN_PAIRS = 15
STRONG = 0.6
# A weaker dependency counts only where the rows of a group are several reports of one thing:
# where the determinant is followed by at least REPORTED_COLUMNS columns of many values each, and
# by all the others but one, such as who reported.
WEAK = 0.2
REPORTED_COLUMNS = 3
MIN_REPORTS = 5
MAX_CHANCE = 0.1


@dataclass(frozen=True, slots=True)
class Dependency:
    """`strength` is how far rows of one group go from agreeing by chance to agreeing always."""

    determinant: str
    dependent: str
    strength: float
    reports: bool


def screen(
    ballots: Ballots, determinants: Sequence[str], names: Sequence[str]
) -> Iterator[Dependency]:
    """Try each of `determinants`, which are among `names`, against all of `names` at once."""
    rows = _shuffled(len(ballots.rows))
    codes = np.stack([ballots[name].take(rows) for name in names], axis=1)
    some = codes[: 4 * SCREENED_PAIRS]
    chance = _agreement(some[1:], some[:-1])
    for determinant in determinants:
        at = names.index(determinant)
        ordered, order = sorted_with_places(codes[:, at])
        pairs = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != ABSENT))
        if len(pairs) < MIN_PAIRS:
            continue
        repeated = len(pairs) >= len(rows) * (1 - 1 / MIN_REPORTS)
        pairs = pairs[:: len(pairs) // SCREENED_PAIRS + 1]
        agreement = _agreement(codes.take(order[pairs], 0), codes.take(order[pairs + 1], 0))
        strengths = (agreement - chance) / (1.001 - chance)
        strengths[at] = 0
        follows = (strengths >= WEAK) & (chance < MAX_CHANCE)
        reports = repeated and bool(follows.sum() >= max(REPORTED_COLUMNS, len(names) - 2))
        for other in np.flatnonzero((strengths >= STRONG) | (follows & reports)).tolist():
            yield Dependency(determinant, names[other], strengths[other], reports)


@lru_cache(maxsize=64)
def _shuffled(size: int) -> Integers:
    """Rows in no order: neighbours in a file agree on much, whatever their determinant."""
    return np.random.default_rng(0).choice(size, min(size, SCREENED_ROWS), replace=False)


def _agreement(left: Integers, right: Integers) -> Floats:
    """For each column, the share of the pairs with two votes in which they are equal."""
    voted = (left | right) >= 0
    agreed = (left == right) & voted
    return np.asarray(agreed.sum(axis=0) / np.maximum(voted.sum(axis=0), MIN_PAIRS))
