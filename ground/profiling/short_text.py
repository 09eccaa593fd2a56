"""Short text packed into integers, which sort several times faster than text hashes."""

import numpy as np
import pyarrow as pa
from more_itertools import sliced

from ground.profiling.integer_counter import SortedRun, sorted_run
from ground.tables.buffers import WORD, Integers, text_buffers, words_at

# Values packed at once. Fewer mean more waits for the GIL, and each needs 100 bytes to work in.
BLOCK = 1 << 16
HALF_WORD = WORD // 2
FILLER = 0xFF  # no UTF-8 text holds this byte
# Multiplying by an odd number is reversible. It scatters the packed values, so that any range of
# them is an even sample.
_SCRAMBLE = 0x9E3779B97F4A7C15 - 2**64
_UNSCRAMBLE = pow(_SCRAMBLE, -1, 2**64)
_FILL = np.array([-1 << 8 * kept for kept in range(WORD)] + [0], np.int64)


def fits(text: pa.Array, size: int = WORD) -> np.ndarray:
    """Whether each string is short enough to pack."""
    offsets, _ = text_buffers(text)
    return offsets[1:] - offsets[:-1] <= size


def pack(text: pa.Array) -> Integers:
    """A different integer for each string, all of which `fits`."""
    return _words(text, WORD) * _SCRAMBLE


def count_packed(text: pa.Array) -> SortedRun:
    """The counts of `pack(text)`. Half words are quicker to count, where they will do."""
    if not fits(text, HALF_WORD).all():
        return sorted_run(pack(text))
    halves, counts = sorted_run(_words(text, HALF_WORD))
    return sorted_run((halves | _FILL[HALF_WORD]) * _SCRAMBLE, counts)


def _words(text: pa.Array, size: int) -> Integers:
    """Each string, filled out to `size` bytes."""
    fill = _FILL.astype(f"i{size}")
    words = np.empty(len(text), fill.dtype)
    for some, block in zip(sliced(text, BLOCK), sliced(words, BLOCK), strict=True):
        offsets, data = text_buffers(some)
        lengths = offsets[1:] - offsets[:-1]
        every = words_at(data, fill.dtype)
        if len(data) and (width := lengths.max()) * len(block) == len(data):  # as codes are
            np.bitwise_or(every[:-1:width], fill[width], out=block)
        else:
            np.bitwise_or(every.take(offsets[:-1]), fill.take(lengths), out=block)
    return words


def unpack(packed: Integers) -> pa.Array:
    """The inverse of `pack`."""
    data = (packed.view(np.uint64) * np.uint64(_UNSCRAMBLE)).view(np.uint8)
    kept = data != FILLER
    offsets = np.zeros(len(packed) + 1, np.int32)
    np.bitwise_count(kept.view(np.uint64)).cumsum(out=offsets[1:], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[kept])]
    return pa.Array.from_buffers(pa.string(), len(packed), buffers)
