"""A request's body, as JSON or as a form with files, within the stated limits."""

import re
import zlib
from contextlib import ExitStack
from gzip import GzipFile
from itertools import accumulate
from pathlib import Path, PureWindowsPath
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import Any

from flask import Request
from werkzeug.datastructures import FileStorage, MultiDict
from werkzeug.exceptions import RequestEntityTooLarge

from ground.catalog.core.operation import Upload
from ground.model.codec import parse
from ground.model.errors import Invalid, LimitExceeded, Unavailable

FORM = "multipart/form-data"
MAX_JSON_BYTES = 256 << 20
MAX_JSON_VALUES = 10_000_000  # a value of three bytes can take two hundred once parsed
MAX_JSON_DEPTH = 200  # far above any real document, and far below Python's limit on recursion
MAX_FORM_BYTES = 8 << 30
MAX_FIELD_BYTES = 1 << 20
MAX_FIELDS = 1000
CHUNK_BYTES = 1 << 16
BYTES_IN_MEMORY = 4 << 20  # of a body that is still arriving, as many may be at once

_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # down a level, and up, as signed bytes
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def read_json(request: Request, wanted: Any) -> Any:
    """The body, which may be gzipped. An empty one is `{}`. Raises Invalid or LimitExceeded."""
    is_gzipped = request.content_encoding == "gzip"
    stream = GzipFile(None, "rb", fileobj=request.stream) if is_gzipped else request.stream
    try:
        with SpooledTemporaryFile(BYTES_IN_MEMORY) as body:
            while max(request.content_length or 0, body.tell()) <= MAX_JSON_BYTES:
                if not body.write(stream.read(CHUNK_BYTES)):
                    body.seek(0)
                    return parse_json(body.read() or b"{}", wanted, what="The body")
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"The body cannot be read: {error}.") from None
    raise LimitExceeded(f"A body may be at most {MAX_JSON_BYTES >> 20} MiB, decompressed.")


def parse_json(text: bytes, wanted: Any, *, what: str) -> Any:
    """Raises Invalid, naming `what` and the field, or LimitExceeded."""
    if len(text) > MAX_JSON_VALUES and sum(map(text.count, b",[{")) > MAX_JSON_VALUES:
        raise LimitExceeded(
            f"{what} may have at most {MAX_JSON_VALUES:,} commas and opening brackets. "
            "Send it in parts."
        )
    if is_deeper(text, MAX_JSON_DEPTH):
        raise LimitExceeded(f"{what} may nest lists and objects at most {MAX_JSON_DEPTH} deep.")
    return parse(text, wanted, what=what)


def is_deeper(json: bytes, depth: int) -> bool:
    """Whether lists and objects nest deeper than that. The parser has no such limit of its own."""
    marks = json.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    steps = b"".join(marks.replace(b'""', b"").split(b'"')[::2])  # those outside strings
    return depth + 1 in accumulate(memoryview(steps).cast("b"))


def read_form(
    request: Request, cleanup: ExitStack
) -> tuple[MultiDict[str, str], dict[str, Upload]]:
    """A form's texts, and its files, which last until `cleanup` closes.

    Raises LimitExceeded, or Unavailable if there is no disk space for the files.
    """
    request.max_content_length = MAX_FORM_BYTES
    request.max_form_memory_size, request.max_form_parts = MAX_FIELD_BYTES, MAX_FIELDS
    try:
        return request.form, {
            name: _save_upload(file, cleanup) for name, file in request.files.items()
        }
    except RequestEntityTooLarge:
        raise LimitExceeded(
            f"A form may have at most {MAX_FORM_BYTES >> 30} GiB in {MAX_FIELDS:,} fields, "
            f"and {MAX_FIELD_BYTES >> 20} MiB in any that is not a file."
        ) from None
    except OSError as error:
        raise Unavailable(
            f"The server's temporary folder cannot take the upload: {error.strerror or error}."
        ) from error


def _save_upload(file: FileStorage, cleanup: ExitStack) -> Upload:
    """Save a file in a new folder. It keeps its name, from which its format is detected."""
    name = re.sub(r"[^\w.-]", "_", PureWindowsPath(file.filename or "").name, flags=re.ASCII)
    path = Path(cleanup.enter_context(TemporaryDirectory())) / (name[-100:].lstrip(".") or "upload")
    file.save(path)
    return Upload(str(path))
