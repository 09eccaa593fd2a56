"""Open any source as a Table, by its format."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import pyarrow as pa

from ground.model.errors import LimitExceeded, NotFound, Unreadable
from ground.model.formats import BY_SUFFIX, FileFormat, is_table_file
from ground.model.layout import UNPINNED, Layout
from ground.model.sources import is_in_database
from ground.tables import columnar, workbooks
from ground.tables.archives import members
from ground.tables.avro import open_avro
from ground.tables.databases import open_in_database
from ground.tables.decoding import DecodedText
from ground.tables.delimited import open_delimited
from ground.tables.files import File, decompressed, locate
from ground.tables.nested import Nested, read_json
from ground.tables.stacked_tables import StackedTables
from ground.tables.table import Table
from ground.tables.types import infer_type

# A path, a URL, a File, a Table, or an Arrow, pandas or Polars table.
Source = Any
Opener = Callable[[], Table]

TYPED_FORMATS = {
    FileFormat.PARQUET: columnar.open_parquet,
    FileFormat.ORC: columnar.open_orc,
    FileFormat.ARROW: columnar.open_arrow,
    FileFormat.AVRO: open_avro,
}
SIGNATURES = (
    (re.compile(rb"PAR1[\0-\x1f]"), FileFormat.PARQUET),
    (re.compile(rb"(?s)ORC(?:.{0,2}[\0\x02-\x08]|.*\0)"), FileFormat.ORC),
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
COMPRESSED = re.compile(rb"\x1f\x8b|PK\x03\x04|\x28\xb5\x2f\xfd")


def read(
    source: Source, as_text: bool = False, *, layout: Layout | None = None, part: str | None = None
) -> pa.Table:
    """The whole table, typed. With `as_text`, each cell as it is written in the file.

    What was skipped or is ambiguous is in the schema's metadata, under `notes`.
    Raises Unreadable or LimitExceeded.
    """
    table = open_table(source, layout=layout, part=part)
    rows = table.to_arrow()
    notes = list(table.notes)
    columns = []
    for name, cells in zip(rows.column_names, rows.columns, strict=True):
        if as_text:
            cells = _as_text(cells)
        elif name in table.untyped and len(cells):
            coded = cells.dictionary_encode()
            typed = infer_type(coded.chunks[-1].dictionary, table.layout)
            cells = pa.chunked_array(typed.values.take(chunk.indices) for chunk in coded.chunks)
            notes += [f"{name}: {typed.note}"] if typed.note else []
        columns.append(cells)
    metadata = {"notes": "\n".join(notes)} if notes else None
    return pa.table(columns, rows.column_names, metadata=metadata)


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes that are not text
        return cells


def open_table(
    source: Source, *, layout: Layout | None = None, part: str | None = None, nested: bool = False
) -> Table:
    """Open a source, or the sheet, member or nested table of it that `part` names.

    Nested values are spread over flat columns and further parts, unless `nested` keeps them.
    Raises Unreadable, LimitExceeded or MissingExtra, and NotFound if there is no such part.
    """
    if isinstance(source, Table) and not part:
        return source
    if isinstance(source, str | os.PathLike) and is_in_database(str(source)):
        return _choose(_open_frame(open_in_database(str(source))), part, nested)
    if (file := _as_file(source)) is None:
        return _choose(_open_frame(source), part, nested)
    return _opened(file, partial(_open_file, file, layout or UNPINNED, part, nested))


def tables_in(file: File, layout: Layout = UNPINNED) -> Iterator[tuple[str, Opener]]:
    """Each table in a workbook, an archive or any other file, by its part, for one reading of it.

    The part "" is the file's own main table. This and each opener raise as `open_table` does.
    """
    with file.reading():
        for part, opener in _tables_in(file, layout):
            yield part, partial(_opened, file, opener)


def _opened(file: File, opener: Opener) -> Table:
    """A table whose errors name its file, and which gives no row once the file has changed."""
    with file.reading():
        table = opener()
    scan = table.scan

    def watched_scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with file.reading():
            for batch in scan(columns):
                file.require_unchanged()
                yield batch

    table.scan = watched_scan
    return table


def _tables_in(file: File, layout: Layout) -> Iterator[tuple[str, Opener]]:
    file = decompressed(file)
    match _format_of(file):
        case FileFormat.WORKBOOK:
            for sheet in workbooks.sheets(file):
                stack = sheet.tables(layout)
                for part in stack.parts:
                    yield f"{sheet.name}/{part}".removesuffix("/"), partial(stack.table, part)
        case FileFormat.ZIP:
            with _table_members(file) as found:
                for path, member in found.items():
                    yield from _tables_in_member(path, member, layout)
        case other:
            rows = _open_rows(file, other, layout)
            for part in ("",) if isinstance(rows, Table) else rows.parts:
                yield part, partial(_choose, rows, part, False)


def _tables_in_member(path: str, member: File, layout: Layout) -> Iterator[tuple[str, Opener]]:
    try:
        for part, opener in tables_in(member, layout):
            yield f"{path}/{part}" if part else path, opener
    except (Unreadable, LimitExceeded) as error:  # so that it fails alone, when it is opened
        yield path, partial(_refuse, error)


def _refuse(error: Exception) -> NoReturn:
    raise error


def _as_file(source: Source) -> File | None:
    if isinstance(source, str | os.PathLike):
        return locate(source)
    return source if isinstance(source, File) else None


def _open_file(file: File, layout: Layout, part: str | None, nested: bool) -> Table:
    file = decompressed(file)
    match _format_of(file):
        case FileFormat.WORKBOOK:
            return workbooks.open_sheet(file, layout, part or "")
        case FileFormat.ZIP:
            with _table_members(file) as found:
                member, inner = _find_member(found, part)
                return _open_file(member, layout, inner, nested)
        case other:
            return _choose(_open_rows(file, other, layout), part, nested)


def _open_rows(file: File, kind: FileFormat, layout: Layout) -> Table | Nested | StackedTables:
    if kind is FileFormat.DELIMITED:
        return open_delimited(file, layout)
    if kind is FileFormat.JSON:
        return read_json(DecodedText(file, layout.encoding).open, file.name)
    return _nested_if_so(TYPED_FORMATS[kind](file))


def _open_frame(source: Source) -> Table | Nested:
    return _nested_if_so(source if isinstance(source, Table) else columnar.from_dataframe(source))


def _nested_if_so(table: Table) -> Table | Nested:
    return Nested(table) if any(map(pa.types.is_nested, table.schema.types)) else table


def _choose(rows: Table | Nested | StackedTables, part: str | None, nested: bool) -> Table:
    if isinstance(rows, Table):
        if part:
            raise NotFound(f'There is no part "{part}": this is a single table.')
        return rows
    table = rows.rows if nested and isinstance(rows, Nested) else rows.table(part)
    if not table.schema:
        raise Unreadable("it is empty")
    return table


@contextmanager
def _table_members(archive: File) -> Iterator[dict[str, File]]:
    with members(archive) as inside:
        found = {
            p: file for p, file in inside.items() if is_table_file(p) and file.suffix != ".zip"
        }
        if not found:
            raise Unreadable("it holds no table. An archive within an archive is not opened")
        yield found


def _find_member(found: dict[str, File], part: str | None) -> tuple[File, str]:
    """The member that `part` begins with, and the rest of `part`."""
    if not part and len(found) == 1:
        return next(iter(found.values())), ""
    for path, member in found.items():
        if part and f"{part}/".startswith(f"{path}/"):
            return member, part[len(path) + 1 :]
    raise Unreadable(f"name one of its tables as the part: {', '.join(found)}")


def _format_of(file: File) -> FileFormat:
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
    if COMPRESSED.match(start):
        if named is FileFormat.WORKBOOK:
            return named
        raise Unreadable("it is compressed. Give it the suffix that says how, such as .gz or .zip")
    # Many programs export delimited text under the name .xls.
    if named in (None, FileFormat.DELIMITED) or file.suffix == ".xls":
        return FileFormat.JSON if JSON_START.match(start) else FileFormat.DELIMITED
    return named
