"""Arrow's buffers as numpy arrays, and back, without copying."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

WORD = 8  # bytes
_OF_ANY_WIDTH = (pa.string(), pa.binary())

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]


def text_buffers(text: pa.Array) -> tuple[NDArray[np.signedinteger[Any]], NDArray[np.uint8]]:
    """The offsets and bytes of a string or binary array. The first offset is 0."""
    if not len(text):
        return np.zeros(1, np.int32), np.zeros(0, np.uint8)
    _, offset_buffer, data_buffer = text.buffers()
    width = 8 if text.type in (pa.large_string(), pa.large_binary()) else 4
    offsets = np.frombuffer(offset_buffer, f"i{width}", len(text) + 1, text.offset * width)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), data


def text_lengths(text: pa.Array) -> NDArray[np.signedinteger[Any]]:
    """The bytes in each value of a string or binary array."""
    offsets, _ = text_buffers(text)
    return offsets[1:] - offsets[:-1]


def is_ascii(data: NDArray[np.uint8]) -> bool:
    return bool(data.max(initial=0) < 0x80)


def size_of(cells: pa.Array) -> int:
    """The bytes of a flat array. `nbytes` is slower, since it releases and retakes the GIL."""
    if isinstance(cells, pa.DictionaryArray):
        return size_of(cells.indices) + size_of(cells.dictionary)
    if cells.type in _OF_ANY_WIDTH:
        offsets, data = text_buffers(cells)
        return offsets.nbytes + len(data)
    return int(len(cells) * cells.type.bit_width // 8)
