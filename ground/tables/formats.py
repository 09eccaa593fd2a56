"""Which format a file is in: by its name, unless its first bytes say otherwise."""

import re

from ground.model.errors import Unreadable
from ground.model.formats import BY_SUFFIX, Format
from ground.tables.files import File

SIGNATURES = (
    (re.compile(rb"PAR1[\0-\x1f]"), Format.PARQUET),
    (re.compile(rb"ORC[\0-\x08\x11]"), Format.ORC),
    (re.compile(rb"ARROW1\0"), Format.ARROW),
    (re.compile(rb"Obj\x01"), Format.AVRO),
    (
        re.compile(rb"\xd0\xcf\x11\xe0|(?s:PK\x03\x04.{26}(?:\[Content_|_rels|xl/))"),
        Format.WORKBOOK,
    ),
)
JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:')
MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table)", re.I)
DATABASE = re.compile(rb"SQLite format 3\0|(?s:.{8}DUCK.\0)")
PACKED = re.compile(rb"\x1f\x8b|PK\x03\x04|\x28\xb5\x2f\xfd")


def format_of(file: File) -> Format:
    """The format of an unpacked file. Raises Unreadable if it plainly holds no table."""
    start = file.start(256)
    named = BY_SUFFIX.get(file.suffix)
    if not start:
        raise Unreadable("it is empty")
    if named is Format.ZIP:
        return named
    if signed := next((kind for pattern, kind in SIGNATURES if pattern.match(start)), None):
        return signed
    if DATABASE.match(start):
        raise Unreadable("it is a database. Crawl it, and each of its tables is a dataset")
    if MARKUP.match(start):
        raise Unreadable("it is an HTML or XML page, not a table")
    if PACKED.match(start):
        if named is Format.WORKBOOK:
            return named
        raise Unreadable("it is compressed. Give it the suffix that says how, such as .gz or .zip")
    # Many programs export delimited text under the name .xls.
    if named in (None, Format.DELIMITED) or file.suffix == ".xls":
        return Format.JSON if JSON_START.match(start) else Format.DELIMITED
    return named
