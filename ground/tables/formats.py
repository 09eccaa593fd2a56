"""Which format a file is in: by its name, unless its first bytes say otherwise."""

import re

from ground.model.errors import Unreadable
from ground.model.formats import BY_SUFFIX, FileFormat
from ground.tables.files import File

SIGNATURES = (
    (re.compile(rb"PAR1[\0-\x1f]"), FileFormat.PARQUET),
    (re.compile(rb"ORC[\0-\x08\x11]"), FileFormat.ORC),
    (re.compile(rb"ARROW1\0"), FileFormat.ARROW),
    (re.compile(rb"Obj\x01"), FileFormat.AVRO),
    (
        re.compile(rb"\xd0\xcf\x11\xe0|(?s:PK\x03\x04.{26}(?:\[Content_|_rels|xl/))"),
        FileFormat.WORKBOOK,
    ),
)
JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:')
MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table)", re.I)
DATABASE = re.compile(rb"SQLite format 3\0|(?s:.{8}DUCK.\0)")
PACKED = re.compile(rb"\x1f\x8b|PK\x03\x04|\x28\xb5\x2f\xfd")


def format_of(file: File) -> FileFormat:
    """The format of an unpacked file. Raises Unreadable if it plainly holds no table."""
    start = file.start(256)
    named = BY_SUFFIX.get(file.suffix)
    if not start:
        raise Unreadable("it is empty")
    if named is FileFormat.ZIP:
        return named
    if signed := next((kind for pattern, kind in SIGNATURES if pattern.match(start)), None):
        return signed
    if DATABASE.match(start):
        raise Unreadable("it is a database. Crawl it, and each of its tables is a dataset")
    if MARKUP.match(start):
        raise Unreadable("it is an HTML or XML page, not a table")
    if PACKED.match(start):
        if named is FileFormat.WORKBOOK:
            return named
        raise Unreadable("it is compressed. Give it the suffix that says how, such as .gz or .zip")
    # Many programs export delimited text under the name .xls.
    if named in (None, FileFormat.DELIMITED) or file.suffix == ".xls":
        return FileFormat.JSON if JSON_START.match(start) else FileFormat.DELIMITED
    return named
