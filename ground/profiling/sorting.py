"""Sorting integers, and finding the runs of equal ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ground.tables.buffers import Integers


def sorted_with_positions(numbers: NDArray[np.signedinteger[Any]]) -> tuple[Integers, Integers]:
    """The numbers, stably sorted, and their old positions.

    Sorting a number with its position in the low bits is quicker than an argsort. A number that is
    too wide for that gives up its last bits, and the few that then tie are put right afterwards.
    """
    bits, low = len(numbers).bit_length(), int(numbers.min(initial=0))
    lost = max(0, max(-low, int(numbers.max(initial=0))).bit_length() + bits - 63)
    both = np.left_shift(numbers >> lost if lost else numbers, bits, dtype=np.int64)
    both |= np.arange(len(numbers))
    both.sort()
    if not lost:
        return both >> bits, both & ((1 << bits) - 1)
    both &= (1 << bits) - 1
    ordered = numbers.take(both).astype(np.int64, copy=False)
    if (ordered[1:] >= ordered[:-1]).all():
        return ordered, both
    order = ordered.argsort(kind="stable")
    return ordered.take(order), both.take(order)


def run_starts(ordered: NDArray[Any]) -> Integers:
    """Where each run of equal numbers begins."""
    is_first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first.nonzero()[0]


def repeated_numbers(numbers: NDArray[Any]) -> NDArray[Any]:
    """Each number as often as it occurs after its first time, in order."""
    ordered = np.sort(numbers)
    return ordered[1:].compress(ordered[1:] == ordered[:-1])
