"""Limits on the size and nesting of the code that is analysed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from ground.model.errors import LimitExceeded

MAX_CHARACTERS = 5_000_000  # of code; the largest hand-written scripts have a tenth of this
MAX_NOTEBOOK_CHARACTERS = 200_000_000  # of a notebook's file, which is mostly saved output
MAX_NESTING = 100  # parentheses or CASEs open at once in a SQL statement

_stack_lock = RLock()


def check_length(characters: int, limit: int = MAX_CHARACTERS) -> None:
    if characters > limit:
        raise LimitExceeded(
            f"The script has {characters:,} characters, and the limit is {limit:,}. "
            "Split it, or keep its data in a data file."
        )


@contextmanager
def deeper_stack(frames: int) -> Iterator[None]:
    """Raise the recursion limit by `frames` for the block, then restore it."""
    with _stack_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + frames)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
