"""Reductions (aggregates): each removes one dimension, and gives a value per parent member."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import Layout
from ground.tables.nested.values import Indices, is_mixed, to_text
from ground.tables.types.numbers import DECIMAL_DIGITS
from ground.wrangling.algebra.conversion import (
    as_boolean,
    as_float,
    as_is,
    as_number,
    null_unless,
    scatter,
    to_floats,
    units_of,
    unlike_units,
)
from ground.wrangling.algebra.decimals import exactly
from ground.wrangling.algebra.dimensions import Dimension, Values, group_numbers
from ground.wrangling.algebra.functions import Conversion
from ground.wrangling.algebra.text_cells import value_of


@dataclass(frozen=True, slots=True)
class _Groups:
    """The values to reduce, and which of `count` results each belongs to."""

    values: pa.Array
    owners: Indices
    count: int
    dimension: Dimension
    layout: Layout


def reduce(name: str, values: Values, layout: Layout) -> Values:
    """Nulls are skipped. With no values left, a count is 0 and other reductions are null."""
    inner = values.dimension
    outer = inner.parent or inner
    owners = inner.parents if inner.parent else np.zeros(1, np.int64)
    real = inner.countable()
    groups = _Groups(values.array.filter(real), owners[real], outer.size, inner, layout)
    return Values(REDUCTIONS[name](groups), outer)


def sorts_as_text(values: pa.Array, layout: Layout) -> bool:
    """Whether most of a column's different values are words, as titles are though one is 1984."""
    if (values := value_of(values)).type != pa.string():
        return False
    different = values.drop_null().unique()
    return bool(2 * as_number(different, layout).null_count > len(different))


def sort_keys(values: pa.Array, layout: Layout, as_text: bool | None = None) -> list[pa.Array]:
    """The keys to sort by. Text that mostly holds numbers sorts numerically, with the rest last.

    Give `as_text` if the values are only a part of their column.
    """
    values = value_of(values)
    if sorts_as_text(values, layout) if as_text is None else as_text:
        return [values]
    if values.type == pa.string() or is_mixed(values.type):
        return [as_number(values, layout), to_text(values)]
    return [to_text(values) if pa.types.is_nested(values.type) else values]


def sort_order(keys: list[tuple[pa.Array, bool]]) -> Indices:
    """The stable order by some keys, each descending or not. Undefined values come last."""
    table = pa.table({str(number): key for number, (key, _) in enumerate(keys)})
    directions = ("descending" if descending else "ascending" for _, descending in keys)
    order = pc.sort_indices(table, list(zip(table.column_names, directions, strict=True)))
    return np.asarray(order, np.int64)


def _aggregate(function: str, convert: Conversion, groups: _Groups) -> pa.Array:
    table = pa.table({"owner": groups.owners, "value": convert(groups.values, groups.layout)})
    reduced = table.group_by("owner", use_threads=False).aggregate([("value", function)])
    owners = reduced["owner"].to_numpy()
    return scatter(reduced[f"value_{function}"].combine_chunks(), owners, groups.count)


def _sum(groups: _Groups) -> pa.Array:
    numbers = _amounts(groups)

    def total(values: pa.Array) -> pa.Array:
        return _aggregate("sum", as_is, replace(groups, values=values))

    if not pa.types.is_integer(numbers.type):
        exact = exactly(total, numbers)
        return total(numbers) if exact is None else exact
    if (pc.max(pc.abs(total(to_floats(numbers)))).as_py() or 0) >= 2.0**63:
        return total(numbers.cast(pa.decimal128(DECIMAL_DIGITS, 0)))
    return total(numbers)


def _average(groups: _Groups) -> pa.Array:
    return _aggregate("mean", as_float, replace(groups, values=_amounts(groups)))


def _amounts(groups: _Groups) -> pa.Array:
    """The values as numbers. Raises Invalid if those of one group are in different units."""
    if groups.values.type == pa.bool_():  # so that SUM(price > 5) counts
        return groups.values.cast(pa.int64())
    numbers = as_number(groups.values, groups.layout)
    if (units := units_of(groups.values)) is not None:
        units = null_unless(units, numbers.is_valid())
        if (pc.max(_count_distinct(replace(groups, values=units))).as_py() or 0) > 1:
            raise unlike_units(units.drop_null().unique().to_pylist())
    return numbers


def _count(groups: _Groups) -> pa.Array:
    defined = groups.owners[np.asarray(groups.values.is_valid())]
    return pa.array(np.bincount(defined, minlength=groups.count))


def _count_distinct(groups: _Groups) -> pa.Array:
    _, firsts = group_numbers([pa.array(groups.owners), groups.values], len(groups.values))
    defined = firsts[np.asarray(groups.values.is_valid())[firsts]]
    return pa.array(np.bincount(groups.owners[defined], minlength=groups.count))


def _pick(groups: _Groups, order: Indices) -> pa.Array:
    """The first defined value of each group, in this order."""
    order = order[np.asarray(groups.values.is_valid())[order]]
    owners, firsts = np.unique(groups.owners[order], return_index=True)
    return scatter(groups.values.take(order[firsts]), owners, groups.count)


def _extreme(largest: bool, groups: _Groups) -> pa.Array:
    keys = sort_keys(groups.values, groups.layout)
    return _pick(groups, sort_order([(key, largest) for key in keys]))


def _array(groups: _Groups) -> pa.Array:
    """The inverse of INFLATE: every item in its place, and no array where there was none."""
    order = np.argsort(groups.owners, kind="stable")
    offsets = np.searchsorted(groups.owners[order], np.arange(groups.count + 1)).astype(np.int32)
    source = groups.dimension.collections
    absent = None if source is None else source.is_null()
    return pa.ListArray.from_arrays(offsets, groups.values.take(order), mask=absent)


def _join(groups: _Groups) -> pa.Array:
    text = to_text(groups.values)
    defined = np.asarray(text.is_valid())
    present = replace(groups, values=text.filter(defined), owners=groups.owners[defined])
    return pc.binary_join(_array(present), ", ")


REDUCTIONS: dict[str, Callable[[_Groups], pa.Array]] = {
    "COUNT": _count,
    "COUNT_DISTINCT": _count_distinct,
    "SUM": _sum,
    "AVERAGE": _average,
    "MIN": partial(_extreme, False),
    "MAX": partial(_extreme, True),
    "FIRST": lambda groups: _pick(groups, np.arange(len(groups.values))),
    "LAST": lambda groups: _pick(groups, np.arange(len(groups.values))[::-1]),
    "ANY": partial(_aggregate, "any", as_boolean),
    "ALL": partial(_aggregate, "all", as_boolean),
    "ARRAY": _array,
    "LIST": _join,
}
