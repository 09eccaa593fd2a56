"""Counted values in no order, merged in Arrow's hash table."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ground.profiling.spill import Spill
from ground.tables.buffers import Integers, size_of


class Bag(NamedTuple):
    """Values, none null, and the count of each. Without counts, each is one."""

    values: pa.Array
    counts: Integers | None = None

    @property
    def weights(self) -> Integers:
        return np.ones(len(self.values), np.int64) if self.counts is None else self.counts

    def size(self) -> int:
        """The bytes that it takes, with a count for each value."""
        return size_of(self.values) + 8 * len(self.values)

    def filter(self, keep: np.ndarray | pa.Array) -> "Bag":
        counts = None if self.counts is None else self.counts[np.asarray(keep)]
        return Bag(self.values.filter(keep), counts)

    def stored(self, spill: Spill) -> Callable[[], "Bag"]:
        """Set the bag aside. The result reads it back."""
        values = spill.put_arrow(self.values)
        counts = None if self.counts is None else spill.put_integers(self.counts)
        return lambda: Bag(values(), counts.read() if counts else None)


def concatenated(bags: Sequence[Bag]) -> Bag:
    if len(bags) == 1:
        return bags[0]
    values = pa.concat_arrays([bag.values for bag in bags])
    if all(bag.counts is None for bag in bags):
        return Bag(values)
    return Bag(values, np.concatenate([bag.weights for bag in bags]))


def merged(known: Bag, bags: Sequence[Bag]) -> Bag:
    """Total the counts of equal values. Those of `known` are distinct already."""
    everything = [known, *bags] if len(known.values) or not bags else bags
    cells = pa.chunked_array([bag.values for bag in everything], known.values.type)
    if any(bag.counts is not None for bag in bags):
        encoded = cells.combine_chunks().dictionary_encode()
        weights = np.concatenate([bag.weights for bag in everything])
        return Bag(encoded.dictionary, np.bincount(encoded.indices, weights).astype(np.int64))
    values, found = cells.value_counts().flatten()
    counts = found.to_numpy()
    if len(known.values):
        # Arrow lists values as it first meets them, so the known ones come first.
        counts = counts.copy()
        counts[: len(known.values)] += known.weights - 1
    return Bag(values, counts)


@cache
def empty_bag(kind: pa.DataType) -> Bag:
    return Bag(pa.array([], kind), np.zeros(0, np.int64))


def bag_of(cells: pa.Array) -> Bag:
    """Cells as a bag. Those of a dictionary array are counted here, by their codes."""
    if not isinstance(cells, pa.DictionaryArray):
        return Bag(cells)
    counts = np.bincount(cells.indices, minlength=len(cells.dictionary))
    return Bag(cells.dictionary, counts).filter(counts > 0)
