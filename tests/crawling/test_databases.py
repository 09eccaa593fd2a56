import logging
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import sqlalchemy as sql
from click.testing import CliRunner
from sqlalchemy.dialects import mssql, mysql, oracle

import ground
from ground.model.errors import GroundError, Unavailable
from ground.model.settings import Settings
from ground_api.cli import main
from ground_crawlers.databases import values
from ground_crawlers.databases.crawler import relation_of
from ground_crawlers.databases.engines import TRINO_HASHES
from ground_crawlers.databases.opening import find_table
from ground_crawlers.databases.pushdown.queries import PushdownQueries, rendered
from tests.crawling import servers
from tests.crawling.servers import PASSWORD
from tests.crawling.shops import on, on_all

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@on_all
def test_tables_arrive_with_their_types_comments_and_keys(embedded, shop):
    report = embedded.crawl(shop.url, "shop")

    people, orders = embedded.dataset("people"), embedded.dataset("orders")
    assert (len(report.added), report.failed) == (4, [])
    assert [(c.data_type, c.null_count) for c in people.columns] == [
        ("integer", 0),
        ("string", 0),
        ("date", 1),
        ("string", 0),
    ]
    assert (orders.rows, orders.rows_seen, orders.columns[2].max) == (400, 400, 400.25)
    assert orders.primary_key == ("id",)
    assert [key.replace("public.", "").replace("main.", "") for key in orders.foreign_keys] == [
        "(buyer) -> people(id)"
    ]
    if shop.kind != "sqlite":
        assert (people.description, people.columns[3].comment) == ("Who buys", "Postal")


@on_all
def test_a_views_sql_is_its_lineage(embedded, shop):
    embedded.crawl(shop.url, "shop")

    edges = embedded.lineage("takings", column="total").edges

    assert (embedded.dataset("orders").id, "price") in [
        (e.source.id, e.source.column) for e in edges
    ]
    assert embedded.dataset("takings").rows == 2


@on_all
def test_an_update_in_place_is_a_version_and_its_row_is_named_by_key(embedded, shop):
    embedded.crawl(shop.url, "shop")
    assert len(embedded.crawl(shop.url).unchanged) == 4
    shop.run("UPDATE orders SET code = 'lost in the post' WHERE id = 70", "DROP VIEW takings")

    report = embedded.crawl(shop.url)

    assert (report.changed, len(report.removed)) == ([embedded.dataset("orders").name], 2)
    assert [d.key for d in embedded.discrepancies("orders") if d.column == "code" and d.row] == [
        "id=70"
    ]


@on("postgresql", "mariadb", "sqlite")
def test_a_large_table_is_sampled_repeatably_and_says_so(configured, shop):
    shop.run("CREATE TABLE heap AS SELECT * FROM orders")
    with configured(f"[sources.shop]\nuri = '{shop.url}'\nsample_rows = 100") as catalog:
        catalog.crawl("shop")
        orders = catalog.dataset("orders")
        shop.run("UPDATE orders SET code = 'x' WHERE id = 20")

        report = catalog.crawl("shop")

        assert (orders.rows, orders.rows_seen, orders.keys) == (400, 100, ())
        assert orders.columns[0].max > 3900
        assert "unchecked" in orders.notes[0]
        assert report.changed == []
        assert orders.name in report.unchecked


