"""From a path or a URL to a stream of its unpacked bytes."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import pyarrow as pa

from ground.model.credentials import without_secrets
from ground.model.errors import GroundError, LimitExceeded, Unreadable, needs_extra
from ground.model.formats import suffix_of, unpacked_name
from ground.tables.limits import PACKING_RATIO, check_unpacking

Opener = Callable[[], AbstractContextManager[BinaryIO]]

DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda packed: pa.CompressedInputStream(packed, "zstd"),
    ".lz4": lambda packed: pa.CompressedInputStream(packed, "lz4"),
}
CHUNK_BYTES = 1 << 20
TYPICAL_COMPRESSION = 5  # only to guess the unpacked size
# The extra that installs the file system of each kind of URL.
EXTRAS = {
    **dict.fromkeys(("s3", "s3a"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gcs"),
    **dict.fromkeys(("az", "abfs", "abfss"), "azure"),
    **dict.fromkeys(("http", "https"), "http"),
}
CHANGED = "it changed or vanished while it was being read. Try again"
# A copy can keep a file's size and modification time, but not its inode and its change time.
_state = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


@dataclass(frozen=True, slots=True)
class File:
    """Bytes that can be opened any number of times."""

    name: str
    """The last segment of its path."""
    size: int
    open: Opener
    path: str | None = None
    """Where the same bytes are on the local disk, if they are."""
    seeks: bool = False
    """Whether its stream can cheaply be read out of order."""
    has_changed: Callable[[], bool] = lambda: False
    """Whether it is known to be gone, or no longer the file that was first found."""

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """As `reading`, and raise Unreadable if by the end of the block the file has changed."""
        with reading(self.name):
            try:
                yield
            except Exception:
                self.require_unchanged()  # which is then the true cause
                raise
            self.require_unchanged()

    def require_unchanged(self) -> None:
        if self.has_changed():
            raise Unreadable(_cannot_read(self.name, CHANGED))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Raise whatever goes wrong in the block as an error that names the file and the cause."""
    try:
        yield
    except (Unreadable, LimitExceeded) as error:
        if str(error).startswith(("Cannot read ", f"{name} ")):
            raise
        raise type(error)(_cannot_read(name, error)) from None
    except GroundError:
        raise
    except Exception as error:
        # Every codec and file system has errors of its own, and some of them quote the URL.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if isinstance(error, FileNotFoundError):
            cause = "there is no such file"
        raise Unreadable(_cannot_read(name, cause)) from None


def _cannot_read(name: str, cause: object) -> str:
    return without_secrets(f"Cannot read {name}: {str(cause).strip().rstrip('.')}.")


def locate(location: str | os.PathLike[str]) -> File:
    """The file at a path or URL. Raises Unreadable if there is none."""
    location = os.fspath(location)
    if "://" not in location:
        with reading(location):
            path = Path(location).expanduser()
            status = path.stat()
            if not path.is_file():
                raise Unreadable("it is not a file. To read a folder, crawl it")
        return _local_file(path, status)
    with reading(location):
        system, inner = file_system(location)
        return remote_file(system, inner, system.size(inner) or 0)


def _local_file(path: Path, found: os.stat_result) -> File:
    def has_changed() -> bool:
        try:
            return _state(path.stat()) != _state(found)
        except OSError:
            return True

    return File(path.name, found.st_size, lambda: path.open("rb"), str(path), True, has_changed)


def file_system(url: str, options: Mapping[str, Any] | None = None) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path within it. Raises MissingExtra."""
    from fsspec.core import url_to_fs

    with needs_extra(EXTRAS.get(urlsplit(url).scheme, "all")):
        system, path = url_to_fs(url, use_listings_cache=False, **(options or {}))
    return system, path


def remote_file(system: Any, path: str, size: int) -> File:
    """A file of an fsspec file system."""
    if "http" not in system.protocol:
        return File(path.rpartition("/")[2], size, lambda: system.open(path, "rb"), seeks=True)
    # Many web servers cannot send a part of a file, so it is read as one stream.
    name = urlsplit(path).path.rpartition("/")[2]
    return File(name, size, lambda: system.open(path, "rb", block_size=0))


def decompressed(file: File) -> File:
    """The file inside a compressed one, or else `file` itself."""
    decompress = DECOMPRESSORS.get(file.suffix)
    if decompress is None:
        return file

    def chunks() -> Generator[bytes, None, None]:
        with file.open() as packed, decompress(packed) as stream:
            given, held = 0, []
            while chunk := stream.read(CHUNK_BYTES):
                given += len(chunk)
                check_unpacking(packed.tell(), given)
                held.append(chunk)
                # Output that looks like a decompression bomb is held back, so no time goes on
                # parsing it.
                if given <= PACKING_RATIO * packed.tell():
                    yield from held
                    held = []
            yield from held

    name, size = unpacked_name(file.name), file.size * TYPICAL_COMPRESSION
    return File(name, size, lambda: as_stream(chunks()), has_changed=file.has_changed)


def as_stream(chunks: Generator[bytes, None, None]) -> BinaryIO:
    """A readable stream of `chunks`. Closing it closes them."""
    return io.BufferedReader(_Chunks(chunks))


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks, self._unread = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def close(self) -> None:
        self._chunks.close()
        super().close()


@contextmanager
def seekable(file: File) -> Iterator[BinaryIO]:
    """Open the file for random access, through a temporary copy if it is a one-way stream."""
    with file.open() as stream:
        if file.seeks:
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy
