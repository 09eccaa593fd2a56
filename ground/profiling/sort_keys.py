"""Values of fixed width as 64-bit integers that sort as the values do."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from ground.tables.buffers import Floats, Integers

RANKED_DIGITS = 18  # the most decimal digits that always fit 64 bits
_SIGN = np.int64(-(2**63))
_MAGNITUDE = np.int64(2**63 - 1)


@dataclass(frozen=True, slots=True)
class Ranking:
    """For integers, dates and times, a value's rank is the integer that Arrow stores."""

    kind: pa.DataType
    stored: str
    """The numpy type of Arrow's buffer."""

    def ranks(self, values: pa.Array) -> Integers:
        """The rank of each value. None is null."""
        return self._stored(values).astype(np.int64, copy=False)

    def values(self, ranks: Integers) -> pa.Array:
        """The inverse of `ranks`."""
        return _array(self.kind, ranks.astype(self.stored, copy=False))

    def numbers(self, ranks: Integers) -> Floats:
        """The nearest float to the value of each rank."""
        return ranks.astype(np.float64)

    def gaps(self, ranks: Integers, origin: int) -> Floats:
        """How far each value lies above that of the rank `origin`, which has the same sign."""
        return self.numbers(ranks - origin)

    def _stored(self, values: pa.Array, step: int = 1) -> np.ndarray:
        end = values.offset + len(values)
        stored = np.frombuffer(values.buffers()[1] or b"", self.stored, end * step)
        return stored[values.offset * step :: step]


class BooleanRanking(Ranking):
    def ranks(self, values: pa.Array) -> Integers:
        return np.asarray(values.to_numpy(zero_copy_only=False), np.int64)

    def values(self, ranks: Integers) -> pa.Array:
        return pa.array(ranks != 0)


class UnsignedRanking(Ranking):
    def ranks(self, values: pa.Array) -> Integers:
        return super().ranks(values) ^ _SIGN

    def values(self, ranks: Integers) -> pa.Array:
        return super().values(ranks ^ _SIGN)

    def numbers(self, ranks: Integers) -> Floats:
        return (ranks ^ _SIGN).view(np.uint64).astype(np.float64)

    def gaps(self, ranks: Integers, origin: int) -> Floats:
        return (ranks - origin).view(np.uint64).astype(np.float64)


class FloatRanking(Ranking):
    """The two zeros are one value, and so are all NaNs, which come last."""

    def ranks(self, values: pa.Array) -> Integers:
        numbers = np.add(self._stored(values), 0.0, dtype=np.float64)
        numbers[np.isnan(numbers)] = np.nan
        return _flip_negatives(numbers.view(np.int64))

    def values(self, ranks: Integers) -> pa.Array:
        return _array(self.kind, self.numbers(ranks).astype(self.stored, copy=False))

    def numbers(self, ranks: Integers) -> Floats:
        return _flip_negatives(ranks).view(np.float64)


class DecimalRanking(Ranking):
    """A rank is the digits without their point, which the lowest stored word holds."""

    def ranks(self, values: pa.Array) -> Integers:
        return self._stored(values, max(1, self.kind.byte_width // 8)).astype(np.int64)

    def values(self, ranks: Integers) -> pa.Array:
        return _array(pa.decimal64(self.kind.precision, self.kind.scale), ranks).cast(self.kind)

    def numbers(self, ranks: Integers) -> Floats:
        return ranks / 10.0 ** int(self.kind.scale)


FLOATS = FloatRanking(pa.float64(), "f8")


@cache
def ranking_of(kind: pa.DataType) -> Ranking | None:
    """How to rank a type, or None for text and whatever else needs more than 64 bits."""
    if pa.types.is_boolean(kind):
        return BooleanRanking(kind, "?")
    if pa.types.is_uint64(kind):
        return UnsignedRanking(kind, "i8")
    if pa.types.is_unsigned_integer(kind):
        return Ranking(kind, f"u{kind.byte_width}")
    if pa.types.is_floating(kind):
        return FloatRanking(kind, f"f{kind.byte_width}")
    if pa.types.is_decimal(kind) and kind.precision <= RANKED_DIGITS:
        return DecimalRanking(kind, f"i{min(8, kind.byte_width)}")
    if pa.types.is_integer(kind) or (pa.types.is_temporal(kind) and kind.byte_width <= 8):
        return Ranking(kind, f"i{kind.byte_width}")
    return None


def _flip_negatives(bits: Integers) -> Integers:
    return bits ^ ((bits >> 63) & _MAGNITUDE)


def _array(kind: pa.DataType, stored: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(kind, len(stored), [None, pa.py_buffer(stored)])