@on("postgresql", "mariadb")
def test_a_password_is_in_no_stored_byte_log_line_or_error(embedded, shop, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    embedded.crawl(shop.url, "shop")

    with pytest.raises(Unavailable) as refusal:
        embedded.crawl(shop.url.replace(PASSWORD, PASSWORD + "!"))

    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    for text in (stored.decode("latin-1"), caplog.text, str(refusal.value)):
        assert "hunter2" not in text
        assert "ss/word" not in text
    assert len(embedded.datasets()) == 3


@on("postgresql")
def test_a_named_source_takes_its_password_by_reference(configured, shop, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)
    settings = f"""[sources.shop]
        uri = '{shop.url.replace(":" + PASSWORD, "")}'
        credentials.password = 'env:SHOP_PASSWORD'
        include = ['public/p*']"""

    with configured(settings) as catalog:
        assert catalog.crawl("shop").added == ["shop/public/people"]


@on("postgresql")
def test_a_crawl_cannot_write_and_odd_names_and_types_are_read(embedded, shop):
    shop.run(
        "CREATE SEQUENCE counter",
        "CREATE VIEW writer AS SELECT nextval('counter')",
        'CREATE TABLE "a;b ""c" ("x y" JSONB, ids INT[], at TIMESTAMPTZ, u UUID, t INTERVAL)',
        """INSERT INTO "a;b ""c" VALUES
           ('{"k": 1}', '{1,2}', '2026-01-01 12:00+01', gen_random_uuid(), '1 day')""",
    )

    report = embedded.crawl(shop.url, "shop")

    assert [(f.name, "read-only" in f.cause) for f in report.failed] == [
        ("shop/public/writer", True)
    ]
    document, ids, at, *_ = embedded.dataset('shop/public/a;b "c').columns
    assert (document.min, ids.min, at.min[:16]) == ('{"k": 1}', "[1, 2]", "2026-01-01T11:00")


def test_a_server_that_is_down_or_a_missing_file_is_a_clear_error(embedded, tmp_path):
    with pytest.raises(Unavailable, match="postgresql://localhost"):
        embedded.crawl(f"postgresql://ann@127.0.0.1:{servers.free_port()}/shop")
    with pytest.raises(GroundError, match="no database"):
        embedded.crawl(f"sqlite:///{tmp_path}/gone.db")
    assert not (tmp_path / "gone.db").exists()


def test_a_database_file_in_a_lake_is_crawled_with_any_values_it_holds(embedded, lake):
    with closing(sqlite3.connect(lake / "app.db")) as connection:
        connection.executescript("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), ('many')")
    (lake / "Thumbs.db").write_bytes(b"not a database")

    assert embedded.crawl(lake).added == ["lake/app.db/t"]
    assert embedded.dataset("app.db/t").columns[0].max == "many"


@on("mariadb")
def test_mysqls_zero_dates_are_flagged_and_its_times_keep_their_form(embedded, shop):
    shop.run(
        "SET sql_mode = ''",
        "CREATE TABLE odd (day DATE, at DATETIME, took TIME, fine DATE)",
        """INSERT INTO odd SELECT '2026-01-01' + INTERVAL id DAY, NOW() + INTERVAL id HOUR,
           '09:00', CURRENT_DATE FROM orders""",
        "INSERT INTO odd VALUES ('2026-03-00', '0000-00-00 00:00:00', '-838:00:01', CURRENT_DATE)",
    )

    assert embedded.crawl(shop.url).failed == []

    flagged = {(d.column, d.value) for d in embedded.discrepancies("odd")}
    assert flagged >= {("day", "2026-03-00"), ("at", "0000-00-00 00:00:00")}
    *_, took, fine = embedded.dataset("odd").columns
    assert (took.min, took.max, fine.data_type) == ("-838:00:01", "09:00:00", "date")


@on("mariadb")
def test_mysql_skips_a_table_until_it_is_written_and_lists_its_functions(embedded, shop):
    shop.run(
        "CREATE FUNCTION top() RETURNS INT READS SQL DATA RETURN (SELECT MAX(price) FROM orders)",
        "CREATE TABLE plain (id INT)",
        "INSERT INTO plain SELECT id FROM orders",
        "DO SLEEP(2)",
    )
    embedded.crawl(shop.url, "shop")

    def action():
        return {scan.name: scan.action for scan in embedded.plan_crawl(shop.url).scans}[
            "shop/plain"
        ]

    assert action() == "unchanged"
    shop.run("UPDATE plain SET id = 0 WHERE id = 10")
    assert action() == "read"
    assert "shop/top().sql" in {each.name for each in embedded.impact("orders", "price").dependents}


@on_all
def test_sql_can_be_run_on_a_table_and_cannot_write(shop):
    url = f"{shop.url}{'/public' * (shop.kind == 'postgresql')}/orders"
    crawler, seen = find_table(url, Settings())

    with crawler.connected() as database:
        name = database.quote(*relation_of(seen).names)
        assert database.query(f"SELECT COUNT(*) FROM {name}")[0][0] == 400
    with pytest.raises(Unavailable, match=r"(?i)read.?only"), crawler.connected() as database:
        database.query(f"DELETE FROM {name}")


@on_all
def test_a_table_is_profiled_printed_and_queried_by_url_or_name(configured, shop, tmp_path):
    url = f"{shop.url}{'/public' * (shop.kind == 'postgresql')}/orders"
    with configured(f"[sources.shop]\nuri = '{shop.url}'") as catalog:
        catalog.crawl("shop")

    def run(*words):
        result = CliRunner().invoke(main, ["--catalog", str(tmp_path / "catalog"), *words])
        assert result.exit_code == 0, result.output
        return result.output

    for table in (url, "orders"):
        assert "400 rows" in run("profile", table)
        assert "AB-1001" in run("cat", table)
        assert "AB-1007" in run("query", "SELECT code FROM t WHERE id = 70", table)
        run("audit", table)
    with pytest.raises(GroundError, match="no table"):
        ground.profile(url + "s")


@pytest.mark.parametrize(
    ("kind", "value", "read"),
    [
        (oracle.NUMBER(10, 2), Decimal("19.99"), 19.99),
        (oracle.NUMBER(), 2**70, str(2**70)),
        (oracle.FLOAT(), Decimal("0.5"), 0.5),
        (oracle.DATE(), NOON.replace(tzinfo=None), NOON.replace(tzinfo=None)),
        (mssql.MONEY(), Decimal("100.50"), 100.5),
        (mssql.DATETIMEOFFSET(), NOON, NOON),
        (mssql.BIT(), True, True),
        (mysql.YEAR(), 2026, 2026),
        (mysql.BIGINT(unsigned=True), 7, 7),
        (mysql.DOUBLE(), 0.25, 0.25),
        (mysql.DECIMAL(20, 10), Decimal("0E-10"), 0),
    ],
)
def test_a_dialects_own_type_keeps_its_value(kind, value, read):
    columns = [values.selected_column("a", "a", kind, type(kind).__module__.split(".")[2])]

    with values.as_table(columns, [values.as_batch([[value]], values.schema_of(columns))]) as table:
        assert ground.read(table)["a"].to_pylist() == [read]


@pytest.mark.parametrize(
    ("kind", "hashed"),
    [
        (sql.VARBINARY(), "crc32(a)"),
        (sql.JSON(), "crc32(to_utf8(json_format(CAST(a AS JSON))))"),
        (sql.VARCHAR(), "crc32(to_utf8(CAST(a AS VARCHAR)))"),
        (sql.Uuid(), "crc32(to_utf8(CAST(a AS VARCHAR)))"),
    ],
)
def test_a_column_is_hashed_as_its_type_allows(kind, hashed):
    columns = [values.selected_column("a", "a", kind, "trino")]
    queries = PushdownQueries("orders", columns, "trino", TRINO_HASHES)

    assert f", {hashed} AS h0," in rendered("SELECT h0 FROM t", {"t": queries})
