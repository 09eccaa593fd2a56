"""Columns' distinct values, put in order of hash and reduced to quantiles.

The columns are laid end to end and worked on together, since on a small table numpy's calls cost
far more than their work.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ground.model.sketch import QUANTILES, Kind
from ground.profiling import Counts, hash_text
from ground.related.value_hashes import Hashed, clipped, hash_columns
from ground.tables.buffers import Floats, Hashes, Integers

LEVELS = np.linspace(0, 1, QUANTILES)


class Condensed(NamedTuple):
    """The arrays have an entry for each value, in rising order of hash."""

    hashed: Hashed
    """Of each spelling, in the order given."""
    hashes: Hashes
    places: Integers
    """Where one spelling of the value stood."""
    counts: NDArray[np.uint32]
    spellings: NDArray[np.uint8]
    quantiles: Floats


def condense(columns: Sequence[Counts]) -> list[Condensed]:
    """Merge the spellings of each value, in columns that have at least one."""
    hashed = hash_columns([column.values for column in columns])
    starts = [0, *accumulate(map(len, columns))]
    places, order = _sorting([each.hashes for each in hashed])
    hashes = np.concatenate([each.hashes for each in hashed])[order]

    is_first = np.append(True, hashes[1:] != hashes[:-1])
    is_first[starts[:-1]] = True
    firsts = is_first.nonzero()[0]
    hashes, places = hashes[firsts], places[firsts]

    counts = np.concatenate([column.counts for column in columns])
    counts = np.add.reduceat(counts[order], firsts).astype(np.uint32)
    marks = np.zeros(len(order), np.uint8)
    for column, each, start in zip(columns, hashed, starts, strict=False):
        if each.respelled:
            marks[start : start + len(column)] = _marks(column.text, each.kind)
    marks = np.add.reduceat(marks[order], firsts, dtype=np.uint8)

    stretches = (slice(*ends) for ends in pairwise(firsts.searchsorted(starts).tolist()))
    return [
        Condensed(each, hashes[own], places[own], counts[own], marks[own], quantiles)
        for each, own, quantiles in zip(hashed, stretches, _quantiles(columns, hashed), strict=True)
    ]


def _sorting(arrays: Sequence[Hashes] | Sequence[Floats]) -> tuple[Integers, Integers]:
    """The order that sorts each array: by place within it, and by place among them all."""
    sizes = [*map(len, arrays)]
    within = np.concatenate([array.argsort() for array in arrays])
    return within, within + np.repeat([0, *accumulate(sizes[:-1])], sizes)


def _marks(text: pa.Array, kind: Kind) -> Hashes:
    """A small hash of each spelling, or 0 for a word in lower case without padding."""
    text = clipped(text)
    marks = hash_text(text) % 255 + 1
    if kind == "text":
        plain = pc.equal(text, pc.utf8_lower(pc.utf8_trim_whitespace(text)))
        marks[plain.to_numpy(zero_copy_only=False)] = 0
    return marks


def _quantiles(columns: Sequence[Counts], hashed: Sequence[Hashed]) -> list[Floats]:
    """Of each column's finite numbers. Empty if it has none."""
    found = [np.zeros(0)] * len(columns)
    numeric = {at: each.numbers for at, each in enumerate(hashed) if each.numbers is not None}
    if not numeric:
        return found
    _, order = _sorting([*numeric.values()])
    numbers = np.concatenate([*numeric.values()])[order]
    counts = np.concatenate([columns[at].counts for at in numeric])[order]
    below = (counts * np.isfinite(numbers)).cumsum()
    through = below[np.cumsum([*map(len, numeric.values())]) - 1]
    before = np.append(0, through[:-1])
    ranks = np.ceil(np.outer(through - before, LEVELS)).astype(np.int64)
    picked = numbers.take(below.searchsorted(before[:, None] + np.maximum(ranks, 1)), mode="clip")
    for at, quantiles, any_finite in zip(numeric, picked, through > before, strict=True):
        if any_finite:
            found[at] = quantiles
    return found
