"""Shapes: what a catalog remembers of values without keeping them."""

import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa

from ground.tables.buffers import Integers, text_buffers

# Every plain number has one of two shapes, so that a cast between number types changes none.
_NUMBER_SHAPE = re.compile(r"(?:\+|(-))?(?:9\.?9?|\.9)(?:[aA][-+]?9)?")
_DROPPED = 0
# So few values take less time one by one than Arrow and numpy take to start.
FEW_VALUES = 50
# Values up to this long have few patterns of letters and digits, whose shapes are worth keeping.
SHORT = 40


def _byte_classes() -> bytes:
    """The class of each byte of UTF-8. A character beyond ASCII is classed by its first byte."""
    classes = bytearray(range(256))
    classes[ord("0") : ord("9") + 1] = b"9" * 10
    classes[ord("A") : ord("Z") + 1] = b"A" * 26
    classes[ord("a") : ord("z") + 1] = b"a" * 26
    classes[0x80:0xC0] = bytes([_DROPPED]) * 0x40
    classes[0xC0:] = b"a" * 0x40
    for symbol in (0x00, 0xC2, 0xE2, 0xEF, 0xF0):
        classes[symbol] = ord("?")
    return bytes(classes)


_CLASSES = _byte_classes()
_REPEAT = re.compile(r"(?<=(.))\1+", re.DOTALL)


def shape_of(text: str) -> str:
    """Each run of digits as 9, of capitals as A, of other letters as a, and of a mark as itself.

    >>> shape_of("Gate 12-B"), shape_of("-0.25")
    ('Aa 9-A', '-9')
    """
    classes = text.encode(errors="replace").translate(_CLASSES)
    return _shape(classes) if len(classes) > SHORT else _short_shape(classes)


def _shape(classes: bytes) -> str:
    return _plain(_REPEAT.sub("", classes.replace(bytes([_DROPPED]), b"").decode()))


_short_shape = lru_cache(maxsize=4096)(_shape)


def count_shapes(text: pa.Array, counts: Integers, limit: int) -> tuple[dict[str, int], bool]:
    """The rows of the `limit` commonest shapes of distinct values, and whether that is all."""
    if len(text) <= min(limit, FEW_VALUES):
        return _added(map(shape_of, text.to_pylist()), counts), True
    encoded = _collapse(text).dictionary_encode()
    rows = np.bincount(encoded.indices.to_numpy(), counts).astype(np.int64)
    shapes = encoded.dictionary
    complete = len(shapes) <= limit
    if not complete:
        commonest = np.argsort(-rows, kind="stable")[:limit]
        shapes, rows = shapes.take(commonest), rows[commonest]
    return _added(map(_plain, shapes.to_pylist()), rows), complete


def _added(shapes: Iterable[str], counts: Integers) -> dict[str, int]:
    found: dict[str, int] = {}
    for shape, count in zip(shapes, counts.tolist(), strict=True):
        found[shape] = found.get(shape, 0) + count
    return found


def _plain(shape: str) -> str:
    number = _NUMBER_SHAPE.fullmatch(shape)
    return f"{number[1] or ''}9" if number else shape


def _collapse(text: pa.Array) -> pa.Array:
    """The class of each run of each value, worked out on the array's bytes."""
    offsets, data = text_buffers(text)
    classes = np.frombuffer(data.tobytes().translate(_CLASSES), np.uint8)
    if not classes.all():
        offsets = offsets - np.searchsorted(np.flatnonzero(classes == _DROPPED), offsets)
        classes = classes[classes != _DROPPED]
    starts_run = np.ones(len(classes) + 1, bool)
    np.not_equal(classes[1:], classes[:-1], out=starts_run[1:-1])
    starts_run[offsets] = True
    runs = np.flatnonzero(starts_run)
    buffers = [None, pa.py_buffer(np.searchsorted(runs, offsets)), pa.py_buffer(classes[runs[:-1]])]
    return pa.Array.from_buffers(pa.large_string(), len(text), buffers)
