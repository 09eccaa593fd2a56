"""Writing a file so that it appears whole or not at all."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ground.model.errors import Conflict, Unavailable

TOKEN_BYTES = 4  # of the random part of a temporary file's name


@contextmanager
def durable_write(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing. When the block ends without an error, its bytes are on the disk."""
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def atomic_write(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write a temporary file, which replaces `path` if the block ends without an error.

    An existing file's permissions are kept. Raises Unavailable if it cannot be written, and
    Conflict if a later writer has taken over.
    """
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(TOKEN_BYTES)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for earlier in path.parent.glob(f".{glob.escape(path.name)}.{'??' * TOKEN_BYTES}.part"):
            earlier.unlink(missing_ok=True)  # most likely, its writer was killed
        temporary.touch(mode, exist_ok=False)
        try:
            with durable_write(temporary) as file:
                if path.exists():
                    temporary.chmod(path.stat().st_mode)
                yield file
            if not temporary.exists():
                raise Conflict(f"{path} was left to another writer, which started later.")
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(f"{path} cannot be written: {error.strerror or error}.") from error
