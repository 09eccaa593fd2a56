"""Export, import, verify, and being killed."""

import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

import ground
from ground.model.errors import Conflict, Invalid
from tests.catalog.shop import deliver, orders


@pytest.fixture
def export(tmp_path, shop):
    with ground.connect(tmp_path / "first") as first:
        first.crawl(shop)
        deliver(shop, last="oops!")
        first.crawl(shop)
        first.create_item("note")
        root = first.add_version("note", {"at": datetime.now(UTC), "n": 1.0, "é": ["ü"]})
        first.add_version("note")
        first.add_version("note", parents=[root.id], fork=True)
        first.export(tmp_path / "first.jsonl")
    return tmp_path / "first.jsonl"


def test_export_import_and_export_give_the_same_bytes(catalog, export, shop, tmp_path):
    catalog.import_(export)
    catalog.export(tmp_path / "second.jsonl")

    assert (tmp_path / "second.jsonl").read_bytes() == export.read_bytes()
    assert catalog.verify().faults == ()
    assert catalog.blame(catalog.discrepancies("report.csv")[0].id).origin.name.endswith(
        "orders.csv"
    )
    assert len(catalog.crawl(shop).unchanged) == 4


@pytest.mark.parametrize(
    ("spoil", "error", "told"),
    [
        (lambda lines: lines[:-1], Invalid, "cut short"),
        (lambda lines: lines[:1] + lines[2:], Invalid, "Commit 1"),
        (lambda lines: [*lines[:3], b"{", *lines[3:]], Invalid, "Line 4"),
    ],
)
def test_a_damaged_export_imports_nothing(embedded, export, spoil, error, told):
    export.write_bytes(b"\n".join(spoil(export.read_bytes().splitlines())))

    with pytest.raises(error, match=told):
        embedded.import_(export)

    assert embedded.changes() == []


def test_only_an_empty_catalog_takes_an_import(embedded, export):
    embedded.create_item("mine")

    with pytest.raises(Conflict, match="not empty"):
        embedded.import_(export)


@pytest.mark.parametrize(
    ("file", "damage", "told"),
    [
        ("catalog.db", "DELETE FROM versions WHERE place = 1", "missing"),
        ("catalog.db", "UPDATE items SET heads = ''", "its heads"),
        ("catalog.db", "DELETE FROM commits WHERE number = 1", "not in the log"),
        ("catalog.db", "DELETE FROM records WHERE space = 'code'", "text is missing"),
        ("catalog.db", "UPDATE records SET value = x'7b' WHERE space = 'analyses'", "not valid"),
        ("index/*/index.db", "DELETE FROM documents", "index is wrong"),
    ],
)
def test_verify_finds_damage(cli, shop, tmp_path, file, damage, told):
    cli("crawl", shop)
    with closing(sqlite3.connect(next((tmp_path / "catalog").glob(file)))) as db, db:
        db.execute(damage)

    assert told in cli("verify", status=1)


def test_reindex_mends_an_index_that_is_not_even_a_database(cli, shop, tmp_path):
    cli("crawl", shop)
    next((tmp_path / "catalog").glob("index/*/index.db")).write_bytes(b"rubbish" * 1000)

    assert "ground reindex" in cli("verify", status=1)
    cli("reindex")
    assert "no fault" in cli("verify")


# Stops itself at the nth SQL statement, so that the moment is seeded and not timed.
DOOMED = """
import itertools, os, sqlite3, sys, ground
from ground.storage.embedded import pool

catalog, lake, at = sys.argv[1:]
count, connect = itertools.count(), sqlite3.connect

def watched(*args, **kwargs):
    connection = connect(*args, **kwargs)
    connection.set_trace_callback(lambda _: next(count) == int(at) and os.kill(os.getpid(), 9))
    return connection

sqlite3.connect, pool.COMMIT_EVERY = watched, 2
with ground.connect(catalog) as opened:
    opened.crawl(lake)
print(next(count))
"""


def test_a_crawl_that_is_killed_anywhere_is_finished_by_the_next(shop, tmp_path):
    for n in range(4):
        (shop / f"more{n}.csv").write_text(orders(rows=20 + n))

    def crawl(place, at):
        command = [sys.executable, "-c", DOOMED, place, shop, str(at)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def answers(catalog):
        names = [listed.name for listed in catalog.datasets()]
        lineage = [
            (e.source.name, bool(e.source.version)) for e in catalog.lineage("report.csv").edges
        ]
        return (
            [(name, len(catalog.history(name))) for name in names],
            lineage,
            len(catalog.search("id")),
        )

    statements = int(crawl(tmp_path / "whole", -1).stdout)
    with ground.connect(tmp_path / "whole") as whole:
        expected = answers(whole)
    for at in [3, *random.Random(3).sample(range(statements - 10), 9)]:
        assert crawl(tmp_path / str(at), at).returncode == -signal.SIGKILL
        with ground.connect(tmp_path / str(at)) as catalog:
            assert catalog.verify().faults == ()
            catalog.crawl(shop)
            assert answers(catalog) == expected
