"""How much of one column is in another, judged on the hashes that both sketches cover."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ground.model.match import Normalisation
from ground.model.sketch import HASH_BYTES
from ground.related.sketch_view import ColumnView

# Fewer values than this are too few to estimate a share from.
MIN_SAMPLE = 5
# The share that is assumed of text with the right shape, when no value of it can be checked.
UNCHECKED = 0.5


@dataclass(frozen=True, slots=True)
class Overlap:
    """`values` and `rows` are shares of the column's distinct values and of its filled rows.

    `shared` counts the values that were seen in both, out of `checked`.
    """

    shared: int
    checked: int
    values: float
    rows: float


def overlap(column: ColumnView, other: ColumnView) -> Overlap:
    """How much of `column` is in `other`. Exact if both sketches are complete."""
    checked = len(column.hashes)
    if not other.sketch.complete:
        checked = int(column.hashes.searchsorted(other.limit, "right"))
    if checked < min(MIN_SAMPLE, len(column.hashes)) and (share := _within_range(column, other)):
        return Overlap(0, checked, share, share)
    if not checked and column.sketch.shapes[:HASH_BYTES] == other.sketch.shapes[:HASH_BYTES] != b"":
        return Overlap(0, 0, UNCHECKED, UNCHECKED)
    if not checked or not len(other.hashes):
        return Overlap(0, checked, 0, 0)
    hashes = column.hashes[:checked]
    found = other.hashes.take(other.hashes.searchsorted(hashes), mode="clip") == hashes
    shared = int(np.count_nonzero(found))
    if not shared or shared == checked or not column.sketch.counts:
        return Overlap(shared, checked, shared / checked, shared / checked)
    counts = column.counts[:checked]
    return Overlap(shared, checked, shared / checked, int(counts @ found) / int(counts.sum()))


def normalised(column: ColumnView, other: ColumnView) -> Normalisation | None:
    """What must be normalised before the two columns' values are equal."""
    types = {column.sketch.data_type, other.sketch.data_type}
    if len(types) > 1:
        return "type"
    _, here, there = np.intersect1d(column.hashes, other.hashes, return_indices=True)
    alike = np.array_equal(_raw_text_hashes(column)[here], _raw_text_hashes(other)[there])
    return None if alike else "case or padding"


def _raw_text_hashes(column: ColumnView) -> NDArray[np.uint8]:
    return np.frombuffer(column.sketch.spellings or bytes(len(column.hashes)), np.uint8)


def _within_range(column: ColumnView, other: ColumnView) -> float:
    """The share of `column` that `other` holds, if it fills its range as densely everywhere."""
    if not column.extent or not other.extent:
        return 0.0
    low, high = other.extent
    inside = np.mean((low <= column.quantiles) & (column.quantiles <= high))
    return float(inside * other.density)
