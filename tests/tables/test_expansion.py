"""Small Parquet, ORC and Avro files that hold too much. The limit is scaled down to 1 MB."""

import io
import zlib

import fastavro
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

import ground
from ground.model.errors import LimitExceeded
from ground.tables import limits, open_table
from ground.tables.avro import BLOCK, HEADER
from tests.tables.test_formats import avro

LIMIT = 1 << 20


@pytest.fixture(autouse=True)
def scaled_down(monkeypatch):
    monkeypatch.setattr(limits, "PIECE_ALLOWANCE", LIMIT)
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", LIMIT)
    monkeypatch.setattr(limits, "PACKING_RATIO", 0)


def written(write, values, **options):
    out = io.BytesIO()
    write(pa.table({"v": values}), out, compression="zstd", **options)
    return out.getvalue()


def packed_by_arrow(codec, size):
    """fastavro writes these two codecs only with further libraries."""
    plain = io.BytesIO(avro({"v": "string"}, [{"v": "x" * size}]))
    header = fastavro.schemaless_reader(plain, HEADER)
    block = fastavro.schemaless_reader(plain, BLOCK)
    header["meta"]["avro.codec"] = codec.encode()
    if codec == "snappy":
        checksum = zlib.crc32(block["data"]).to_bytes(4)
        block["data"] = pa.compress(block["data"], "snappy", asbytes=True) + checksum
    else:
        block["data"] = pa.compress(block["data"], "zstd", asbytes=True)
    out = io.BytesIO()
    fastavro.schemaless_writer(out, HEADER, header)
    fastavro.schemaless_writer(out, BLOCK, block)
    return out.getvalue()


# Values that take about this many bytes in memory.
SHAPES = {
    "one value": lambda size: ["a", "x" * size],
    "one list": lambda size: [[0] * (size // 8)],
    "a long word repeated": lambda size: ["x" * (size // 100)] * 100,
    "a short word repeated": lambda size: ["x" * 200] * (size // 200),
    "a word repeated in a list": lambda size: [None, ["x" * (size // 100)] * 100],
}
FILES = {
    **{
        f"{name}.{suffix}": lambda size, shape=shape, write=write: written(write, shape(size))
        for name, shape in SHAPES.items()
        for suffix, write in (("parquet", parquet.write_table), ("orc", orc.write_table))
    },
    **{
        f"{codec}.avro": lambda size, codec=codec: avro(
            {"v": "string"}, [{"v": "x" * size}], codec=codec
        )
        for codec in ("deflate", "bzip2", "xz")
    },
    "snappy.avro": lambda size: packed_by_arrow("snappy", size),
    "zstandard.avro": lambda size: packed_by_arrow("zstandard", size),
}


@pytest.mark.parametrize("name", FILES)
def test_a_piece_of_a_file_is_read_up_to_the_limit_and_refused_past_it(saved, name):
    assert open_table(saved(FILES[name](LIMIT // 2), name), nested=True).to_arrow().num_rows
    with pytest.raises(LimitExceeded, match="unpacks to more than"):
        open_table(saved(FILES[name](LIMIT * 2), name), nested=True).to_arrow()


def test_a_long_value_that_is_used_once_does_not_count_for_every_row(saved):
    values = ["x" * (LIMIT // 2), *["a", "b"] * 1000]

    table = ground.read(saved(written(parquet.write_table, values), "t.parquet"))

    assert table["v"].to_pylist() == values


def test_many_blocks_may_hold_more_than_the_limit(saved):
    records = [{"v": "x" * (LIMIT // 2)}] * 20
    table = open_table(saved(avro({"v": "string"}, records, codec="deflate"), "t.avro"))

    assert [len(batch) for batch in table.batches()] == [16, 4]


def test_an_enum_cannot_stand_for_long_text(saved):
    enum = {"type": "enum", "name": "e", "symbols": ["x" * 1001]}

    with pytest.raises(LimitExceeded, match="symbol"):
        ground.read(saved(avro({"v": enum}, []), "t.avro"))
