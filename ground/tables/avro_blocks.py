"""Unpacking an Avro file's blocks, which fastavro would do to any size."""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from ground.model.errors import Unreadable
from ground.tables.decompressed_size import varint
from ground.tables.files import File
from ground.tables.limits import check_unpacking, most_unpacked

CHECKSUM_BYTES = 4  # after a snappy block


def _record(name: str, **fields: Any) -> dict[str, Any]:
    """Each part of the container ends in the same marker."""
    fields["sync"] = {"type": "fixed", "name": "sync", "size": 16}
    named = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": named}


HEADER = _record(
    "header",
    magic={"type": "fixed", "name": "magic", "size": 4},
    meta={"type": "map", "values": "bytes"},
)
BLOCK = _record("block", count="long", data="bytes")


def _snappy(data: bytes, _most: int) -> bytes:
    size, _ = varint(data)
    check_unpacking(len(data), size)
    return bytes(pa.decompress(data[:-CHECKSUM_BYTES], size, "snappy", asbytes=True))


def _zstandard(data: bytes, most: int) -> bytes:
    stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd")
    return bytes(stream.read(most))


# Each gives at most so many bytes.
CODECS: dict[str, Callable[[bytes, int], bytes]] = {
    "null": lambda data, _most: data,
    "deflate": lambda data, most: zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most),
    "bzip2": lambda data, most: bz2.BZ2Decompressor().decompress(data, most),
    "xz": lambda data, most: lzma.LZMADecompressor().decompress(data, most),
    "snappy": _snappy,
    "zstandard": _zstandard,
}


def unpacked_pieces(file: File, size: int) -> Iterator[BinaryIO]:
    """The file as several with no codec, each of the blocks that first reach `size` bytes.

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
                block["data"] = CODECS[codec](block["data"], most_unpacked(packed) + 1)
                check_unpacking(packed, max(len(block["data"]), block["count"]))
                schemaless_writer(piece, BLOCK, block)
            piece.seek(0)
            yield piece
