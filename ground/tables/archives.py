"""The files in a zip archive."""

import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from ground.model.errors import Unreadable
from ground.tables.files import File, seekable
from ground.tables.limits import check_unpacking

HIDDEN = re.compile(r"(^|/)(\.[^/]|__MACOSX/)")
ENCRYPTED = 1  # a bit of an entry's flags


@contextmanager
def members(archive: File) -> Iterator[dict[str, File]]:
    """The visible files, by path. Raises LimitExceeded for a zip bomb.

    They can be read after the block too, but each reading then lists the archive anew.
    """
    with _opened(archive) as opened:
        yield {
            entry.filename: _member(archive, opened, entry)
            for entry in opened.infolist()
            if not entry.is_dir() and not HIDDEN.search(entry.filename)
        }


def repacked(archive: File) -> File:
    """The same files under fresh headers, in memory."""
    out = io.BytesIO()
    with _opened(archive) as old, ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1) as new:
        for path in dict.fromkeys(old.namelist()):
            with old.open(path) as source, new.open(path, "w") as target:
                shutil.copyfileobj(source, target)
    data = out.getvalue()
    return File(archive.name, len(data), lambda: io.BytesIO(data), seeks=True)


@contextmanager
def _opened(archive: File) -> Iterator[ZipFile]:
    with seekable(archive) as stream, ZipFile(stream) as opened:
        # zipfile gives no more of a member than its entry declares.
        unpacked = sum(entry.file_size for entry in opened.infolist())
        check_unpacking(stream.seek(0, os.SEEK_END), unpacked)
        yield opened


def _member(archive: File, listed: ZipFile, entry: ZipInfo) -> File:
    @contextmanager
    def open_member() -> Iterator[Any]:
        if entry.flag_bits & ENCRYPTED:
            raise Unreadable("it is encrypted. Unpack it first")
        listing = nullcontext(listed) if listed.fp else _opened(archive)
        with listing as opened, opened.open(entry) as member:
            yield member

    name = entry.filename.rpartition("/")[2]
    return File(name, entry.file_size, open_member, has_changed=archive.has_changed)
