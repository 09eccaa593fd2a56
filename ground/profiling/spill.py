"""Arrays spilled to a temporary file, to be read back whole or in slices."""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ground.model.errors import Unavailable
from ground.tables.buffers import Integers

SLACK_BYTES = 1 << 16  # a slice with more unused bytes than this is copied before it is spilled


class Spill:
    """An append-only file that threads share. It has no name, so a kill leaves nothing behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def put(self, array: NDArray[Any]) -> "Spilled":
        """Spill an array. Raises Unavailable if the disk is full."""
        with self._lock:
            try:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                position = self._file.seek(0, os.SEEK_END)
                self._file.write(np.ascontiguousarray(array).data)
                self._file.flush()
            except OSError as error:
                raise Unavailable(
                    f"A large table's counts cannot be written to the temporary folder: "
                    f"{error.strerror}. Free some space, or set TMPDIR to another folder."
                ) from error
        return Spilled(self, position, array.dtype, len(array))

    def put_integers(self, numbers: Integers) -> "Spilled":
        """Spill integers in as few bytes as they need, which for counts is mostly one."""
        kind = np.min_scalar_type(min(numbers.min(initial=0), ~numbers.max(initial=0)))
        return replace(self.put(numbers.astype(kind, copy=False)), widened=True)

    def put_arrow(self, array: pa.Array) -> Callable[[], pa.Array]:
        """Spill a flat Arrow array that has no nulls. The result reads it back."""
        if array.get_total_buffer_size() > array.nbytes + SLACK_BYTES:
            array = pa.concat_arrays([array])  # a slice holds all the buffers that it was cut from
        kind, length, offset = array.type, len(array), array.offset
        spilled = [self.put(np.frombuffer(each or b"", np.uint8)) for each in array.buffers()[1:]]

        def load() -> pa.Array:
            buffers = [pa.py_buffer(each.read()) for each in spilled]
            return pa.Array.from_buffers(kind, length, [None, *buffers], 0, offset)

        return load

    def read_into(self, target: NDArray[Any], position: int) -> None:
        with self._lock:
            assert self._file is not None
            self._file.seek(position)
            self._file.readinto(target.data)  # type: ignore[attr-defined]

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # a full disk refuses the last write again
                self._file.close()


@dataclass(frozen=True, slots=True)
class Spilled:
    """Where an array lies in a Spill."""

    spill: Spill
    position: int
    dtype: np.dtype[Any]
    length: int
    widened: bool = False

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        stop = self.length if stop is None else min(stop, self.length)
        array = np.empty(stop - start, self.dtype)
        self.spill.read_into(array, self.position + start * self.dtype.itemsize)
        return array.astype(np.int64, copy=False) if self.widened else array


@dataclass(frozen=True, slots=True)
class Held:
    """An array in memory that is read as a spilled one is."""

    array: NDArray[Any]

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        return self.array[start:stop]
