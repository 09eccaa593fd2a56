"""Each stated limit, just under and just over. The largest are scaled down to keep this quick."""

import csv
import gzip
import json

import pytest

from ground.model.errors import LimitExceeded
from ground.tables import limits, open_table
from ground.tables.delimited import blocks, reader
from ground.tables.nested import child_tables, json_text
from tests.tables.test_formats import workbook, zipped

SMALL = 1 << 16


@pytest.fixture(autouse=True)
def scaled_down(monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 100)
    monkeypatch.setattr(limits, "GRID_CELLS", 1000)
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", SMALL)
    monkeypatch.setattr(limits, "PACKING_RATIO", 0)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 256)
    monkeypatch.setattr(reader, "RECORD_BYTES", SMALL)
    monkeypatch.setattr(blocks, "RECORD_BYTES", SMALL)
    monkeypatch.setattr(json_text, "MAX_DOCUMENT_BYTES", SMALL)
    monkeypatch.setattr(child_tables, "MAX_TABLES", 10)


def ones(size):
    return (b"1\n" * size)[:size]


# A file of a given size, the size that is the limit, the least step past it, and the refusal.
LIMITS = {
    "wide.csv": (lambda n: ",".join(map("c{}".format, range(n))), 100, 1, "limit is 100"),
    "wide.jsonl": (
        lambda n: json.dumps({f"c{k}": k % 2 or "a" for k in range(n)}),
        *(100, 1, "limit is 100"),
    ),
    "far.xlsx": (lambda n: workbook(s={0: ["a"], n - 1: [1] * 10}), 100, 1, "1,000 cells"),
    "bomb.csv.gz": (lambda n: gzip.compress(ones(n)), SMALL, 1, "unpacks"),
    "bomb.zip": (lambda n: zipped({"t.csv": ones(n)}), SMALL, 1, "unpacks"),
    "first_row.csv": (lambda n: "a" * n + "\n" + "b\n" * 400, SMALL - 512, 1024, "row is longer"),
    "late_row.csv": (
        lambda n: "a,b\n" + "1,2\n" * 99 + "3," + "x" * n + "\n" + "1,2\n" * 200,
        *(SMALL - 512, 1024, "row is longer"),
    ),
    "long.json": (lambda n: '{"a": "' + "x" * (n - 9) + '"}', SMALL, 1, "JSON Lines"),
    "deep.json": (lambda n: '{"a":' * n + "1" + "}" * n, 100, 1, "100 levels"),
    "tables.jsonl": (
        lambda n: json.dumps({"id": 1} | {f"c{k}": [1] for k in range(n - 1)}),
        *(10, 1, "10 nested tables"),
    ),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_file_is_read_up_to_a_limit_and_refused_past_it(saved, name):
    make, most, step, refusal = LIMITS[name]

    assert open_table(saved(make(most), name)).to_arrow().num_columns
    with pytest.raises(LimitExceeded, match=refusal):
        open_table(saved(make(most + step), name)).to_arrow()


def test_a_cell_past_the_parsers_own_limit_is_refused_as_a_long_row(saved):
    before = csv.field_size_limit(100)
    try:
        with pytest.raises(LimitExceeded, match="row is longer"):
            open_table(saved("a,b\n1,2\n3," + "x" * 200 + "\n"))
    finally:
        csv.field_size_limit(before)
