"""What is particular to PostgreSQL: its types, grants, partitions and statistics."""

import json
import time

import psycopg
import pytest
from click.testing import CliRunner

import ground
from ground.catalog.catalog import client_of
from ground.catalog.core.records.datasets import CHECKSUMS
from ground_api.cli import main
from tests.crawling.servers import PASSWORD
from tests.crawling.shops import on

pytestmark = on("postgresql")


def as_guest(shop, *grants):
    guest = "guest_" + shop.url[-12:]
    shop.run(f"CREATE USER {guest} PASSWORD '{PASSWORD}'", *(f"{g} TO {guest}" for g in grants))
    return shop.url.replace("ann:", f"{guest}:")


def session(shop):
    return psycopg.connect(shop.own_url.replace("+psycopg", ""), autocommit=True)


def scans(shop):
    with session(shop) as db:
        others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        while db.execute(others).fetchone()[0] > 1:  # a session reports its scans as it ends
            time.sleep(0.02)
        total = "SELECT sum(seq_scan + coalesce(idx_scan, 0)) FROM pg_stat_user_tables"
        return db.execute(total).fetchone()[0]


@pytest.mark.parametrize("rows", [3, 6000])
def test_a_date_or_time_that_python_cannot_hold_is_flagged(embedded, shop, rows):
    shop.run(
        f"""CREATE TABLE odd AS SELECT now() + n * interval '1 h' AS until, current_date + n AS day,
            time '10:00' + n * interval '1 s' AS at, current_date AS fine
            FROM generate_series(1, {rows}) n""",
        "INSERT INTO odd VALUES ('infinity', '20222-01-05', '24:00', current_date)",
    )

    assert embedded.crawl(shop.url).failed == []

    flagged = {(d.column, d.value) for d in embedded.discrepancies("odd")}
    assert flagged >= {("until", "infinity"), ("day", "20222-01-05"), ("at", "24:00:00")}
    assert embedded.dataset("odd").columns[3].data_type == "date"


def test_adbc_and_the_plain_driver_read_every_type_alike(shop):
    shop.run(
        "CREATE DOMAIN quantity AS int",
        "CREATE TYPE mood AS ENUM ('ok')",
        """CREATE TABLE many AS SELECT n::int2 AS "Id", n::quantity AS q, 0.1::float4 AS f,
           n * 1.50 AS d, 2.5::money AS "m%%", 'a'::char(3) AS c, 'ok'::mood AS e, ARRAY[n] AS a,
           '{"k":1}'::jsonb AS j, '10.0.0.1'::inet AS i, 'ab'::bytea AS b, n > 1 AS t,
           date '2026-01-01' AS day, timestamptz '2026-01-01 12:00+01' AS z, NULL::text AS none
           FROM generate_series(1, 6000) n""",
        """CREATE TABLE few AS SELECT * FROM many WHERE "Id" <= 300""",
    )

    many, few = (ground.read(f"{shop.url}/public/{name}") for name in ("many", "few"))

    assert many.slice(0, 300).equals(few)
    assert [*few.to_pylist()[0].values()][:6] == [1, 1, 0.1, 1.5, 2.5, "a  "]
    assert ground.profile(f"{shop.url}/public/few").columns[1].max == 300


def test_what_cannot_be_read_keeps_its_schema_and_says_why(embedded, shop):
    shop.run(
        "CREATE MATERIALIZED VIEW unfilled AS SELECT id FROM orders WITH NO DATA",
        "CREATE TABLE secured AS SELECT n FROM generate_series(1, 1000) n",
        "ALTER TABLE secured ENABLE ROW LEVEL SECURITY",
        "ANALYZE secured",
    )
    url = as_guest(shop, "GRANT SELECT (id, zip) ON people", "GRANT SELECT ON unfilled, secured")

    report = embedded.crawl(url, "shop")

    orders, people, secured, unfilled = map(
        embedded.dataset, ("orders", "people", "secured", "unfilled")
    )
    assert [f.name for f in report.failed] == ["shop/public/orders", "shop/public/takings"]
    assert (orders.rows, orders.columns[2].data_type) == (None, "decimal")
    assert (people.rows, people.notes[0]) == (2, "Not read, as SELECT is not granted: name, born.")
    assert (secured.rows, secured.rows_seen) == (1000, 0)
    assert "Row-level security" in secured.notes[0]
    assert "not been filled" in unfilled.notes[0]


