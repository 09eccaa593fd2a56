"""What the allocators do with memory that is freed."""

import ctypes
import sys

import numpy as np
import pyarrow as pa

WORKING_BYTES = 16 << 20


def keep_working_memory() -> None:
    """Spare each batch from faulting in again the pages that the last one freed.

    glibc keeps twice the largest block that it has had to map, so it is shown one, untouched.
    """
    np.empty(WORKING_BYTES, np.uint8)


def return_freed_memory() -> None:
    """Arrow's allocator and numpy's each keep what was freed, and neither can use the other's."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
