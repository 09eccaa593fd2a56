"""Contracts on a database's tables, which are checked where they are."""

import pytest

import ground
from tests.crawling.shops import mariadb, postgresql, shop  # noqa: F401
from tests.gate.contracts import column, contract, invalid, problems, sql

pytestmark = pytest.mark.parametrize(
    "shop", ["sqlite", "duckdb", "postgresql", "mariadb"], indirect=True
)

ENDLESS = "SELECT COUNT(*) FROM orders a, orders b, orders c, orders d, orders e WHERE {}".format(
    "(a.id * b.id + c.id * d.id + e.id) % 7 = 3"
)


def url_of(shop, table):  # noqa: F811
    return f"{shop.url}/{'public/' * (shop.kind == 'postgresql')}{table}"


def test_each_kind_of_rule_is_run_in_the_database(shop, tmp_path, embedded, lake):  # noqa: F811
    file = contract(
        lake / "orders.odcs.yaml",
        column("id", "integer", primaryKey=True, options={"maximum": 3990, "multipleOf": 10}),
        column("buyer", "integer", invalid(validValues=[1, 2]), unique=True,
               relationships=[{"to": "people.id"}]),
        column("price", "integer", sql("SELECT COUNT(*) FROM {object} WHERE {property} < 2")),
        column("code", "string", invalid(validValues=["ab-1001", "it's"]),
               options={"pattern": r"^AB-1[0-3]\d{2}$", "maxLength": 7}),
        quality=[sql("SELECT COUNT(*) FROM people", mustBe=2)],
    )  # fmt: skip
    expected = {
        ("id", "range", "failed"): 1,
        ("buyer", "duplicates", "failed"): 2,
        ("price", "type", "failed"): 400,
        ("price", "sql", "failed"): 1,
        ("code", "invalid", "failed"): 400,
    }

    report = ground.check(url_of(shop, "orders"), file)

    assert problems(report) == expected
    assert [one.value for one in report.results if one.rule.startswith("pattern")] == [1]
    assert "ann" not in report.results[0].name

    embedded.crawl(lake)
    embedded.crawl(shop.url)
    stored = problems(embedded.check("orders"))
    assert stored.keys() == expected.keys()


def test_a_contracts_sql_only_reads_its_own_schema_and_is_stopped_in_time(shop, tmp_path):  # noqa: F811
    (tmp_path / "own.csv").write_text("a\n1\n")
    refused = [
        "DELETE FROM orders",
        "WITH d AS (DELETE FROM orders RETURNING 1) SELECT COUNT(*) FROM d",
        "SELECT 0 INTO copied",
        f"SELECT LENGTH(pg_read_file('{tmp_path}/own.csv'))",
        f"SELECT LENGTH(LOAD_FILE('{tmp_path}/own.csv'))",
        f"SELECT COUNT(*) FROM read_csv('{tmp_path}/own.csv')",
        "SELECT COUNT(*) FROM information_schema.tables",
        "SELECT COUNT(*) FROM pg_tables, (WITH pg_tables AS (SELECT 1) SELECT 1) x",
        ENDLESS,
    ]
    rules = [sql(query, mustBeGreaterOrEqualTo=0) for query in refused]
    rules.append({"metric": "rowCount", "mustBe": 400})
    file = contract(tmp_path / "a.odcs.yaml", quality=rules)

    report = ground.check(url_of(shop, "orders"), file, timeout=1)

    assert [one.status for one in report.results] == ["not_checked"] * len(refused) + ["passed"]
