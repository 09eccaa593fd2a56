"""Short text packed into integers, which sort several times faster than text hashes."""

import numpy as np
import pyarrow as pa

from ground.tables.buffers import WORD, Hashes, Integers, text_buffers, words_at

# Values packed at once. Fewer mean more waits for Python's lock, and each takes 100 bytes of room.
BLOCK = 1 << 16
FILLER = 0xFF  # no UTF-8 text holds this byte
# An odd factor can be undone. It spreads the words evenly, so a range of them is a fair share.
_SPREAD = 0x9E3779B97F4A7C15
_GATHER = pow(_SPREAD, -1, 2**64)
_FILL = np.array([2**64 - (1 << 8 * kept) for kept in range(WORD + 1)], np.uint64)


def fits(text: pa.Array) -> np.ndarray:
    """Whether each string is short enough to pack."""
    offsets, _ = text_buffers(text)
    return offsets[1:] - offsets[:-1] <= WORD


def pack(text: pa.Array) -> Integers:
    """A different integer for each string, all of which `fits`."""
    packed = np.empty(len(text), np.int64)
    for at in range(0, len(text), BLOCK):
        packed[at : at + BLOCK] = _pack_block(text.slice(at, BLOCK)).view(np.int64)
    return packed


def _pack_block(text: pa.Array) -> Hashes:
    offsets, data = text_buffers(text)
    lengths = offsets[1:] - offsets[:-1]
    if len(data) and (width := lengths.max()) * len(text) == len(data):  # as codes and flags are
        words = words_at(data)[:-1:width] | _FILL[width]
    else:
        words = words_at(data).take(offsets[:-1])
        words |= _FILL.take(lengths)
    words *= np.uint64(_SPREAD)
    return np.asarray(words)


def unpack(packed: Integers) -> pa.Array:
    """The inverse of `pack`."""
    data = (packed.view(np.uint64) * np.uint64(_GATHER)).view(np.uint8)
    kept = data != FILLER
    offsets = np.zeros(len(packed) + 1, np.int32)
    np.bitwise_count(kept.view(np.uint64)).cumsum(out=offsets[1:], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[kept])]
    return pa.Array.from_buffers(pa.string(), len(packed), buffers)
