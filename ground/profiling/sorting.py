"""Sorting integers, and finding the runs of equal ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ground.tables.buffers import Integers


def sorted_with_positions(numbers: NDArray[np.integer[Any]]) -> tuple[Integers, Integers]:
    """The numbers, stably sorted, and their old positions. Both must fit in 63 bits together.

    Sorting a number with its position in the low bits is several times quicker than an argsort.
    """
    bits = len(numbers).bit_length()
    both = np.left_shift(numbers, bits, dtype=np.int64)
    both |= np.arange(len(numbers))
    both.sort()
    return both >> bits, both & ((1 << bits) - 1)


def run_starts(ordered: NDArray[Any]) -> Integers:
    """Where each run of equal numbers begins."""
    is_first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first.nonzero()[0]


def repeated_numbers(numbers: NDArray[Any]) -> NDArray[Any]:
    """Each number as often as it occurs after its first time, in order."""
    ordered = np.sort(numbers)
    return ordered[1:].compress(ordered[1:] == ordered[:-1])
