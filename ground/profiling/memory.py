"""Handing freed memory back to the system."""

import ctypes
import sys

import pyarrow as pa


def return_freed_memory() -> None:
    """Arrow's allocator and numpy's each keep what was freed, and neither can use the other's."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
