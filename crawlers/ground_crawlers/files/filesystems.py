"""File systems: the local disk, and any URL that fsspec can open."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from stat import S_ISDIR
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlsplit

from xxhash import xxh3_128

from ground.model.formats import is_table_file
from ground.model.names import FILE, canonical_uri
from ground.model.sources import SourceSettings

if TYPE_CHECKING:
    from ground.tables.files import File

LISTING_THREADS = 16  # listing a remote folder is mostly waiting on the network
# What object stores and web servers call a file's version, and the time that it was written.
VERSION_KEYS = ("ETag", "etag", "generation", "Content-MD5")
TIME_KEYS = ("LastModified", "last_modified", "mtime", "modificationTime", "Last-Modified")


@dataclass(slots=True)  # one is made for every file, and a frozen one takes three times as long
class Stat:
    size: int
    modified: float | None
    stamp: str  # the fingerprint. Stored Hive fingerprints hash this field's name, so it stays


@dataclass(slots=True)
class Folder:
    """What is directly in a folder, by name, or the reason why that is not known."""

    path: str
    files: dict[str, Stat] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    error: str | None = None
    file_errors: dict[str, str] = field(default_factory=dict)


class FileSystem(Protocol):
    """Paths are relative to the root, which is "". A folder's ends with a slash."""

    def root_is_file(self) -> bool:
        """Raises the file system's own error if the root cannot be reached."""

    def list(self, folders: Iterable[str], wanted: Callable[[str], bool]) -> Iterator[Folder]:
        """Each folder, with those of its files whose names are `wanted`."""

    def stat(self, path: str) -> Stat: ...

    def file(self, path: str) -> "File": ...

    def digest(self, path: str) -> str:
        """A hash of the content. For a remote file it is the fingerprint, to avoid a download."""

    def url(self, path: str) -> str:
        """The path as another library would want it."""


def file_system_at(location: str, source: SourceSettings) -> FileSystem:
    uri = canonical_uri(location)
    return (
        LocalFileSystem(uri.removeprefix(FILE))
        if uri.startswith(FILE)
        else RemoteFileSystem(location, source)
    )


class LocalFileSystem:
    """A local folder or file. Symbolic links are followed only to files within it."""

    def __init__(self, root: str) -> None:
        self._root = Path(root)

    def root_is_file(self) -> bool:
        return not S_ISDIR(self._root.stat().st_mode)

    def list(self, folders: Iterable[str], wanted: Callable[[str], bool]) -> Iterator[Folder]:
        for path in folders:
            try:
                yield self._list(path, wanted)
            except OSError as error:
                yield Folder(path, error=error.strerror)

    def _list(self, path: str, wanted: Callable[[str], bool]) -> Folder:
        folder = Folder(path)
        with os.scandir(self._root / path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folder.folders.append(entry.name)
                elif wanted(entry.name):
                    try:
                        if entry.is_file(follow_symlinks=False) or self._links_within(entry):
                            folder.files[entry.name] = _local_stat(entry.stat())
                    except FileNotFoundError:  # deleted since the folder was read
                        continue
                    except OSError as error:  # such as a link that leads to itself
                        folder.file_errors[entry.name] = str(error.strerror)
        return folder

    def _links_within(self, entry: os.DirEntry[str]) -> bool:
        return entry.is_file() and Path(entry).resolve().is_relative_to(self._root)

    def stat(self, path: str) -> Stat:
        return _local_stat((self._root / path).stat())

    def file(self, path: str) -> "File":
        from ground.tables.files import locate

        return locate(self._root / path)

    def digest(self, path: str) -> str:
        with (self._root / path).open("rb") as file:
            return hashlib.file_digest(file, xxh3_128).hexdigest()

    def url(self, path: str) -> str:
        return str(self._root / path)


def _local_stat(status: os.stat_result) -> Stat:
    size = status.st_size
    return Stat(size, status.st_mtime, f"{size}-{status.st_mtime_ns}")


class RemoteFileSystem:
    """A URL, through the fsspec file system of its scheme."""

    def __init__(self, url: str, source: SourceSettings) -> None:
        self._url, self._source = url, source
        self._is_web = urlsplit(url).scheme in ("http", "https")

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteFileSystem, (self._url, self._source)

    @cached_property
    def _connection(self) -> tuple[Any, str]:
        from ground.tables.files import file_system

        return file_system(self._url, self._source.arguments())

    def _at(self, path: str) -> tuple[Any, str]:
        system, root = self._connection
        return system, f"{root.rstrip('/')}/{path}" if path else root

    def root_is_file(self) -> bool:
        system, root = self._connection
        kind = system.info(root)["type"]
        # To a web server, a page of links is a file too.
        return is_table_file(urlsplit(root).path) if self._is_web else kind != "directory"

    def list(self, folders: Iterable[str], wanted: Callable[[str], bool]) -> Iterator[Folder]:
        with ThreadPoolExecutor(LISTING_THREADS) as pool:
            yield from pool.map(lambda path: self._list(path, wanted), folders)

    def _list(self, path: str, wanted: Callable[[str], bool]) -> Folder:
        system, full = self._at(path)
        folder, prefix = Folder(path), full.rstrip("/") + "/"
        try:
            for info in system.ls(prefix if self._is_web else full, detail=True):
                name = info["name"].removeprefix(prefix).rstrip("/")
                # A page links to more than its files, and a store may list a folder's own marker.
                if not name or "/" in name or name == ".." or (self._is_web and "?" in name):
                    continue
                if info["type"] == "directory":
                    folder.folders.append(name)
                elif wanted(name):
                    is_full = info["size"] is not None
                    folder.files[name] = _remote_stat(info) if is_full else self.stat(path + name)
        except Exception as error:  # each file system has errors of its own
            return Folder(path, error=str(error) or type(error).__name__)
        return folder

    def stat(self, path: str) -> Stat:
        system, full = self._at(path)
        return _remote_stat(system.info(full))

    def file(self, path: str) -> "File":
        from ground.tables.files import remote_file

        return remote_file(*self._at(path), self.stat(path).size)

    def digest(self, path: str) -> str:
        return self.stat(path).stamp

    def url(self, path: str) -> str:
        return f"{self._url.rstrip('/')}/{path}"


def _remote_stat(info: Mapping[str, Any]) -> Stat:
    size = info["size"] or 0
    version, time = (
        next(filter(None, map(info.get, keys)), None) for keys in (VERSION_KEYS, TIME_KEYS)
    )
    modified = time.timestamp() if isinstance(time, datetime) else None
    mark = str(version or time or "").strip('"')  # a listing may leave out an ETag's quotes
    return Stat(size, modified, mark and f"{size}-{mark}")
