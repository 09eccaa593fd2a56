"""Exact numbers. A float stands for the decimal that it prints as, so 0.1 + 0.2 is 0.3."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.tables.types.numbers import DECIMAL_DIGITS, FLOAT_DIGITS, fit_floats

MAX_DIGITS = 76  # of Arrow's widest decimal
# A float with more places than this is a measurement or a quotient, and was never exact.
EXACT_PLACES = 12
QUICK_PLACES = 6
_PARTS = r"^[-+]?0*(?P<whole>\d*)\.?(?P<places>\d*)(?:[eE]\+?(?P<exponent>-?\d{1,4}))?$"


def decimal_type(digits: int, places: int) -> pa.DataType:
    return (pa.decimal128 if digits <= DECIMAL_DIGITS else pa.decimal256)(max(digits, 1), places)


def as_decimals(numbers: pa.Array) -> pa.Array | None:
    """Numbers, or their plain text, as decimals. None if one is infinite or has too many digits."""
    if pa.types.is_decimal(numbers.type):
        return numbers
    if pa.types.is_integer(numbers.type) or numbers.null_count == len(numbers):
        return numbers.cast(pa.decimal128(20, 0))
    if pa.types.is_floating(numbers.type) and (places := few_places(numbers)) is not None:
        return numbers.cast(pa.decimal128(FLOAT_DIGITS, places))
    text = numbers.cast(pa.string())
    parts = pc.extract_regex(text.drop_null(), _PARTS)
    if parts.null_count:
        return None
    whole, fraction, exponent = parts.flatten()
    shift = pc.ascii_lpad(exponent, 1, "0").cast(pa.int32())
    places = max(0, pc.max(pc.subtract(pc.binary_length(fraction), shift)).as_py())
    digits = places + max(1, pc.max(pc.add(pc.binary_length(whole), shift)).as_py())
    return text.cast(decimal_type(digits, places)) if digits <= MAX_DIGITS else None


def few_places(floats: pa.Array) -> int | None:
    """How many decimal places the floats have, if those are few and a float holds them all."""
    values = np.asarray(floats.drop_null(), np.float64)
    largest = np.abs(values).max(initial=0)
    for places in range(QUICK_PLACES + 1):
        if largest < 10.0 ** (FLOAT_DIGITS - places) and (values.round(places) == values).all():
            return places
    return None


def exact_operands(arrays: Sequence[pa.Array]) -> list[pa.Array] | None:
    """The numbers as decimals of one type. None if none holds them all."""
    found = [each for each in map(as_decimals, arrays) if each is not None]
    if len(found) < len(arrays):
        return None
    places = max(each.type.scale for each in found)
    digits = places + max(each.type.precision - each.type.scale for each in found)
    return [e.cast(decimal_type(digits, places)) for e in found] if digits <= MAX_DIGITS else None


def exactly(operation: Callable[..., pa.Array], *operands: pa.Array) -> pa.Array | None:
    """`operation` on the numbers as decimals, or None if they are not exact or it cannot be.

    Without a decimal among them, the result is floats if those lose no digit.
    """
    found = [each for each in map(as_decimals, operands) if each is not None]
    has_decimals = any(pa.types.is_decimal(each.type) for each in operands)
    if len(found) < len(operands):
        return None
    if not has_decimals and max(each.type.scale for each in found) > EXACT_PLACES:
        return None
    result = operation(*(each.cast(pa.decimal256(*_size(each))) for each in found))
    text = result.cast(pa.string())
    if not has_decimals and fit_floats(text):
        return text.cast(pa.float64())
    return result.cast(decimal_type(*_size(result, DECIMAL_DIGITS)))


def _size(decimals: pa.Array, least: int = 0) -> tuple[int, int]:
    """The digits and places that the values need, which may be far fewer than their type has."""
    places = decimals.type.scale
    ends = (end.adjusted() + 1 for end in pc.min_max(decimals).as_py().values() if end)
    return max(least, places + max([1, *ends])), places
