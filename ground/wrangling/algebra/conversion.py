"""Convert values to the type that an operation needs. What cannot be converted becomes null."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.tables import infer_type
from ground.tables.buffers import text_buffers
from ground.tables.nested.values import Kind, is_mixed, kind_of, members, mix, to_text
from ground.tables.types.dates import ANY_DATE_OR_TIME, DAY_FIRST, MONTH_FIRST, UNAMBIGUOUS_DATES
from ground.tables.types.numbers import EXACT_FLOATS, FLOAT_DIGITS, FORMATTED, UNIT, fit_floats
from ground.wrangling.algebra.decimals import as_decimals, exact_operands

Convert = Callable[[pa.Array], pa.Array]

INSTANT = pa.timestamp("us", "UTC")
LOCAL_TIME = pa.timestamp("us")
LEAP_YEAR = 2000

_TRUE, _FALSE = pa.array(["true", "t", "yes", "y", "1"]), pa.array(["false", "f", "no", "n", "0"])
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_LONG_NUMBER = r"^-?\d[\d.]{15,}$"
_WITH_UNIT = rf"^[^\pL]*?(?P<unit>{UNIT})[^\pL]*$"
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
    """As 64-bit integers, floats, or decimals where a float would lose a digit.

    Text is parsed in the file's own number format.
    """
    kinds = members(values)
    numbers, text = kinds.get("number"), kinds.get("string")
    if numbers is None:
        return pa.nulls(len(values), pa.float64()) if text is None else _parse_numbers(text, layout)
    if text is not None and (long := pc.match_substring_regex(text, _LONG_NUMBER)).true_count:
        # The JSON reader keeps these as text, to keep their digits.
        return _parse_numbers(pc.if_else(long.fill_null(False), text, to_text(numbers)), layout)
    if pa.types.is_decimal(numbers.type) or numbers.type == pa.uint64():
        return as_decimals(numbers)
    return numbers.cast(pa.int64() if pa.types.is_integer(numbers.type) else pa.float64())


def as_float(values: pa.Array, layout: Layout) -> pa.Array:
    return to_floats(as_number(values, layout))


def to_floats(numbers: pa.Array) -> pa.Array:
    """The nearest floats. Arrow's own cast of a decimal may miss them."""
    exact = numbers.cast(pa.string()) if pa.types.is_decimal(numbers.type) else numbers
    return exact.cast(pa.float64(), safe=False)


def _parse_numbers(text: pa.Array, layout: Layout) -> pa.Array:
    floats = _parse_floats(text, layout)
    if (pc.max(pc.binary_length(text)).as_py() or 0) <= FLOAT_DIGITS:
        return floats
    mark = layout.decimal or "."
    bare = null_unless(text, floats.is_valid())
    bare = pc.replace_substring_regex(bare, rf"([\d.][eE][-+]?\d)|[^\d{mark}]", r"\1")
    sign = pc.if_else(pc.less(floats, 0), "-", "")
    plain = pc.binary_join_element_wise(sign, pc.replace_substring(bare, mark, "."), "")
    # What was read by the other decimal mark has other digits, and keeps its float.
    is_same = pc.equal(try_convert(to_floats, plain, pa.float64()), floats).fill_null(False)
    plain = pc.if_else(is_same, plain, floats.cast(pa.string()))
    decimals = None if fit_floats(plain) else as_decimals(plain)
    return floats if decimals is None else decimals


def _parse_floats(text: pa.Array, layout: Layout) -> pa.Array:
    if layout.decimal != ",":
        with suppress(ValueError):
            return finite(text.cast(pa.float64()))
    return by_distinct(partial(_read_numbers, replace(layout, decimal=layout.decimal or ".")), text)


def finite(numbers: pa.Array) -> pa.Array:
    if not pa.types.is_floating(numbers.type) or not (fits := pc.is_finite(numbers)).false_count:
        return numbers
    return null_unless(numbers, fits)


def units_of(values: pa.Array) -> pa.Array | None:
    """The currency or percent sign that each number is written with, if any is."""
    text = members(values).get("string")
    if text is None or not text_buffers(text)[1].tobytes().translate(None, b"0123456789.,- "):
        return None
    units = by_distinct(lambda some: pc.extract_regex(some, _WITH_UNIT).flatten()[0], text)
    return None if units.null_count == len(units) else units


def unlike_units(units: Iterable[str]) -> Invalid:
    return Invalid(
        f"Amounts in {' and '.join(sorted(units))} cannot be added up. Convert them, or group by "
        "their unit, as in GROUP BY EXTRACT(amount, '[^-0-9.,]+')."
    )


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
    exact = None
    if text_buffers(text)[1].max(initial=0) <= ord("9"):  # Arrow would read the code 0x1F as 31
        with suppress(ValueError):
            exact = text.cast(pa.int64())
    if exact is None:
        whole = null_unless(text, pc.match_substring_regex(text, r"^-?\d{1,19}$"))
        exact = try_convert(lambda digits: digits.cast(pa.int64()), whole, pa.int64())
    if exact.null_count == values.null_count:
        return exact
    numbers = as_number(values, layout)
    if pa.types.is_floating(numbers.type):
        fits = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
        numbers = null_unless(numbers, fits)
    elif pa.types.is_decimal(numbers.type):
        numbers = try_convert(lambda some: some.cast(pa.int64()), numbers, pa.int64())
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
        return to_floats(typed) if wanted == pa.float64() else typed.cast(wanted, safe=False)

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
    numeric = [kinds for kinds in split if "number" in kinds]
    numbers = [kinds["number"] for kinds in numeric]
    if _need_decimals(numbers) and (decimals := exact_operands(numbers)):
        for kinds, exact in zip(numeric, decimals, strict=True):
            kinds["number"] = exact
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


def _need_decimals(numbers: Sequence[pa.Array]) -> bool:
    """Whether some of these numbers would change in the 64-bit type that they'd otherwise share."""
    types = {each.type for each in numbers}
    if any(map(pa.types.is_decimal, types)):
        return True
    if pa.uint64() not in types and all(map(pa.types.is_integer, types)):
        return False
    whole = (each for each in numbers if pa.types.is_integer(each.type))
    ends = (end for each in whole for end in pc.min_max(each).as_py().values())
    return any(abs(end or 0) >= EXACT_FLOATS for end in ends)


def concat_batches(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """One batch of them all. A column may be floats in one, and need decimals in another."""
    if all(batch.schema == batches[0].schema for batch in batches):
        return pa.concat_batches(batches)
    columns = zip(*(batch.columns for batch in batches), strict=True)
    unified = [pa.concat_arrays(unify_types(parts)) for parts in columns]
    return pa.record_batch(unified, batches[0].schema.names)


def _widest(kind: Kind, types: set[pa.DataType]) -> pa.DataType:
    if kind == "number":
        return pa.int64() if all(map(pa.types.is_integer, types)) else pa.float64()
    return INSTANT if any(getattr(each, "tz", None) for each in types) else LOCAL_TIME
