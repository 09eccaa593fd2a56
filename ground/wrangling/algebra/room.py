"""A limit on the memory that a step may fill, for recipes that run on a server.

Work that could multiply its input asks for room first, so a refusal comes before the memory goes.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import LimitExceeded
from ground.tables.limits import MEGABYTE
from ground.tables.nested.values import Indices, to_text

UNLIMITED = math.inf
CELL_BYTES = 8  # what any cell takes besides its text

_room = ContextVar("room", default=UNLIMITED)


@contextmanager
def limited_to(size: float) -> Iterator[None]:
    """Let the block's work, on this thread, hold up to `size` bytes at once."""
    outer = _room.set(size)
    try:
        yield
    finally:
        _room.reset(outer)


def is_limited() -> bool:
    """Whether a size that is costly to work out is wanted at all."""
    return _room.get() < UNLIMITED


def need(size: float) -> None:
    """Raise LimitExceeded unless there is room for so many bytes."""
    if size > (room := _room.get()):
        raise LimitExceeded(
            f"It would hold more than {room / MEGABYTE:,.0f} MB at once, which is the server's "
            "limit. Select fewer rows or columns first, or use `ground recipe run`, which has none."
        )


def need_taken(columns: Sequence[pa.Array], positions: Indices) -> None:
    """Ask for the room that some columns' cells at `positions`, which may repeat, would fill."""
    if is_limited():
        repeats = np.bincount(positions, minlength=len(columns[0]))
        text = sum(int(_text_sizes(cells) @ repeats) for cells in columns)
        need(text + CELL_BYTES * len(columns) * len(positions))


def _text_sizes(cells: pa.Array) -> Indices:
    if pa.types.is_primitive(cells.type):
        return np.zeros(len(cells), np.int64)
    return np.asarray(pc.binary_length(to_text(cells)).fill_null(0), np.int64)
