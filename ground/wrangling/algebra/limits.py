"""Limits on the memory and the time that steps may take, for recipes that run on a server.

Work that could multiply its input asks for room first, so a refusal comes before the memory goes.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import LimitExceeded
from ground.tables.limits import MEGABYTE
from ground.tables.nested.values import Indices, to_text

CELL_BYTES = 8  # what any cell takes besides its text


class Room(NamedTuple):
    """The bytes that some work may hold at once, and the seconds of CPU time that it may take."""

    size: float = math.inf
    seconds: float = math.inf


UNLIMITED = Room()

_present = ContextVar("room", default=(UNLIMITED, 0.0))  # with the time at which it was given


@contextmanager
def limited_to(room: Room) -> Iterator[None]:
    """Hold the block's work on this thread to `room`."""
    outer = _present.set((room, time.thread_time()))
    try:
        yield
    finally:
        _present.reset(outer)


def is_limited() -> bool:
    """Whether a size that is costly to work out is wanted at all."""
    return _present.get()[0] != UNLIMITED


def need(size: float = 0) -> None:
    """Raise LimitExceeded unless there is room for so many bytes, and time to go on."""
    room, start = _present.get()
    if size > room.size:
        excess = f"hold more than {room.size / MEGABYTE:,.0f} MB at once"
    elif is_limited() and time.thread_time() - start > room.seconds:
        excess = f"take more than {room.seconds:g} seconds on one batch of rows"
    else:
        return
    raise LimitExceeded(
        f"It would {excess}, which is the server's limit. Select fewer rows or columns first, "
        "or use `ground recipe run`, which has none."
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
