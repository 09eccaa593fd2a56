"""JSON and JSON Lines to nested Arrow rows, under one schema that admits the whole file.

The first block is decoded in Python, which gives a schema with which Arrow can read the next ones.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.json
import re2

from ground.model.errors import LimitExceeded, Unreadable
from ground.tables.files import Opener
from ground.tables.limits import MEGABYTE, check_grid
from ground.tables.nested.maps import rows_of_columns
from ground.tables.nested.to_arrow import NOTHING, build, too_deep
from ground.tables.nested.values import is_mixed
from ground.tables.table import Table, chunked_by_size, column_names

# A block that Python has to decode costs half as much while its objects fit in the cache.
BLOCK_BYTES, BATCH_BYTES = MEGABYTE // 4, 4 * MEGABYTE
# A line, or a file that is one document, has to be in memory whole.
MAX_DOCUMENT_BYTES = 256 * MEGABYTE
# Up to this much parsed data is kept between passes; the rest is parsed again.
KEPT_BYTES = 128 * MEGABYTE
# The most significant digits that a float carries.
FLOAT_DIGITS = 17
# The column that holds rows which are not objects.
VALUE = "value"

_LONG_NUMBER = re2.compile(rb"(?:^|[:,\[\n])\s*-?(?:\d{16}|\d{12,}\.|[0.]*[1-9](?:\.?\d){17})")
LINES_SUFFIX = re.compile(r"\.(jsonl|ndjson)\b", re.IGNORECASE)
_NOT_SPACE = re.compile(r"\S")
_NOT_NUMBERS = {"NaN": None, "Infinity": math.inf, "-Infinity": -math.inf}
_DECODER = msgspec.json.Decoder()


@dataclass(frozen=True, slots=True)
class _Block:
    """Some whole JSON values, one after another."""

    text: bytes
    line: int
    whole_file: bool = False


def read_rows(opener: Opener, name: str) -> tuple[Table, bool]:
    """The file's rows, still nested, and whether the file is a single document.

    Raises Unreadable if it is not JSON, and LimitExceeded if it is too large or too deep.
    """
    reader = _Reader(opener, name)
    reader.infer_schema()
    schema = _as_batch(pa.nulls(0, reader.row_type)).schema
    lone = reader.lone and not LINES_SUFFIX.search(name)
    check_grid(0, len(schema))
    return Table(schema, reader.scan, reader.size), lone


class _Reader:
    def __init__(self, opener: Opener, name: str) -> None:
        self._opener, self._name = opener, name
        self._kept: dict[int, pa.Array] = {}
        self._block_count = 0
        self.row_type = NOTHING
        self.size = 0
        self.lone = False

    def infer_schema(self) -> None:
        """Widen `row_type` until every block fits it."""
        types: dict[int, pa.DataType] = {}
        while not types or any(found != self.row_type for found in types.values()):
            for number, block in enumerate(_blocks(self._opener, self._name)):
                if number in types and types[number] == self.row_type:
                    continue
                rows = self._parse(block)
                if number not in types:
                    self.size += rows.get_total_buffer_size()
                if number in self._kept or (number not in types and self.size <= KEPT_BYTES):
                    self._kept[number] = rows
                types[number] = self.row_type = rows.type
                self.lone = block.whole_file and len(rows) == 1
        self._block_count = len(types)

    def scan(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if len(self._kept) == self._block_count:
            arrays = iter(self._kept.values())
        else:
            arrays = (
                self._kept[number] if number in self._kept else self._parse(block)
                for number, block in enumerate(_blocks(self._opener, self._name))
            )
        for group in chunked_by_size(arrays, pa.Array.get_total_buffer_size, BATCH_BYTES):
            if any(rows.type != self.row_type for rows in group):
                raise Unreadable(f"{self._name} changed while it was being read. Read it again.")
            yield _as_batch(pa.concat_arrays(group)).select(columns)

    def _parse(self, block: _Block) -> pa.Array:
        has_long_numbers = _LONG_NUMBER.search(block.text) is not None
        if not has_long_numbers and _is_record(self.row_type):
            # Arrow refuses whatever departs from the schema, and Python then widens it.
            with suppress(pa.ArrowException):
                return _parse_with_arrow(block.text, self.row_type)
        try:
            values = _decode(block, has_long_numbers)
            if block.whole_file and len(values) == 1:
                values = rows_of_columns(values[0]) or values
            return build(values, self.row_type)
        except json.JSONDecodeError as error:
            line = block.line + error.lineno - 1
            raise Unreadable(f"{self._name} is not JSON: line {line}: {error.msg}.") from error
        except RecursionError as error:
            raise too_deep() from error
        except ValueError as error:
            raise Unreadable(f"{self._name} is not JSON: {error}.") from error


def _is_record(row_type: pa.DataType) -> bool:
    return pa.types.is_struct(row_type) and not is_mixed(row_type)


def _as_batch(rows: pa.Array) -> pa.RecordBatch:
    if _is_record(rows.type):
        return pa.RecordBatch.from_struct_array(rows)
    return pa.record_batch({VALUE: rows} if len(rows) or rows.type != NOTHING else {})


def _blocks(opener: Opener, name: str) -> Iterator[_Block]:
    """At least one block: of whole lines if the file is JSON Lines, else of whole items."""
    with opener() as stream:
        chunks = _whole_lines(stream, name)
        head = next(chunks, b"")
        head += next(chunks, b"") if b"\n" not in head.strip() else b""
        first, _, rest = head.lstrip().partition(b"\n")
        if not rest.strip() or not _is_whole_value(first):
            yield from _document_blocks(_completed(head, stream, name, one_line=False))
            return
        line = 1
        for text in chain([head], chunks):
            yield _Block(text, line)
            line += text.count(b"\n")


def _whole_lines(stream: BinaryIO, name: str) -> Iterator[bytes]:
    while text := stream.read(BLOCK_BYTES):
        yield _completed(text, stream, name, one_line=True)


def _completed(start: bytes, stream: BinaryIO, name: str, *, one_line: bool) -> bytes:
    """`start` and the rest of its line or file, read in pieces so that a refusal costs little."""
    read = stream.readline if one_line else stream.read
    pieces, size = [start], len(start)
    while size <= MAX_DOCUMENT_BYTES:
        if (one_line and pieces[-1].endswith(b"\n")) or not (piece := read(BATCH_BYTES)):
            return b"".join(pieces)
        pieces.append(piece)
        size += len(piece)
    raise LimitExceeded(
        f"{name} holds a JSON document of more than {MAX_DOCUMENT_BYTES // MEGABYTE} MB, the "
        "limit. Save it as JSON Lines, with one record on each line."
    )


def _is_whole_value(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _document_blocks(text: bytes) -> Iterator[_Block]:
    """Cut an array into blocks of its items, as if it were JSON Lines. Leave all else whole."""
    try:
        items = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        yield _Block(text, 1, whole_file=True)
        return
    for group in chunked_by_size(items, len, BLOCK_BYTES) if items else [[]]:
        yield _Block(b"\n".join(bytes(item).replace(b"\n", b" ") for item in group), 1)


def _parse_with_arrow(text: bytes, row_type: pa.DataType) -> pa.Array:
    schema = pa.schema(_without_points(row_type))
    table = pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    rows = table.to_struct_array().combine_chunks()
    rows.validate()
    return rows.cast(row_type)


def _without_points(data_type: pa.DataType) -> pa.DataType:
    """Arrow's reader knows no array of fixed length."""
    if pa.types.is_struct(data_type):
        return pa.struct([member.with_type(_without_points(member.type)) for member in data_type])
    if pa.types.is_list(data_type) or pa.types.is_fixed_size_list(data_type):
        return pa.list_(_without_points(data_type.value_type))
    return data_type


