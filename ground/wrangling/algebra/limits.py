"""Limits on the memory and the time that steps may take, for recipes that run on a server.

An operation that could multiply its input checks its size first, before it allocates the memory.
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


class ResourceLimits(NamedTuple):
    """The bytes that some work may hold at once, and the seconds of CPU time that it may take."""

    size: float = math.inf
    seconds: float = math.inf


UNLIMITED = ResourceLimits()

_current = ContextVar("limits", default=(UNLIMITED, 0.0))  # and the thread time when they were set


@contextmanager
def limited_to(limits: ResourceLimits) -> Iterator[None]:
    """Apply `limits` to the block's work on this thread."""
    outer = _current.set((limits, time.thread_time()))
    try:
        yield
    finally:
        _current.reset(outer)


def is_limited() -> bool:
    """Whether limits apply. If not, callers can skip a costly size estimate."""
    return _current.get()[0] != UNLIMITED


def check_limits(size: float = 0) -> None:
    """Raise LimitExceeded if `size` bytes is over the memory limit, or the time is used up."""
    limits, start = _current.get()
    if size > limits.size:
        excess = f"hold more than {limits.size / MEGABYTE:,.0f} MB at once"
    elif is_limited() and time.thread_time() - start > limits.seconds:
        excess = f"take more than {limits.seconds:g} seconds on one batch of rows"
    else:
        return
    raise LimitExceeded(
        f"It would {excess}, which is the server's limit. Select fewer rows or columns first, "
        "or use `ground recipe run`, which has none."
    )


def check_take(columns: Sequence[pa.Array], positions: Indices) -> None:
    """Check the size of `take(positions)` on these columns, where positions may repeat."""
    if is_limited():
        repeats = np.bincount(positions, minlength=len(columns[0]))
        text = sum(int(_text_sizes(cells) @ repeats) for cells in columns)
        check_limits(text + CELL_BYTES * len(columns) * len(positions))


def _text_sizes(cells: pa.Array) -> Indices:
    if pa.types.is_primitive(cells.type):
        return np.zeros(len(cells), np.int64)
    return np.asarray(pc.binary_length(to_text(cells)).fill_null(0), np.int64)
