"""Workers share a large table by column, and the result is that of one process."""

import random
import sqlite3
from contextlib import closing, contextmanager
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import ground
from ground.catalog.catalog import client_of
from ground.catalog.core.records.ingest import SHARED_TABLES
from ground.catalog.ingest.workers import sharing
from tests.support.cluster import amend, eventually, wait_for_workers, working

ROWS = 70_000  # more than a sample holds


def orders(rows=ROWS):
    """A fault for each kind of detector, and values that only another column explains."""
    draw = random.Random(0)
    towns = [f"{draw.randbytes(4).hex()}ton" for _ in range(40)]
    areas = [draw.randrange(40) for _ in range(rows)]
    is_fuel = [n % 100 == 7 for n in range(rows)]
    return pa.table(
        {
            "order_id": [n - (n == 9000) for n in range(rows)],
            "ref": [draw.randbytes(12).hex() + "x" for _ in range(rows)],
            "code": ["#REF!" if n % 5000 == 11 else f"AB-{n % 9}" for n in range(rows)],
            "area_code": [100 + area for area in areas],
            "town": [towns[0 if n % 3000 == 5 else area] for n, area in enumerate(areas)],
            "product": ["fuel" if fuel else draw.choice(["tea", "rice"]) for fuel in is_fuel],
            "amount": [Decimal(draw.randrange(200, 900) * (1 + 99 * f)) / 10 for f in is_fuel],
            "day": [date(2024, 1, 1) + timedelta(n // 200) for n in range(rows)],
            "empty": pa.nulls(rows, pa.string()),
        }
    )


def answers(catalog, name):
    flags = [
        (f.row, f.column, f.value, f.reason, f.suggestion) for f in catalog.discrepancies(name)
    ]
    joins = [(match.name, match.score) for match in catalog.related(name, task="join")]
    return catalog.dataset(name).columns, flags, joins


@contextmanager
def two_workers(cluster, **settings):
    amend(cluster, worker={"share_bytes": 100_000, **settings})
    with working(cluster) as one, working(cluster) as other, ground.connect(cluster) as catalog:
        wait_for_workers(cluster, 2)
        yield catalog, lambda: one.counts["helped"] + other.counts["helped"]
        assert not list(SHARED_TABLES.scan(client_of(catalog).connection.store))


@pytest.fixture(autouse=True)
def _time_to_join(monkeypatch):
    monkeypatch.setattr(sharing, "JOIN_SECONDS", 60)  # for a busy machine


@pytest.mark.parametrize(("name", "reach"), [("orders.csv", False), ("orders.parquet", True)])
def test_two_workers_give_the_answers_of_one_process(cluster, embedded, lake, name, reach):
    write = csv.write_csv if name.endswith(".csv") else pq.write_table
    write(orders(1000).select(["ref", "town"]), lake / f"refs-{name}")

    with two_workers(cluster, reach=[lake.as_uri()] * reach) as (catalog, helped):
        for rows in (None, orders(), pa.concat_tables([orders(), orders(500)])):
            if rows:
                write(rows, lake / name)
            assert catalog.crawl(lake) == embedded.crawl(lake)

        _, flags, joins = found = answers(catalog, name)
        assert found == answers(embedded, name)
        assert joins and {"code", "town"} <= {column for _, column, *_ in flags}
        assert "amount" not in {column for _, column, *_ in flags}
        eventually(lambda: helped() == 2)


@pytest.mark.parametrize("fault", ["fails", "falls silent", "reads other rows"])
def test_the_lead_goes_on_alone_if_a_helper(cluster, embedded, lake, monkeypatch, caplog, fault):
    def faulty(table, settings, share):
        if fault == "fails":
            raise MemoryError
        if fault == "reads other rows":
            analyse_share(ground.tables.open_table(orders(100)), settings, share)

    analyse_share = sharing.analyse_share
    monkeypatch.setattr(sharing, "analyse_share", faulty)
    monkeypatch.setattr(sharing, "SILENT_SECONDS", 1)
    csv.write_csv(orders(5000), lake / "orders.csv")

    with two_workers(cluster) as (catalog, _):
        assert catalog.crawl(lake) == embedded.crawl(lake)
        assert answers(catalog, "orders.csv") == answers(embedded, "orders.csv")
    assert "Analysing a table without help" in caplog.text


def test_a_worker_that_cannot_join_keeps_working(cluster, embedded, lake, monkeypatch):
    def faulty(key, tx):
        raise MemoryError

    monkeypatch.setattr(sharing, "_join", faulty)
    monkeypatch.setattr(sharing, "JOIN_SECONDS", 1)
    csv.write_csv(orders(5000), lake / "orders.csv")

    with two_workers(cluster) as (catalog, helped):
        assert catalog.crawl(lake) == embedded.crawl(lake)
        eventually(catalog.dead_letters)
        wait_for_workers(cluster, 2)
        assert helped() == 0


def test_a_database_under_reach_is_queried_by_one_worker(cluster, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE items (code TEXT, label TEXT)")
        database.executemany("INSERT INTO items VALUES (?, ?)", [("a" * 50, "b")] * 5000)

    with two_workers(cluster, reach=[tmp_path.as_uri()]) as (catalog, helped):
        assert len(catalog.crawl(tmp_path / "shop.db").added) == 1
        assert helped() == 0


@pytest.mark.parametrize("shares", [1, 2, 4])
def test_every_column_is_in_one_share_and_varied_ones_are_spread(shares):
    columns = {f"c{n}": [str(row if n < 4 else n) for row in range(100)] for n in range(9)}

    divided = sharing.divide_columns(pa.record_batch(columns), shares)

    assert sorted(index for share in divided for index in share) == list(range(9))
    assert max(sum(index < 4 for index in share) for share in divided) == 4 // shares
