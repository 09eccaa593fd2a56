"""Avro container files, with their schema mapped to Arrow's."""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa
from more_itertools import chunked

from ground.model.errors import LimitExceeded, Unreadable, needs_extra
from ground.tables.columnar import BATCH_BYTES, typed_table
from ground.tables.decompressed_size import varint
from ground.tables.files import File
from ground.tables.limits import SYMBOL_LENGTH, check_unpacking, max_unpacked_bytes
from ground.tables.table import Table

BATCH_RECORDS = 8192  # each is held as Python objects on the way
CHECKSUM_BYTES = 4  # after a snappy block

# An Arrow type, and what turns fastavro's value, when not None, into one that fits it.
TypeMapping = tuple[pa.DataType, Callable[[Any], Any]]

TYPES = {
    "null": pa.string(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
    "date": pa.date32(),
    "time-millis": pa.time32("ms"),
    "time-micros": pa.time64("us"),
    "timestamp-millis": pa.timestamp("ms", "UTC"),
    "timestamp-micros": pa.timestamp("us", "UTC"),
    "local-timestamp-millis": pa.timestamp("ms"),
    "local-timestamp-micros": pa.timestamp("us"),
}


def open_avro(file: File) -> Table:
    with needs_extra("avro"):
        import fastavro

    with file.open() as stream:
        kind, convert = _mapping(fastavro.reader(stream).writer_schema, {})
    is_record = pa.types.is_struct(kind)
    schema = pa.schema(kind if is_record else [("value", kind)])

    def scan(wanted: list[int]) -> Iterator[pa.RecordBatch]:
        for piece in _decompressed_pieces(file, BATCH_BYTES):
            records = map(_or_none(convert), fastavro.reader(piece))
            for some in chunked(records, BATCH_RECORDS):
                values = pa.array(some, kind)
                columns = values.flatten() if is_record else [values]
                yield pa.record_batch(columns, schema=schema).select(wanted)

    return typed_table(schema, scan, file.size)


def _mapping(schema: Any, named: dict[str, TypeMapping]) -> TypeMapping:
    """A union of several types, and a record within itself, become JSON text."""
    if isinstance(schema, str):
        return named.get(schema) or (TYPES[schema], _same)
    if isinstance(schema, list):
        options = [_mapping(option, named) for option in schema if option != "null"]
        return options[0] if len(options) == 1 else (pa.string(), _as_text)
    if "name" in schema:
        named[schema["name"]] = (pa.string(), _as_text)
        named[schema["name"]] = _compound(schema, named)
        return named[schema["name"]]
    return _compound(schema, named)


def _compound(schema: dict[str, Any], named: dict[str, TypeMapping]) -> TypeMapping:
    match schema.get("logicalType"), schema["type"]:
        case "decimal", _:
            decimal = pa.decimal128 if schema["precision"] <= 38 else pa.decimal256
            return decimal(schema["precision"], schema.get("scale", 0)), _same
        case "uuid", "string":
            return pa.string(), str
        case logical, _ if logical in TYPES:
            return TYPES[logical], _same
        case _, "enum" if max(map(len, schema["symbols"]), default=0) > SYMBOL_LENGTH:
            raise LimitExceeded(f"an enum has a symbol past the limit of {SYMBOL_LENGTH:,} letters")
        case _, "array":
            kind, convert = _mapping(schema["items"], named)
            return pa.list_(kind), lambda items: [*map(_or_none(convert), items)]
        case _, "map":
            kind, convert = _mapping(schema["values"], named)
            entry = _or_none(convert)
            return pa.map_(pa.string(), kind), lambda by: [(key, entry(by[key])) for key in by]
        case _, "record":
            return _record({f["name"]: _mapping(f["type"], named) for f in schema["fields"]})
    return _mapping(schema["type"], named)


def _record(fields: dict[str, TypeMapping]) -> TypeMapping:
    kind = pa.struct([(name, kind) for name, (kind, _) in fields.items()])
    changes = {
        name: _or_none(change) for name, (_, change) in fields.items() if change is not _same
    }
    if not changes:
        return kind, _same
    return kind, lambda record: record | {name: changes[name](record[name]) for name in changes}


def _same(value: Any) -> Any:
    return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _or_none(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else convert(value)


def _container_record(name: str, **fields: Any) -> dict[str, Any]:
    """Each part of the container ends in the same marker."""
    fields["sync"] = {"type": "fixed", "name": "sync", "size": 16}
    named = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": named}


HEADER = _container_record(
    "header",
    magic={"type": "fixed", "name": "magic", "size": 4},
    meta={"type": "map", "values": "bytes"},
)
BLOCK = _container_record("block", count="long", data="bytes")


def _snappy(data: bytes, _max_bytes: int) -> bytes:
    size, _ = varint(data)
    check_unpacking(len(data), size)
    return bytes(pa.decompress(data[:-CHECKSUM_BYTES], size, "snappy", asbytes=True))


def _zstandard(data: bytes, max_bytes: int) -> bytes:
    stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd")
    return bytes(stream.read(max_bytes))


# Each decompresses to at most the given number of bytes. fastavro would set no limit.
CODECS: dict[str, Callable[[bytes, int], bytes]] = {
    "null": lambda data, _max_bytes: data,
    "deflate": lambda data, max_bytes: zlib.decompressobj(-zlib.MAX_WBITS).decompress(
        data, max_bytes
    ),
    "bzip2": lambda data, max_bytes: bz2.BZ2Decompressor().decompress(data, max_bytes),
    "xz": lambda data, max_bytes: lzma.LZMADecompressor().decompress(data, max_bytes),
    "snappy": _snappy,
    "zstandard": _zstandard,
}


def _decompressed_pieces(file: File, size: int) -> Iterator[BinaryIO]:
    """The file as uncompressed Avro files of about `size` bytes, cut between blocks.

    Raises Unreadable or LimitExceeded.
    """
    from fastavro import schemaless_reader, schemaless_writer

    with file.open() as raw:
        stream: Any = io.BufferedReader(raw)
        header: Any = schemaless_reader(stream, HEADER, None)
        codec = header["meta"].pop("avro.codec", b"null").decode()
        if codec not in CODECS:
            raise Unreadable(f"its codec is {codec}, and not one of {', '.join(CODECS)}")
        while stream.peek(1):
            piece = io.BytesIO()
            schemaless_writer(piece, HEADER, header)
            end = piece.tell() + size
            while stream.peek(1) and piece.tell() < end:
                block: Any = schemaless_reader(stream, BLOCK, None)
                packed = len(block["data"])
                block["data"] = CODECS[codec](block["data"], max_unpacked_bytes(packed) + 1)
                check_unpacking(packed, max(len(block["data"]), block["count"]))
                schemaless_writer(piece, BLOCK, block)
            piece.seek(0)
            yield piece
