"""Counting the shapes of a column's values."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ground.model.shapes import BYTE_CLASSES, DROPPED, plain_shape, shape_of
from ground.tables.buffers import Integers, text_buffers

# So few values take less time one by one than Arrow and numpy take to start.
FEW_VALUES = 50


def count_shapes(text: pa.Array, counts: Integers, limit: int) -> tuple[dict[str, int], bool]:
    """The row counts of the `limit` commonest shapes, and whether there are no other shapes."""
    if len(text) <= min(limit, FEW_VALUES):
        return _sum_by_shape(map(shape_of, text.to_pylist()), counts), True
    encoded = _collapse(text).dictionary_encode()
    rows = np.bincount(encoded.indices.to_numpy(), counts).astype(np.int64)
    shapes = encoded.dictionary
    complete = len(shapes) <= limit
    if not complete:
        commonest = np.argsort(-rows, kind="stable")[:limit]
        shapes, rows = shapes.take(commonest), rows[commonest]
    return _sum_by_shape(map(plain_shape, shapes.to_pylist()), rows), complete


def _sum_by_shape(shapes: Iterable[str], counts: Integers) -> dict[str, int]:
    found: dict[str, int] = {}
    for shape, count in zip(shapes, counts.tolist(), strict=True):
        found[shape] = found.get(shape, 0) + count
    return found


def _collapse(text: pa.Array) -> pa.Array:
    """Each value's character classes with runs cut to one, computed on the array's bytes."""
    offsets, data = text_buffers(text)
    classes = np.frombuffer(data.tobytes().translate(BYTE_CLASSES), np.uint8)
    if not classes.all():
        offsets = offsets - np.searchsorted(np.flatnonzero(classes == DROPPED), offsets)
        classes = classes[classes != DROPPED]
    starts_run = np.ones(len(classes) + 1, bool)
    np.not_equal(classes[1:], classes[:-1], out=starts_run[1:-1])
    starts_run[offsets] = True
    runs = np.flatnonzero(starts_run)
    buffers = [None, pa.py_buffer(np.searchsorted(runs, offsets)), pa.py_buffer(classes[runs[:-1]])]
    return pa.Array.from_buffers(pa.large_string(), len(text), buffers)
