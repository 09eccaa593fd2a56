"""Dimensions: the nesting level of each value, and the auto join that pairs values by it.

The rows of a table are a dimension within the whole table, or within its groups. INFLATE adds a
dimension within another, and a reduction removes one. So dimensions form a tree, and two values can
be joined when the dimension of one is an ancestor of the other's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ground.model.errors import Invalid
from ground.tables.nested.values import Indices, inflate, is_collection, members, to_text
from ground.wrangling.algebra.conversion import scatter, unify_types
from ground.wrangling.algebra.limits import CELL_BYTES, check_limits, check_take
from ground.wrangling.algebra.text_cells import text_of

Mask = NDArray[np.bool_]

ITEM_BYTES = 4 * CELL_BYTES  # an inflated item has a key, and its parent in two forms


@dataclass(slots=True, eq=False)
class Dimension:
    size: int
    parent: "Dimension | None" = None
    parents: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """For each member, its member of `parent`. In an inflated dimension these are sorted."""
    keys: pa.Array | None = None
    """If it was inflated, each item's index or key. Null for the filler of an empty array."""
    collections: pa.Array | None = None
    """If it was inflated, the arrays or maps that it came from."""
    kept: Mask | None = None
    """The members that a WHERE has let through, if one has been applied."""

    def ancestry(self) -> list["Dimension"]:
        """This dimension and those that it lies within, innermost first."""
        return [self, *self.parent.ancestry()] if self.parent else [self]

    def selected(self) -> Mask:
        """The members that no WHERE has removed, at this level or above."""
        selected = np.ones(self.size, np.bool_) if self.kept is None else self.kept
        return selected & self.parent.selected()[self.parents] if self.parent else selected

    def countable(self) -> Mask:
        """The members that a reduction counts."""
        selected = self.selected()
        return selected if self.keys is None else selected & np.asarray(self.keys.is_valid())

    def keep(self, wanted: Mask) -> None:
        """Filter out the other members, and any parent left empty, except the root."""
        self.kept = wanted if self.kept is None else self.kept & wanted
        if self.parent and self.parent.parent:
            self.parent.keep(np.bincount(self.parents[self.kept], minlength=self.parent.size) > 0)


@dataclass(frozen=True, slots=True, eq=False)
class Values:
    """One value, or null for undefined, for each member of a dimension."""

    array: pa.Array
    dimension: Dimension

    def within(self, inner: Dimension) -> pa.Array:
        """These values repeated for the members of a dimension that lies within theirs."""
        if inner is self.dimension:
            return self.array
        owners = inner.parents
        for between in inner.ancestry()[1 : -len(self.dimension.ancestry())]:
            owners = between.parents[owners]
        check_take([self.array], owners)
        return self.array.take(owners)


def auto_join(values: Sequence[Values]) -> tuple[list[pa.Array], Dimension]:
    """Pair values that share an origin. Raises Invalid rather than cross-join two arrays."""
    inner = max((each.dimension for each in values), key=lambda found: len(found.ancestry()))
    if not all(each.dimension in inner.ancestry() for each in values):
        raise Invalid(
            "Two different arrays are inflated side by side, and their items do not pair up. "
            "Reduce one of them, or ask for every combination by inflating one after the other: "
            "SELECT a, INFLATE(b) FROM (SELECT INFLATE(a) AS a, b FROM data)."
        )
    arrays, size = [], 0
    for each in values:
        arrays.append(each.within(inner))
        check_limits(size := size + arrays[-1].nbytes)
    return arrays, inner


def inflated(values: Values) -> Values:
    """The items of arrays or maps, in a new dimension.

    An empty array gets one null item, so that the rest of its row is not lost.
    """
    collections = _collections(values.array)
    check_limits(ITEM_BYTES * len(collections.values))
    found = inflate(collections)
    lengths = np.bincount(found.parents, minlength=len(collections))
    parents = np.repeat(np.arange(len(lengths)), np.maximum(lengths, 1))
    items, keys = found.items, found.keys
    if len(parents) > len(items):
        real = np.flatnonzero(lengths[parents])
        items, keys = (scatter(array, real, len(parents)) for array in (items, keys))
    return Values(items, Dimension(len(parents), values.dimension, parents, keys, collections))


def _collections(values: pa.Array) -> pa.Array:
    kinds = members(values)
    found = kinds.get("array", kinds.get("object", pa.nulls(len(values), pa.list_(pa.null()))))
    return found if is_collection(found.type) else _record_as_map(found)


def _record_as_map(records: pa.Array) -> pa.Array:
    size, width = len(records), records.type.num_fields
    items = interleave(records.flatten()) if width else pa.nulls(0)
    present = np.flatnonzero(items.is_valid())
    keys = pa.array(records.type.names, pa.string()).take(present % max(width, 1))
    offsets = np.searchsorted(present, np.arange(size + 1) * width).astype(np.int32)
    return pa.MapArray.from_arrays(offsets, keys, items.take(present), mask=records.is_null())


def interleave(columns: Sequence[pa.Array]) -> pa.Array:
    """The cells of some columns, row by row."""
    by_column = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1)
    return pa.concat_arrays(unify_types(columns)).take(by_column.T.ravel())


def group_numbers(keys: Sequence[pa.Array], size: int) -> tuple[Indices, Indices]:
    """Number the distinct rows of `keys` as they first appear. Also gives the first row of each."""
    numbers = np.zeros(size, np.int64)
    for key in map(text_of, keys):
        plain = to_text(key) if key.type.num_fields or pa.types.is_null(key.type) else key
        coded = plain.dictionary_encode("encode")
        combined = pa.array(numbers * len(coded.dictionary) + np.asarray(coded.indices))
        numbers = np.asarray(combined.dictionary_encode().indices, np.int64)
    return numbers, np.unique(numbers, return_index=True)[1]
