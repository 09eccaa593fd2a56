"""Find a column's valid patterns one after another, until only pattern violations are left."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ground.structure.domains import Domain
from ground.structure.domains.base import fits
from ground.structure.inference import Sample, infer_structure
from ground.structure.structures import ANY_TEXT, PROSE, Structure
from ground.tables.buffers import Integers

MAX_PATTERNS = 4
# A further pattern is valid if it covers this share of the rows, and this many.
MIN_SHARE = 0.05
MIN_ROWS = 3
# A code with an optional ending, such as N29129 beside N725MQ, needs less.
VARIANT_SHARE = 0.005
# If more than this share of rows fit no pattern, the column also holds free text.
MAX_UNMATCHED = 0.3
# Beside free text, structures are worth showing only if one takes this share of the rows.
MIN_MAIN = 0.4
SAMPLE_SIZE = 48
NO_PATTERN = -1


def find_patterns(text: pa.Array, counts: Integers, domains: Sequence[Domain]) -> list[Structure]:
    """The structures of these distinct values, in the order in which a value is tried."""
    rows = left = int(counts.sum())
    patterns: list[Structure] = []
    main = 0
    while (
        left
        and len(patterns) < MAX_PATTERNS
        and (not patterns or left >= max(MIN_ROWS, VARIANT_SHARE * rows))
    ):
        pattern = infer_structure(_sample(text, counts), domains)
        if pattern is ANY_TEXT:
            break
        unmatched = np.flatnonzero(~fits(text, pattern.regex))
        if len(unmatched) and pattern.is_prose:
            others = np.flatnonzero(~fits(text, PROSE.regex))
            if len(others) <= len(unmatched):
                pattern, unmatched = PROSE, others
        taken = left - int(counts[unmatched].sum())
        if patterns and taken < max(MIN_ROWS, _share_needed(pattern, patterns[0]) * rows):
            break
        patterns.append(pattern)
        main = max(main, taken)
        left -= taken
        if not patterns[0].is_rigid:
            break
        if left:
            text, counts = text.take(unmatched), counts[unmatched]
    if patterns and left <= MAX_UNMATCHED * rows:
        return patterns
    return [*patterns, ANY_TEXT] if patterns and main >= MIN_MAIN * rows else [ANY_TEXT]


def _share_needed(pattern: Structure, first: Structure) -> float:
    """A loose pattern would absorb the violations of a rigid one, so it must cover more rows."""
    if pattern.is_rigid and _differ_by_an_ending(pattern, first):
        return VARIANT_SHARE
    return MIN_SHARE if pattern.is_rigid else 2 * MIN_SHARE if pattern.is_prose else MAX_UNMATCHED


def assign_patterns(text: pa.Array, patterns: Sequence[Structure]) -> Integers:
    """For each value, the index in `patterns` of the first that it fits, or NO_PATTERN."""
    indices = np.full(len(text), NO_PATTERN)
    for index in reversed(range(len(patterns))):
        pattern = patterns[index]
        indices[slice(None) if pattern is ANY_TEXT else fits(text, pattern.regex)] = index
    return indices


def _differ_by_an_ending(one: Structure, other: Structure) -> bool:
    """Whether two code patterns are the same, except that one has more parts at the end."""
    short, long = sorted((one, other), key=lambda pattern: len(pattern.parts))
    outlines = [
        [part.constant or type(part.token) for part in pattern.parts] for pattern in (short, long)
    ]
    goes_on = len(long.parts) > len(short.parts) and long.parts[-1].constant is None
    return goes_on and short.is_code and outlines[1][: len(short.parts)] == outlines[0]


def _sample(text: pa.Array, counts: Integers) -> Sample:
    """Values from across the column, each weighed by the logarithm of its count.

    By plain count, one common value would decide the structure. Unweighted, rare errors would.
    """
    weights = (1 + np.log2(counts)).cumsum()
    size = min(SAMPLE_SIZE, int(weights[-1]))
    indices = weights.searchsorted((np.arange(size) + 0.5) * (weights[-1] / size))
    return Counter(text.take(indices).to_pylist())
