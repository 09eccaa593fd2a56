"""A catalog of each stored format, and its export, open whole. One of any other is refused."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import ground
from ground.model.codec import decode, encode
from ground.model.errors import Conflict
from ground.model.format_version import FORMAT_VERSION
from tests.formats.make import answers, spaces


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def kept(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(str(request.param)), tmp_path / "kept")


def assert_whole(catalog, kept):
    assert json.loads(encode(answers(catalog))) == json.loads((kept / "answers.json").read_bytes())
    assert catalog.verify().faults == ()
    assert catalog.blame(catalog.discrepancies("report.csv")[0].id).verdict == "source"


def holds(read, stored):
    """Whether all that was stored is still there. A field may have been added."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_a_kept_catalog_opens_whole_and_takes_new_writes(kept):
    with ground.connect(kept / "catalog") as catalog:
        assert_whole(catalog, kept)

        catalog.annotate("orders.csv", description="Still here")

        assert [hit.name for hit in catalog.search("still")] == ["lake/raw/orders.csv"]


def test_a_kept_export_is_imported_whole(catalog, kept):
    catalog.import_(kept / "export.jsonl")

    assert_whole(catalog, kept)


def test_every_kept_record_is_read_with_nothing_left_out(kept):
    declared = spaces()
    with ground.connect(kept / "catalog") as catalog:
        lines = [json.loads(line) for line in catalog.export_lines()]

    for record in (line for line in lines if line["line"] == "record"):
        types = {space.type for space in declared if space.name == record["space"]}
        read = (json.loads(encode(decode(encode(record["value"]), type))) for type in types)
        assert any(holds(each, record["value"]) for each in read), record["space"]


@pytest.mark.parametrize("format", [FORMAT_VERSION + 1, 0, -1])
def test_a_newer_or_unknown_format_is_refused_untouched(embedded, kept, format):
    folder, export = kept / "catalog", kept / "export.jsonl"
    with closing(sqlite3.connect(folder / "catalog.db")) as db:
        db.execute(f"PRAGMA user_version = {format}")
    _, rest = export.read_bytes().split(b"\n", 1)
    export.write_bytes(b'{"line":"ground","format":%d}\n%s' % (format, rest))
    before = {path: path.read_bytes() for path in folder.glob("catalog.db*")}

    with pytest.raises(Conflict, match=f"has format {format}"):
        ground.connect(folder)
    with pytest.raises(Conflict, match=f"has format {format}"):
        embedded.import_(export)

    assert {path: path.read_bytes() for path in folder.glob("catalog.db*")} == before
    assert embedded.changes() == []
