"""Convert values to the type that an operation needs. What cannot be converted becomes null."""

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
from ground.tables.types.dates import ANY_DATE_OR_TIME, DAY_FIRST, MONTH_FIRST, UNAMBIGUOUS_DATES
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


def try_convert(convert: Convert, values: pa.Array, result: pa.DataType) -> pa.Array:
    """`convert`, with null for each value on which it raises ValueError."""
    if values.null_count == len(values):
        return pa.nulls(len(values), result)
    try:
        return convert(values)
    except ValueError:
        if len(values) == 1:
            return pa.nulls(1, result)
    half = len(values) // 2
    halves = values[:half], values[half:]
    return pa.concat_arrays([try_convert(convert, part, result) for part in halves])


def null_unless(values: pa.Array, wanted: pa.Array) -> pa.Array:
    """`values` where `wanted` is true, and null elsewhere."""
    return pc.if_else(wanted, values, pa.scalar(None, values.type))


def as_is(values: pa.Array, layout: Layout) -> pa.Array:
    return values


def as_text(values: pa.Array, layout: Layout) -> pa.Array:
    """Plain values as text. In a column of mixed or nested values, only the strings are kept."""
    if is_mixed(values.type) or pa.types.is_nested(values.type):
        return members(values).get("string", pa.nulls(len(values), pa.string()))
    return to_text(values)


def as_number(values: pa.Array, layout: Layout) -> pa.Array:
    """As 64-bit integers or floats. Text is parsed in the file's own number format."""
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
    return null_unless(numbers, is_finite)


def _read_numbers(layout: Layout, text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    pattern = _WHOLE_NUMBER if layout.decimal == "," else _PLAIN_NUMBER
    plain = pc.match_substring_regex(text, pattern)
    others = null_unless(text, pc.invert(plain))
    formatted = _read_as(pa.float64(), FORMATTED.fullmatch, layout, others)
    return finite(pc.coalesce(null_unless(text, plain).cast(pa.float64()), formatted))


def as_integer(values: pa.Array, layout: Layout) -> pa.Array:
    """Whole numbers only: a fraction becomes null, and is never truncated."""
    text = values if values.type == pa.string() else pa.nulls(len(values), pa.string())
    try:
        exact = text.cast(pa.int64())
    except ValueError:
        whole = null_unless(text, pc.match_substring_regex(text, r"^-?\d{1,19}$"))
        exact = try_convert(lambda digits: digits.cast(pa.int64()), whole, pa.int64())
    if exact.null_count == values.null_count:
        return exact
    numbers = as_number(values, layout)
    if pa.types.is_floating(numbers.type):
        fits = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
        numbers = null_unless(numbers, fits)
    return pc.coalesce(exact, numbers.cast(pa.int64()))


def as_boolean(values: pa.Array, layout: Layout) -> pa.Array:
    if (booleans := members(values).get("boolean")) is not None:
        return booleans
    words = pc.ascii_lower(pc.ascii_trim_whitespace(as_text(values, layout)))
    true = pc.is_in(words, _TRUE)
    return null_unless(true, pc.or_(true, pc.is_in(words, _FALSE)))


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
        text = null_unless(text, pc.invert(pc.match_substring_regex(text, f"^{DAY_FIRST}$")))
    in_numbers = (UNAMBIGUOUS_DATES[0], DAY_FIRST if layout.day_first else MONTH_FIRST)
    return _read_as(LOCAL_TIME, partial(_may_be_a_time, in_numbers), layout, text)


def _may_be_a_time(formats: Sequence[str], value: str) -> bool:
    """Reject impossible days early, since each costs the table reader milliseconds."""
    for parts in filter(None, (re.fullmatch(each, value) for each in formats)):
        try:
            date(LEAP_YEAR, int(parts["month"]), int(parts["day"]))
        except ValueError:
            return False
    return bool(ANY_DATE_OR_TIME.fullmatch(value))


def _read_as(
    wanted: pa.DataType, plausible: Callable[[str], object], layout: Layout, text: pa.Array
) -> pa.Array:
    """Parse each value in any format that the table reader knows."""

    def convert(some: pa.Array) -> pa.Array:
        typed = infer_type(some, layout).values
        if kind_of(typed.type) != kind_of(wanted):
            raise ValueError("no single format fits")
        return typed.cast(wanted, safe=False)

    values = text.to_pylist()
    chosen = np.flatnonzero([value is not None and bool(plausible(value)) for value in values])
    # Values with digits in the same places share a format, so they are converted together.
    shapes = pc.replace_substring_regex(text.take(chosen), r"\d+", "9")
    chosen = chosen[pc.sort_indices(shapes)]
    return scatter(try_convert(convert, text.take(chosen), wanted), chosen, len(text))


def scatter(values: pa.Array, positions: Sequence[int] | np.ndarray, size: int) -> pa.Array:
    """An array of `size` with `values` at `positions`, and null elsewhere."""
    sources = np.full(size, -1)
    sources[positions] = np.arange(len(values))
    return values.take(pa.array(sources, mask=sources < 0))


def unify_types(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """Cast the arrays to a common type. Values of different kinds become a mixed column."""
    if len({array.type for array in arrays}) == 1:
        return list(arrays)
    split = [members(array) for array in arrays]
    types: dict[Kind, pa.DataType] = {}
    for kind in {kind for kinds in split for kind in kinds}:
        found = {kinds[kind].type for kinds in split if kind in kinds}
        if len(found) > 1 and kind not in ("number", "time"):
            return [to_text(array) for array in arrays]
        types[kind] = found.pop() if len(found) == 1 else _widest(kind, found)

    def widened(array: pa.Array, kinds: dict[Kind, pa.Array]) -> pa.Array:
        cast = {kind: part.cast(types[kind], safe=False) for kind, part in kinds.items()}
        return mix({k: cast[k] if k in cast else pa.nulls(len(array), types[k]) for k in types})

    return list(map(widened, arrays, split))


def _widest(kind: Kind, types: set[pa.DataType]) -> pa.DataType:
    if kind == "number":
        return pa.int64() if all(map(pa.types.is_integer, types)) else pa.float64()
    return INSTANT if any(getattr(each, "tz", None) for each in types) else LOCAL_TIME
