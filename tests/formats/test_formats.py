"""A catalog of each stored format, and its export, open whole. One of any other is refused."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import ground
from ground.catalog.catalog import client_of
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


def format_of(folder):
    with closing(sqlite3.connect(folder / "catalog.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


KILLED_IN_A_WRITE = """
import os, sys, ground
from ground.storage.embedded import graph
graph._write_graph = lambda *_: os.kill(os.getpid(), 9)
ground.connect(sys.argv[1]).annotate("orders.csv", description="Lost")"""


def test_the_first_write_raises_the_format_unless_it_is_killed(kept):
    folder, before = kept / "catalog", format_of(kept / "catalog")

    assert subprocess.run([sys.executable, "-c", KILLED_IN_A_WRITE, folder]).returncode == -9

    assert format_of(folder) == before
    with ground.connect(folder) as catalog:
        assert_whole(catalog, kept)
        catalog.annotate("orders.csv", description="Kept")
    assert format_of(folder) == FORMAT_VERSION


def test_the_first_write_raises_the_format_of_a_cluster(cluster):
    with ground.connect(cluster) as catalog:
        bolt = client_of(catalog).connection.store._bolt
        catalog.create_item("first")
        bolt.run("MATCH (log:Log) SET log.format = 1")
        assert catalog.verify().faults == ()

        catalog.create_item("second")

        assert bolt.run("MATCH (log:Log) RETURN log.format") == FORMAT_VERSION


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