def test_a_table_that_was_read_keeps_its_version_when_it_no_longer_can_be(embedded, shop):
    embedded.crawl(shop.url, "shop")

    assert embedded.crawl(as_guest(shop)).failed

    assert (embedded.dataset("orders").rows, len(embedded.history("orders"))) == (400, 1)


def test_partitions_are_one_dataset_and_foreign_tables_are_read(embedded, shop):
    shop.run(
        "CREATE TABLE events (id int) PARTITION BY RANGE (id)",
        "CREATE TABLE events_a PARTITION OF events FOR VALUES FROM (0) TO (10)",
        "INSERT INTO events VALUES (1)",
        "CREATE EXTENSION file_fdw",
        "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
        "CREATE FOREIGN TABLE outside (n int) SERVER files OPTIONS (filename 'PG_VERSION')",
    )
    embedded.crawl(shop.url, "shop")
    shop.run("INSERT INTO events_a VALUES (2)")

    assert embedded.crawl(shop.url).changed == ["shop/public/events"]
    assert embedded.dataset("outside").rows == 1
    assert len(embedded.datasets()) == 5


def test_a_view_reads_the_table_whose_case_it_has(embedded, shop):
    shop.run('CREATE TABLE "Orders" (a int)', 'CREATE VIEW v AS SELECT a FROM "Orders"')

    embedded.crawl(shop.url, "shop")

    assert [e.source.name for e in embedded.lineage("public/v").edges] == ["shop/public/Orders"]


def test_an_update_that_changes_nothing_adds_no_version(catalog, shop):
    shop.run("CREATE TABLE heap AS SELECT * FROM orders")
    catalog.crawl(shop.url, "shop")

    shop.run("UPDATE heap SET code = code WHERE id < 100")
    assert catalog.crawl(shop.url).changed == []

    shop.run("UPDATE heap SET buyer = 3 - buyer WHERE id IN (10, 20)")
    assert catalog.crawl(shop.url).changed == ["shop/public/heap"]


def test_an_unchanged_table_is_not_read_and_a_write_not_yet_reported_is_seen(embedded, shop):
    shop.run("DROP VIEW takings")
    scans(shop)
    embedded.crawl(shop.url, "shop")
    shop.run("CREATE SEQUENCE moves_the_snapshot")
    before = scans(shop)

    assert len(embedded.crawl(shop.url).unchanged) == 2
    assert scans(shop) == before

    with session(shop) as still_open:
        still_open.execute("SELECT count(*) FROM pg_class")
        still_open.execute("UPDATE orders SET price = 1 WHERE id = 10")
        assert embedded.crawl(shop.url).changed == ["shop/public/orders"]
    shop.run("COMMENT ON COLUMN people.name IS 'Given'")
    scans(shop)
    assert embedded.crawl(shop.url).changed == ["shop/public/people"]


def test_a_budget_leaves_tables_out_and_a_dry_run_says_so(configured, shop, tmp_path):
    shop.run("CREATE TABLE big AS SELECT n FROM generate_series(1, 20000) n")
    with configured(f"[sources.shop]\nuri = '{shop.url}'\nmax_scan_bytes = 200000") as catalog:
        before = scans(shop)
        command = ["--catalog", str(tmp_path / "catalog"), "crawl", "--dry-run"]
        assert "would read 3 tables" in CliRunner().invoke(main, command).output
        plan = json.loads(CliRunner().invoke(main, [*command, "shop", "--json"]).output)
        assert (scans(shop), catalog.sources()) == (before, [])

        report = catalog.crawl("shop")

        assert [s["name"] for s in plan["scans"] if s["action"] == "left out"] == [
            "shop/public/big"
        ]
        assert [(f.name, f.cause[:8]) for f in report.failed] == [("shop/public/big", "Left out")]
        assert [column.name for column in catalog.dataset("big").columns] == ["n"]


def test_a_session_is_labelled(shop):
    shop.run("CREATE VIEW me AS SELECT current_setting('application_name') AS name")

    assert ground.read(f"{shop.url}/public/me").to_pylist() == [{"name": "ground"}]


def test_a_table_that_the_first_release_sampled_gains_no_version(configured, shop):
    source = f"[sources.shop]\nuri = '{shop.url}'\n"
    with configured(source + "sample_rows = 100") as catalog:
        catalog.crawl("shop")
        id = catalog.dataset("orders").id
        ctx = client_of(catalog).connection.own_context()
        ctx.transact(lambda tx: tx.delete(CHECKSUMS, id))  # which that release did not keep

    with configured(source) as catalog:
        assert catalog.crawl("shop").changed == []
        assert catalog.dataset("orders").rows_seen == 400
