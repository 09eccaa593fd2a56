"""Values in no order, with the count of each."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ground.profiling.spill import Spill
from ground.tables.buffers import Integers


class ValueCounts(NamedTuple):
    """Values that are not null, and the count of each. If `counts` is None, each is 1."""

    values: pa.Array
    counts: Integers | None = None

    @property
    def weights(self) -> Integers:
        return np.ones(len(self.values), np.int64) if self.counts is None else self.counts

    def filter(self, keep: np.ndarray | pa.Array) -> "ValueCounts":
        counts = None if self.counts is None else self.counts[np.asarray(keep)]
        return ValueCounts(self.values.filter(keep), counts)

    def stored(self, spill: Spill) -> Callable[[], "ValueCounts"]:
        """Spill these counts to disk, and return a function that reads them back."""
        values = spill.put_arrow(self.values)
        counts = None if self.counts is None else spill.put_integers(self.counts)
        return lambda: ValueCounts(values(), counts.read() if counts else None)


Loader = Callable[[], ValueCounts]  # reads counts back from the disk, or from memory


def concat_counts(batches: Sequence[ValueCounts]) -> ValueCounts:
    if len(batches) == 1:
        return batches[0]
    values = pa.concat_arrays([batch.values for batch in batches])
    if all(batch.counts is None for batch in batches):
        return ValueCounts(values)
    return ValueCounts(values, np.concatenate([batch.weights for batch in batches]))


def merge_counts(known: ValueCounts, cells: ValueCounts) -> ValueCounts:
    """Total equal values in Arrow's hash table. Those of `known` are distinct, and stay first."""
    both = pa.chunked_array([known.values, cells.values])
    if cells.counts is not None:
        encoded = both.combine_chunks().dictionary_encode()
        totals = np.bincount(encoded.indices, np.append(known.weights, cells.counts))
        return ValueCounts(encoded.dictionary, totals.astype(np.int64))
    values, found = both.value_counts().flatten()
    counts = found.to_numpy().copy()
    counts[: len(known.values)] += known.weights - 1
    return ValueCounts(values, counts)


@cache
def empty_counts(kind: pa.DataType) -> ValueCounts:
    return ValueCounts(pa.array([], kind), np.zeros(0, np.int64))


def as_value_counts(cells: pa.Array) -> ValueCounts:
    """Cells as ValueCounts. A dictionary array is counted here, by its indices."""
    if not isinstance(cells, pa.DictionaryArray):
        return ValueCounts(cells)
    counts = np.bincount(cells.indices, minlength=len(cells.dictionary))
    return ValueCounts(cells.dictionary, counts).filter(counts > 0)
