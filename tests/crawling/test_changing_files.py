"""A file that changes while it is read gives a clear error or the right result."""

import gzip
import io
import json
import os
import re
import sqlite3
import zipfile
from contextlib import closing

import pyarrow as pa
import pytest
from pyarrow import parquet

import ground
from ground.catalog.ingest import reading
from ground.model.errors import Unreadable
from ground.tables import open_table
from ground.tables.delimited import reader
from ground.tables.nested import json_text
from ground_crawlers.files import FileCrawler, partitioned_table

CHANGED = "changed or vanished while it was being read"


def as_csv(first):
    return b"n,twice\n" + b"".join(b"%d,%d\n" % (n, 2 * n) for n in range(first, first + 400))


def as_json_lines(first):
    return "".join(json.dumps({"n": n}) + "\n" for n in range(first, first + 400)).encode()


def as_parquet(first):
    out = io.BytesIO()
    parquet.write_table(pa.table({"n": range(first, first + 400)}), out, compression=None)
    return out.getvalue()


def as_zip(first):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("t.csv", as_csv(first))
    return out.getvalue()


FORMATS = {
    "t.csv": as_csv,
    "t.csv.gz": lambda first: gzip.compress(as_csv(first), compresslevel=0),
    "t.jsonl": as_json_lines,
    "t.parquet": as_parquet,
    "t.zip": as_zip,
}


def replaced_with_the_same_size_and_time(path, content):
    before, other = path.stat(), path.with_suffix(".tmp")
    other.write_bytes(content)
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(path)
    assert path.stat().st_size == before.st_size


FAULTS = {
    "rewritten": lambda path, content: path.write_bytes(content + b"9,9\n"),
    "replaced": replaced_with_the_same_size_and_time,
    "truncated": lambda path, content: os.truncate(path, len(content) // 2),
    "deleted": lambda path, content: path.unlink(),
}
every_fault = pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)


@pytest.fixture(autouse=True)
def nothing_is_held_in_memory(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 256)
    monkeypatch.setattr(json_text, "KEPT_BYTES", 0)
    monkeypatch.setattr(partitioned_table, "KEPT_BYTES", 0)


@every_fault
@pytest.mark.parametrize("name", FORMATS)
def test_a_second_pass_gives_no_row_of_a_changed_file(lake, write, name, fault):
    write({name: FORMATS[name](1000)})
    table = open_table(lake / name)
    assert table.to_arrow().num_rows == 400

    fault(lake / name, FORMATS[name](2000))

    with pytest.raises(Unreadable, match=f"{name}: it {CHANGED}"):
        next(table.batches())


@every_fault
def test_a_pass_stops_as_soon_as_the_file_changes(lake, write, fault):
    write({"t.csv": as_csv(1000)})
    batches = open_table(lake / "t.csv").batches()
    next(batches)

    fault(lake / "t.csv", as_csv(2000))

    with pytest.raises(Unreadable, match=CHANGED):
        next(batches)


def interrupt(patch, moment, action):
    """Have `action` happen at one moment in the reading of a dataset."""
    owner, name = (FileCrawler, "open") if moment == "once listed" else (reading, "analyse")
    step = getattr(owner, name)

    def interrupted(*arguments):
        if moment != "once analysed":
            action()
        result = step(*arguments)
        if moment == "once analysed":
            action()
        return result

    patch.setattr(owner, name, interrupted)


@every_fault
@pytest.mark.parametrize("moment", ["once listed", "once opened", "once analysed"])
@pytest.mark.parametrize("paths", [["t.csv"], ["t/k=1/a.csv", "t/k=2/a.csv"]], ids=["file", "part"])
def test_a_crawl_records_no_wrong_version_and_the_next_gets_it_right(
    embedded, lake, write, paths, moment, fault
):
    write(dict.fromkeys(paths, "n,twice\n1,2\n"))
    (name,) = embedded.crawl(lake).added
    before = embedded.history(name)
    write(dict.fromkeys(paths, as_csv(1000)))

    with pytest.MonkeyPatch.context() as patch:
        interrupt(patch, moment, lambda: fault(lake / paths[-1], as_csv(2000)))
        report = embedded.crawl(lake)

    if report.failed:
        assert re.search(f"{CHANGED}|no such file", report.failed[0].cause)
        assert embedded.history(name) == before
    else:  # it was swapped before a byte of it was read
        assert (moment, fault) == ("once listed", replaced_with_the_same_size_and_time)
    write({"stays.sql": "SELECT 1"})  # a source that is suddenly empty would fail its crawl
    assert embedded.crawl(lake).failed == []
    left = [ground.read(lake / path)["n"].to_pylist() for path in paths if (lake / path).exists()]
    dataset = embedded.dataset(name)
    assert dataset.removed == (not left)
    if left:
        assert (dataset.rows, dataset.columns[0].max) == (sum(map(len, left)), max(map(max, left)))


def test_a_damaged_database_fails_and_keeps_its_tables(embedded, lake):
    with closing(sqlite3.connect(lake / "shop.sqlite")) as database:
        database.executescript("CREATE TABLE orders (id); INSERT INTO orders VALUES (1)")
    (lake / "stock.csv").write_text("id\n1\n")
    (lake / "Thumbs.db").write_bytes(b"another program's file")
    embedded.crawl(lake)
    (lake / "shop.sqlite").write_bytes(bytes(4096))

    report = embedded.crawl(lake)

    assert [failure.name for failure in report.failed] == ["lake/shop.sqlite"]
    assert report.removed == []
