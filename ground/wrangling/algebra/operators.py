"""Arithmetic, comparison and choice, on aligned arrays."""

from collections.abc import Callable
from decimal import localcontext

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.tables.nested.values import kind_of, members, to_text
from ground.tables.types.dates import DAY_FIRST
from ground.tables.types.numbers import FLOAT_DIGITS
from ground.wrangling.algebra.conversion import (
    as_boolean,
    as_number,
    as_time,
    finite,
    null_unless,
    to_floats,
    unify_types,
)
from ground.wrangling.algebra.decimals import MAX_DIGITS, exactly, few_places

Binary = Callable[[pa.Array, pa.Array], pa.Array]

FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # from 1970, of the years 1 to 9999 that Python has
MICROSECONDS_A_DAY = 86_400e6


def arithmetic(operation: Binary, left: pa.Array, right: pa.Array) -> pa.Array:
    """Add, subtract or multiply, with no rounding if the numbers are exact themselves."""
    if pa.types.is_integer(left.type) and pa.types.is_integer(right.type):
        return operation(left, right)
    is_product = operation is pc.multiply_checked
    has_decimals = pa.types.is_decimal(left.type) or pa.types.is_decimal(right.type)
    if has_decimals and (exact := exactly(operation, left, right)) is not None:
        return exact
    floats = to_floats(left), to_floats(right)
    rough = finite(operation(*floats))
    places = [each for each in map(few_places, floats) if each is not None]
    if len(places) == len(floats):
        most = sum(places) if is_product else max(places)
        if (pc.max(pc.abs(rough)).as_py() or 0) < 10.0 ** (FLOAT_DIGITS - most):
            return pc.divide(pc.round(pc.multiply(rough, 10.0**most)), 10.0**most)
    exact = None if is_product else exactly(operation, left, right)
    return rough if exact is None else exact


def date_arithmetic(sign: str, layout: Layout, left: pa.Array, right: pa.Array) -> pa.Array:
    """The days from one date to another, or a date some days away. Raises Invalid otherwise."""
    if sign == "+" and not pa.types.is_date(left.type):
        left, right = right, left
    if pa.types.is_date(left.type) and pa.types.is_integer(right.type):
        shift = pc.add_checked if sign == "+" else pc.subtract_checked
        days = shift(left.cast(pa.date32()).cast(pa.int32()), right.cast(pa.int64()))
        exists = pc.and_(pc.greater_equal(days, FIRST_DAY), pc.less_equal(days, LAST_DAY))
        return null_unless(days, exists).cast(pa.int32()).cast(pa.date32())
    if sign == "+" or {kind_of(left.type), kind_of(right.type)} - {"time", "string", "null"}:
        raise Invalid("Subtract one date or time from another, or add whole days to a date.")
    end, start = unify_types([as_time(side, layout) for side in (left, right)])
    if all(pa.types.is_date(side.type) for side in (left, right)):
        return pc.days_between(start, end)
    return divide(pc.microseconds_between(start, end), pa.repeat(MICROSECONDS_A_DAY, len(end)))


def divide(left: pa.Array, right: pa.Array) -> pa.Array:
    """Always float division. Division by zero gives null."""
    return finite(pc.divide(to_floats(left), to_floats(right)))


def remainder(left: pa.Array, right: pa.Array) -> pa.Array:
    left, right = unify_types([left, null_unless(right, pc.not_equal(right, 0))])
    if pa.types.is_decimal(left.type):
        pairs = zip(left.to_pylist(), right.to_pylist(), strict=True)
        with localcontext(prec=2 * MAX_DIGITS):
            return pa.array([None if None in p else p[0] % p[1] for p in pairs], left.type)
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

    Every cell of a CSV file is text, so two texts are ordered as numbers where both are numbers,
    and compared as dates where both are dates.
    """
    ours, theirs = members(left), members(right)
    results = [pa.nulls(len(left), pa.bool_())]
    for kind, convert in (("number", as_number), ("time", as_time), ("boolean", as_boolean)):
        if kind in ours or kind in theirs:
            pair = [convert(left, layout), convert(right, layout)]
            results.append(comparison(*unify_types(pair)))
    if "string" in ours and "string" in theirs:
        pair = [ours["string"], theirs["string"]]
        if comparison not in (pc.equal, pc.not_equal):
            results.append(comparison(*unify_types([as_number(text, layout) for text in pair])))
        if any(as_time(text.drop_null()[:1], layout).is_valid().true_count for text in pair):
            results.append(comparison(*unify_types([as_time(text, layout) for text in pair])))
            if comparison not in (pc.equal, pc.not_equal):  # 01/02/2024 has no order as text
                dates = [pc.match_substring_regex(text, f"^{DAY_FIRST}$") for text in pair]
                pair = [null_unless(text, pc.invert(pc.or_(*dates))) for text in pair]
        results.append(comparison(*pair))
    elif "other" in ours or "other" in theirs:
        results.append(comparison(to_text(left), to_text(right)))
    return results[-1] if len(results) <= 2 else pc.coalesce(*results)
