"""A value as the kind that an operation needs. What is not of that kind becomes undefined."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import Layout
from ground.tables import infer_type
from ground.tables.nested.values import Kind, is_mixed, kind_of, members, mix, to_text
from ground.tables.types.dates import ANY_MOMENT, DAY_FIRST, MONTH_FIRST, UNMISTAKABLE
from ground.tables.types.numbers import FORMATTED

Convert = Callable[[pa.Array], pa.Array]

INSTANT = pa.timestamp("us", "UTC")
LOCAL_TIME = pa.timestamp("us")
LEAP_YEAR = 2000

_TRUE, _FALSE = pa.array(["true", "t", "yes", "y", "1"]), pa.array(["false", "f", "no", "n", "0"])
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_WHOLE_NUMBER = r"^[-+]?\d+$"


def by_distinct(convert: Convert, values: pa.Array) -> pa.Array:
    """Run a costly conversion once for each distinct value."""
    encoded = values.dictionary_encode()
    return convert(encoded.dictionary).take(encoded.indices)


def forgiving(convert: Convert, values: pa.Array, result: pa.DataType) -> pa.Array:
    """`convert`, with null for each value on which it raises ValueError."""
    if values.null_count == len(values):
        return pa.nulls(len(values), result)
    try:
        return convert(values)
    except ValueError:
        if len(values) == 1:
            return pa.nulls(1, result)
    half = len(values) // 2
    return pa.concat_arrays([forgiving(convert, p, result) for p in (values[:half], values[half:])])


def only(values: pa.Array, wanted: pa.Array) -> pa.Array:
    """`values` where `wanted` is true, and null elsewhere."""
    return pc.if_else(wanted, values, pa.scalar(None, values.type))


def as_is(values: pa.Array, layout: Layout) -> pa.Array:
    return values


def as_text(values: pa.Array, layout: Layout) -> pa.Array:
    """Among mixed values only the strings; otherwise any plain value, spelled out."""
    if is_mixed(values.type) or pa.types.is_nested(values.type):
        return members(values).get("string", pa.nulls(len(values), pa.string()))
    return to_text(values)


def as_number(values: pa.Array, layout: Layout) -> pa.Array:
    """As 64-bit integers or floats. A column of text is read as the file writes its numbers."""
    kinds = members(values)
    if (numbers := kinds.get("number")) is not None:
        whole = pa.types.is_integer(numbers.type) and numbers.type != pa.uint64()
        return numbers.cast(pa.int64() if whole else pa.float64(), safe=False)
    if "string" not in kinds:
        return pa.nulls(len(values), pa.float64())
    text = kinds["string"]
    if layout.decimal != ",":
        try:
            return finite(text.cast(pa.float64()))
        except ValueError:
            pass
    return by_distinct(partial(_read_numbers, replace(layout, decimal=layout.decimal or ".")), text)


def finite(numbers: pa.Array) -> pa.Array:
    if pa.types.is_integer(numbers.type) or not (is_finite := pc.is_finite(numbers)).false_count:
        return numbers
    return only(numbers, is_finite)


def _read_numbers(layout: Layout, text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    plain = pc.match_substring_regex(
        text, _WHOLE_NUMBER if layout.decimal == "," else _PLAIN_NUMBER
    )
    formatted = _read_as(pa.float64(), FORMATTED.fullmatch, layout, only(text, pc.invert(plain)))
    return finite(pc.coalesce(only(text, plain).cast(pa.float64()), formatted))


def as_integer(values: pa.Array, layout: Layout) -> pa.Array:
    """Whole numbers only: a fraction is undefined, never cut off."""
    text = values if values.type == pa.string() else pa.nulls(len(values), pa.string())
    try:
        exact = text.cast(pa.int64())
    except ValueError:
        whole = only(text, pc.match_substring_regex(text, r"^-?\d{1,19}$"))
        exact = forgiving(lambda digits: digits.cast(pa.int64()), whole, pa.int64())
    if exact.null_count == values.null_count:
        return exact
    numbers = as_number(values, layout)
    if pa.types.is_floating(numbers.type):
        fits = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
        numbers = only(numbers, fits)
    return pc.coalesce(exact, numbers.cast(pa.int64()))


def as_boolean(values: pa.Array, layout: Layout) -> pa.Array:
    if (booleans := members(values).get("boolean")) is not None:
        return booleans
    words = pc.ascii_lower(pc.ascii_trim_whitespace(as_text(values, layout)))
    true = pc.is_in(words, _TRUE)
    return only(true, pc.or_(true, pc.is_in(words, _FALSE)))


def as_time(values: pa.Array, layout: Layout) -> pa.Array:
    """As timestamps, in UTC where text names a zone. 01/02/2024 needs `layout.day_first`."""
    kinds = members(values)
    if (times := kinds.get("time")) is not None:
        return times if pa.types.is_timestamp(times.type) else times.cast(LOCAL_TIME)
    if "string" not in kinds:
        return pa.nulls(len(values), LOCAL_TIME)
    try:
        return kinds["string"].cast(LOCAL_TIME)
    except ValueError:
        return by_distinct(partial(_read_times, layout), kinds["string"])


def _read_times(layout: Layout, text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    if layout.day_first is None:
        text = only(text, pc.invert(pc.match_substring_regex(text, f"^{DAY_FIRST}$")))
    in_numbers = (UNMISTAKABLE[0], DAY_FIRST if layout.day_first else MONTH_FIRST)
    return _read_as(LOCAL_TIME, partial(_may_be_a_time, in_numbers), layout, text)


def _may_be_a_time(forms: Sequence[str], value: str) -> bool:
    """A day that does not exist is caught here, as each costs the reader milliseconds."""
    for parts in filter(None, (re.fullmatch(form, value) for form in forms)):
        try:
            date(LEAP_YEAR, int(parts["month"]), int(parts["day"]))
        except ValueError:
            return False
    return bool(ANY_MOMENT.fullmatch(value))


def _read_as(
    wanted: pa.DataType, plausible: Callable[[str], object], layout: Layout, text: pa.Array
) -> pa.Array:
    """Read each value in any spelling that the table reader knows."""

    def convert(some: pa.Array) -> pa.Array:
        typed = infer_type(some, layout).values
        if kind_of(typed.type) != kind_of(wanted):
            raise ValueError("no one spelling fits")
        return typed.cast(wanted, safe=False)

    values = text.to_pylist()
    chosen = np.flatnonzero([value is not None and bool(plausible(value)) for value in values])
    # Values with digits in the same places are spelled alike, so they convert together.
    shapes = pc.replace_substring_regex(text.take(chosen), r"\d+", "9")
    chosen = chosen[pc.sort_indices(shapes)]
    return scatter(forgiving(convert, text.take(chosen), wanted), chosen, len(text))


def scatter(values: pa.Array, positions: Sequence[int] | np.ndarray, size: int) -> pa.Array:
    """An array of `size` with `values` at `positions`, and null elsewhere."""
    sources = np.full(size, -1)
    sources[positions] = np.arange(len(values))
    return values.take(pa.array(sources, mask=sources < 0))


def of_one_type(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """The arrays under a type that holds them all. Values of different kinds become mixed."""
    if len({array.type for array in arrays}) == 1:
        return list(arrays)
    split = [members(array) for array in arrays]
    types: dict[Kind, pa.DataType] = {}
    for kind in {kind for kinds in split for kind in kinds}:
        found = {kinds[kind].type for kinds in split if kind in kinds}
        if len(found) > 1 and kind not in ("number", "time"):
            return [to_text(array) for array in arrays]
        types[kind] = found.pop() if len(found) == 1 else _widest(kind, found)
    return [
        mix(
            {
                kind: kinds[kind].cast(wide, safe=False)
                if kind in kinds
                else pa.nulls(len(array), wide)
                for kind, wide in types.items()
            }
        )
        for array, kinds in zip(arrays, split, strict=True)
    ]


def _widest(kind: Kind, types: set[pa.DataType]) -> pa.DataType:
    if kind == "number":
        return pa.int64() if all(map(pa.types.is_integer, types)) else pa.float64()
    return INSTANT if any(getattr(each, "tz", None) for each in types) else LOCAL_TIME