def _decode(block: _Block, has_long_numbers: bool) -> list[Any]:
    if not has_long_numbers:
        with suppress(ValueError):
            text = block.text
            values = [_DECODER.decode(text)] if block.whole_file else _DECODER.decode_lines(text)
            if msgspec.json.encode(values).count(b'":') >= text.count(b'":'):  # no key is repeated
                return values
    values = list(_decode_exactly(block.text.decode()))
    is_array = block.whole_file and len(values) == 1 and isinstance(values[0], list)
    return values[0] if is_array else values


def _decode_exactly(text: str) -> Iterator[Any]:
    """The slower way, which keeps long numbers and takes NaN and documents set end to end."""
    decoder = json.JSONDecoder(
        parse_float=_float_or_text,
        parse_constant=_NOT_NUMBERS.get,
        object_pairs_hook=_object,
        strict=False,
    )
    position = 0
    while start := _NOT_SPACE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        yield value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key is numbered, as a repeated name in a header is."""
    if len(found := dict(pairs)) == len(pairs):
        return found
    keys, values = zip(*pairs, strict=True)
    return dict(zip(column_names(keys), values, strict=True))


def _float_or_text(text: str) -> float | str:
    number = float(text)
    if len(text) >= FLOAT_DIGITS and Decimal(text) != Decimal(repr(number)):
        digits = "".join(map(str, Decimal(text).as_tuple().digits)).rstrip("0")
        return text if len(digits) > FLOAT_DIGITS or abs(number) >= 1e11 else number
    return number if math.isfinite(number) else text
