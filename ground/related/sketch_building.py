"""Choose the values for each column's sketch, sort them by hash, and compute quantiles.

The columns are concatenated and processed together, since on a small table numpy's calls cost far
more than their work.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ground.model.sketch import QUANTILES, Kind
from ground.profiling import ColumnCounts, Counts, TableCounts, as_text, hash_text
from ground.related.value_hashes import Hashed, clipped, hash_columns, hash_values
from ground.tables.buffers import Floats, Hashes, Integers

MAX_CANDIDATES = 8192  # twice what a sketch keeps, since a value may be written in several ways
# Hashing this many different sentences would cost more than all the rest, and they are no key.
# Such a column is sketched from the table's sample.
PROSE_DISTINCT, PROSE_SPACES = 1_000_000, 3
LEVELS = np.linspace(0, 1, QUANTILES)


class Candidates(NamedTuple):
    counts: Counts
    are_all: bool
    """Whether they are all of the column's values, as the source writes them."""


class SortedValues(NamedTuple):
    """One column. The arrays have an entry for each value, in ascending order of hash."""

    hashed: Hashed
    """For each raw text, in the order given."""
    hashes: Hashes
    indices: Integers
    """The index of one raw text of the value."""
    counts: NDArray[np.uint32]
    text_hashes: NDArray[np.uint8]
    quantiles: Floats


def sort_by_hash(columns: Sequence[Counts]) -> list[SortedValues]:
    """Merge the raw texts that are the same value. Every column must have at least one."""
    hashed = hash_columns([column.values for column in columns])
    starts = [0, *accumulate(map(len, columns))]
    indices, order = _sorting([each.hashes for each in hashed])
    hashes = np.concatenate([each.hashes for each in hashed])[order]

    is_first = np.append(True, hashes[1:] != hashes[:-1])
    is_first[starts[:-1]] = True
    firsts = is_first.nonzero()[0]
    hashes, indices = hashes[firsts], indices[firsts]

    counts = np.concatenate([column.counts for column in columns])
    counts = np.add.reduceat(counts[order], firsts).astype(np.uint32)
    text_hashes = np.zeros(len(order), np.uint8)
    for column, each, start in zip(columns, hashed, starts, strict=False):
        if each.has_variants:
            text_hashes[start : start + len(column)] = _text_hashes(column.text, each.kind)
    text_hashes = np.add.reduceat(text_hashes[order], firsts, dtype=np.uint8)

    slices = (slice(*ends) for ends in pairwise(firsts.searchsorted(starts).tolist()))
    return [
        SortedValues(each, hashes[own], indices[own], counts[own], text_hashes[own], quantiles)
        for each, own, quantiles in zip(hashed, slices, _quantiles(columns, hashed), strict=True)
    ]


def _sorting(arrays: Sequence[Hashes] | Sequence[Floats]) -> tuple[Integers, Integers]:
    """The order that sorts each array: as indices within it, and within their concatenation."""
    sizes = [*map(len, arrays)]
    within = np.concatenate([array.argsort() for array in arrays])
    return within, within + np.repeat([0, *accumulate(sizes[:-1])], sizes)


def _text_hashes(text: pa.Array, kind: Kind) -> Hashes:
    """A one-byte hash of each raw text, or 0 for a word in lower case without padding."""
    text = clipped(text)
    text_hashes = hash_text(text) % 255 + 1
    if kind == "text":
        plain = pc.equal(text, pc.utf8_lower(pc.utf8_trim_whitespace(text)))
        text_hashes[plain.to_numpy(zero_copy_only=False)] = 0
    return text_hashes


def _quantiles(columns: Sequence[Counts], hashed: Sequence[Hashed]) -> list[Floats]:
    """The quantiles of each column's finite numbers. Empty if it has none."""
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


def sketch_candidates(column: ColumnCounts, table: TableCounts) -> Candidates:
    """The values to make a column's sketch from: those with the smallest hashes, and extremes."""
    if column.distinct_count <= MAX_CANDIDATES and len(column.loaders) == 1:
        return Candidates(next(column.parts()), True)
    if column.data_type == "string" and column.distinct_count > PROSE_DISTINCT:
        cells = as_text(table.sample[column.name].combine_chunks()).drop_null()
        values, counts = cells.value_counts().flatten()
        if (pc.mean(pc.count_substring(values, " ")).as_py() or 0) >= PROSE_SPACES:
            return Candidates(_smallest(len(values), Counts(values, counts.to_numpy())), False)
    few = column.map_parts(partial(_smallest, column.distinct_count))
    values = pa.concat_arrays([part.values for part in few])
    return Candidates(Counts(values, np.concatenate([part.counts for part in few])), False)


def _smallest(distinct: int, part: Counts) -> Counts:
    """One part's candidates. Hashes are uniform, so the column's `distinct` gives the cut-off."""
    if not len(part):
        return part
    values = clipped(part.values) if part.values.type == pa.string() else part.values
    _, hashes, numbers, _ = hash_values(values)
    ceiling = np.uint64((2**64 - 1) * MAX_CANDIDATES // max(distinct, MAX_CANDIDATES))
    chosen = hashes <= max(ceiling, hashes.min())
    if numbers is not None:
        for extreme in (np.fmin, np.fmax):
            chosen[(numbers == extreme.reduce(numbers)).argmax()] = True
    indices = chosen.nonzero()[0]
    return Counts(values.take(indices), part.counts[indices])
