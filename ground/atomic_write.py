"""Writing a file so that it appears whole or not at all."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ground.model.errors import Conflict, Unavailable

TOKEN_BYTES = 4


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A draft that takes the place of `path`, and any permissions it has, if the block ends well.

    Raises Unavailable if it cannot be written, and Conflict if a later writer has taken over.
    """
    draft = path.with_name(f".{path.name}.{secrets.token_hex(TOKEN_BYTES)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for earlier in path.parent.glob(f".{glob.escape(path.name)}.{'??' * TOKEN_BYTES}.part"):
            earlier.unlink(missing_ok=True)  # most likely, its writer was killed
        draft.touch(mode, exist_ok=False)
        try:
            with draft.open("wb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if not draft.exists():
                raise Conflict(f"{path} was left to another writer, which started later.")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(f"{path} cannot be written: {error.strerror or error}.") from error
