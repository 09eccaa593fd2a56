"""Tables past `whole_rows`, which the database summarises."""

import pytest
from click.testing import CliRunner

import ground
from ground_api.cli import main
from ground_crawlers.databases.pushdown import reading
from tests.crawling.shops import on

pytestmark = on("postgresql", "mariadb")
EXACT = ("total", "null_count", "min", "max", "avg", "variance", "min_col_len", "max_col_len")


def sales(shop, first, last, amount="10 + n % 90", note="concat('AB-', 1000 + n % 700)"):
    is_postgresql = shop.kind == "postgresql"
    numbers = (
        f"generate_series({first}, {last}) n"
        if is_postgresql
        else f"""(SELECT {first - 1} + ROW_NUMBER() OVER () AS n FROM orders a, orders b
                 LIMIT {last - first + 1}) s"""
    )
    day = "date '2026-01-01' + " + ("n / 500" if is_postgresql else "INTERVAL n DIV 500 DAY")
    return f"INSERT INTO sales SELECT n, {day}, {amount}, {note} FROM {numbers}"


@pytest.fixture
def pushed(configured, shop, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 500)
    shop.run(
        "CREATE TABLE sales (id INT PRIMARY KEY, day DATE, amount DECIMAL(9, 2), note VARCHAR(9))",
        sales(shop, 1, 20_000),
    )
    settings = f"[sources.shop]\nuri = '{shop.url}'\nwhole_rows = 1000\ninclude = ['sales']"
    with configured(settings) as catalog:
        yield catalog


def test_exact_statistics_equal_a_whole_reads_and_the_others_say_so(pushed, shop):
    shop.run("UPDATE sales SET note = NULL, amount = 0.5 WHERE id = 777")

    assert pushed.crawl("shop").failed == []

    dataset = pushed.dataset("sales")
    whole = ground.profile(f"{shop.url}{'/public' * (shop.kind == 'postgresql')}/sales")
    assert (dataset.rows, dataset.rows_seen < 1000) == (20_000, True)
    for ours, theirs in zip(dataset.columns, whole.columns, strict=True):
        exact = [name for name in EXACT if name not in ours.estimated]
        assert [getattr(ours, n) for n in exact] == pytest.approx(
            [getattr(theirs, n) for n in exact]
        )
        assert "distinct_count" in ours.estimated
    assert not {"min", "max", "avg", "null_count"} & set(dataset.columns[2].estimated)


@pytest.mark.parametrize("has_key", [True, False])
def test_a_bad_delivery_and_an_update_in_the_middle_are_found(pushed, shop, has_key):
    if not has_key:
        shop.run("ALTER TABLE sales DROP COLUMN id", "ALTER TABLE sales ADD id VARCHAR(9)")
    pushed.crawl("shop")
    shop.run("UPDATE sales SET note = note")
    report = pushed.crawl("shop")
    assert (len(report.unchanged), report.unchecked) == (1, [])

    last = "id BETWEEN 9000 AND 9004" if has_key else "day = '2026-01-09' AND amount = 50"
    shop.run(f"UPDATE sales SET note = '#REF!' WHERE {last}")
    assert len(pushed.crawl("shop").changed) == 1
    assert "at least 1 row changed, in note" in pushed.history("sales")[0].tags.values()
    assert "#REF!" in {found.value for found in pushed.discrepancies("sales")}

    if has_key:
        shop.run(sales(shop, 20_001, 20_200, amount="1000 + n % 90 * 100", note="NULL"))
        pushed.crawl("shop")
        assert "200 rows added" in pushed.history("sales")[0].tags.values()
        found = pushed.discrepancies("sales")
        assert {each.column for each in found if each.new} >= {"amount", "note"}
        assert "#REF!" in {each.value for each in found}


@pytest.mark.parametrize("day", ["2026-02-10", "2026-01-20", "2025-06-01"])
def test_a_bad_delivery_is_found_on_the_newest_day_or_an_earlier_one(pushed, shop, day):
    shop.run("ALTER TABLE sales DROP COLUMN id")
    pushed.crawl("shop")
    shop.run(f"INSERT INTO sales SELECT '{day}', 1000 + id * 2, NULL FROM orders")

    pushed.crawl("shop")

    assert {each.column for each in pushed.discrepancies("sales") if each.new} >= {"amount", "note"}


def test_ranges_are_of_the_time_of_arrival_and_not_of_a_foreign_key(pushed, shop):
    shop.run(
        "ALTER TABLE sales RENAME TO old",
        """CREATE TABLE sales AS SELECT id % 4000 * 17 AS buyer_id, DATE '1970-01-01' AS born,
           day, amount, note FROM old""",
    )
    pushed.crawl("shop")
    shop.run("INSERT INTO sales SELECT id * 17, '1970-01-01', '2026-03-01', 50, NULL FROM orders")

    pushed.crawl("shop")

    assert "400 rows added" in pushed.history("sales")[0].tags.values()
    assert "note" in {each.column for each in pushed.discrepancies("sales") if each.new}


def test_a_query_sees_every_row_of_a_table_that_a_crawl_pushes_down(pushed, shop, tmp_path):
    shop.run(f"ANALYZE {'TABLE' * (shop.kind == 'mariadb')} sales")
    (scan,) = pushed.plan_crawl("shop").scans
    pushed.crawl("shop")

    command = ["--catalog", str(tmp_path / "catalog"), "query", "SELECT COUNT(id) FROM sales"]

    assert "20000" in CliRunner().invoke(main, command).output
    assert (scan.action, scan.pushed_down) == ("read", True)
