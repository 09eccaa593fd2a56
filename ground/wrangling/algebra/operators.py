"""Arithmetic, comparison and choice, on aligned arrays."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import Layout
from ground.tables.nested.values import LARGEST_EXACT_FLOAT, members, to_text
from ground.wrangling.algebra.conversion import (
    as_boolean,
    as_integer,
    as_number,
    as_time,
    finite,
    null_unless,
    unify_types,
)

Binary = Callable[[pa.Array, pa.Array], pa.Array]


def arithmetic(operation: Binary, left: pa.Array, right: pa.Array) -> pa.Array:
    return finite(operation(*unify_types([left, right])))


def divide(left: pa.Array, right: pa.Array) -> pa.Array:
    """Always float division. Division by zero gives null."""
    return finite(pc.divide(*(side.cast(pa.float64(), safe=False) for side in (left, right))))


def remainder(left: pa.Array, right: pa.Array) -> pa.Array:
    left, right = unify_types([left, null_unless(right, pc.not_equal(right, 0))])
    times = pc.divide(left, right)
    whole_times = pc.trunc(times) if pa.types.is_floating(times.type) else times
    return pc.subtract(left, pc.multiply(whole_times, right))


def concatenate(left: pa.Array, right: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(to_text(left), to_text(right), "")


def if_else(condition: pa.Array, then: pa.Array, otherwise: pa.Array) -> pa.Array:
    holds, both = condition.fill_null(False), unify_types([then, otherwise])
    if not pa.types.is_nested(both[0].type):
        return pc.if_else(holds, *both)
    # Arrow's `if_else` can return a broken array where a list holds only nulls.
    return pa.concat_arrays(both).take(np.arange(len(holds)) + len(holds) * ~np.asarray(holds))


def coalesce(left: pa.Array, right: pa.Array) -> pa.Array:
    return if_else(left.is_valid(), left, right)


def compare(comparison: Binary, layout: Layout, left: pa.Array, right: pa.Array) -> pa.Array:
    """Compare values of one kind. Text is read as the kind of the other side.

    Two texts are ordered as numbers where both are numbers, as every cell of a CSV file is text.
    """
    ours, theirs = members(left), members(right)
    results = [pa.nulls(len(left), pa.bool_())]
    for kind, convert in (("number", as_number), ("time", as_time), ("boolean", as_boolean)):
        if kind in ours or kind in theirs:
            pair = [convert(left, layout), convert(right, layout)]
            if kind == "number" and any(map(_is_beyond_floats, pair)):
                results.append(comparison(as_integer(left, layout), as_integer(right, layout)))
            results.append(comparison(*unify_types(pair)))
    if "string" in ours and "string" in theirs:
        pair = [ours["string"], theirs["string"]]
        if comparison not in (pc.equal, pc.not_equal):
            results.append(comparison(*(as_number(text, layout) for text in pair)))
        results.append(comparison(*pair))
    elif "other" in ours or "other" in theirs:
        results.append(comparison(to_text(left), to_text(right)))
    return results[-1] if len(results) <= 2 else pc.coalesce(*results)


def _is_beyond_floats(numbers: pa.Array) -> bool:
    extremes = pc.min_max(numbers).as_py().values()
    return any(abs(extreme or 0) >= LARGEST_EXACT_FLOAT for extreme in extremes)
