"""Values of fixed width as 64-bit integers that sort as the values do."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from ground.tables.buffers import Floats, Integers

MAX_KEY_DIGITS = 18  # the most decimal digits that always fit 64 bits
_SIGN = np.int64(-(2**63))
_MAGNITUDE = np.int64(2**63 - 1)


@dataclass(frozen=True, slots=True)
class SortKeyCodec:
    """Values to sort keys and back. An integer's, date's or time's key is what Arrow stores."""

    kind: pa.DataType
    stored: str
    """The numpy type of Arrow's buffer."""

    def keys(self, values: pa.Array) -> Integers:
        """The sort key of each value. There must be no nulls."""
        return self._stored(values).astype(np.int64, copy=False)

    def values(self, keys: Integers) -> pa.Array:
        """The inverse of `keys`."""
        return _array(self.kind, keys.astype(self.stored, copy=False))

    def numbers(self, keys: Integers) -> Floats:
        """The nearest float to the value of each key."""
        return keys.astype(np.float64)

    def gaps(self, keys: Integers, origin: int) -> Floats:
        """How far each value lies above that of the key `origin`, which has the same sign."""
        return self.numbers(keys - origin)

    def _stored(self, values: pa.Array, step: int = 1) -> np.ndarray:
        end = values.offset + len(values)
        stored = np.frombuffer(values.buffers()[1] or b"", self.stored, end * step)
        return stored[values.offset * step :: step]


class BooleanCodec(SortKeyCodec):
    def keys(self, values: pa.Array) -> Integers:
        return np.asarray(values.to_numpy(zero_copy_only=False), np.int64)

    def values(self, keys: Integers) -> pa.Array:
        return pa.array(keys != 0)


class UnsignedCodec(SortKeyCodec):
    def keys(self, values: pa.Array) -> Integers:
        return super().keys(values) ^ _SIGN

    def values(self, keys: Integers) -> pa.Array:
        return super().values(keys ^ _SIGN)

    def numbers(self, keys: Integers) -> Floats:
        return (keys ^ _SIGN).view(np.uint64).astype(np.float64)

    def gaps(self, keys: Integers, origin: int) -> Floats:
        return (keys - origin).view(np.uint64).astype(np.float64)


class FloatCodec(SortKeyCodec):
    """The two zeros are one value, and so are all NaNs, which come last."""

    def keys(self, values: pa.Array) -> Integers:
        numbers = np.add(self._stored(values), 0.0, dtype=np.float64)
        numbers[np.isnan(numbers)] = np.nan
        return _flip_negatives(numbers.view(np.int64))

    def values(self, keys: Integers) -> pa.Array:
        return _array(self.kind, self.numbers(keys).astype(self.stored, copy=False))

    def numbers(self, keys: Integers) -> Floats:
        return _flip_negatives(keys).view(np.float64)


class DecimalCodec(SortKeyCodec):
    """A key is the decimal's unscaled integer, which is its lowest stored word."""

    def keys(self, values: pa.Array) -> Integers:
        return self._stored(values, max(1, self.kind.byte_width // 8)).astype(np.int64)

    def values(self, keys: Integers) -> pa.Array:
        return _array(pa.decimal64(self.kind.precision, self.kind.scale), keys).cast(self.kind)

    def numbers(self, keys: Integers) -> Floats:
        return keys / 10.0 ** int(self.kind.scale)


FLOAT_CODEC = FloatCodec(pa.float64(), "f8")


@cache
def codec_for(kind: pa.DataType) -> SortKeyCodec | None:
    """The codec of a type, or None for text and whatever else needs more than 64 bits."""
    if pa.types.is_boolean(kind):
        return BooleanCodec(kind, "?")
    if pa.types.is_uint64(kind):
        return UnsignedCodec(kind, "i8")
    if pa.types.is_unsigned_integer(kind):
        return SortKeyCodec(kind, f"u{kind.byte_width}")
    if pa.types.is_floating(kind):
        return FloatCodec(kind, f"f{kind.byte_width}")
    if pa.types.is_decimal(kind) and kind.precision <= MAX_KEY_DIGITS:
        return DecimalCodec(kind, f"i{min(8, kind.byte_width)}")
    if pa.types.is_integer(kind) or (pa.types.is_temporal(kind) and kind.byte_width <= 8):
        return SortKeyCodec(kind, f"i{kind.byte_width}")
    return None


def _flip_negatives(bits: Integers) -> Integers:
    return bits ^ ((bits >> 63) & _MAGNITUDE)


def _array(kind: pa.DataType, stored: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(kind, len(stored), [None, pa.py_buffer(stored)])
