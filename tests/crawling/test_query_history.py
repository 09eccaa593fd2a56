"""Logged queries and stored functions, as lineage and usage."""

import pytest

from ground.catalog.integrations.query_history.normalisation import normalised
from ground.lineage import sql_lineage
from ground.model.usage import Use
from tests.crawling.shops import on

BUILD = (
    "CREATE TABLE daily AS SELECT buyer, sum({}) AS total "
    "FROM orders WHERE code <> 'hush' GROUP BY 1"
)


def sources(catalog, name, column):
    edges = catalog.lineage(name, column=column, direction="upstream").edges
    return {(edge.source.name.rpartition("/")[2], edge.source.column) for edge in edges}


@on("postgresql")
def test_pg_stat_statements_gives_lineage_usage_and_joins_once(catalog, shop):
    join = "SELECT 1 FROM orders o JOIN people p ON p.id = o.buyer WHERE o.id = {}"
    shop.run(
        "CREATE EXTENSION pg_stat_statements",
        "SELECT pg_stat_statements_reset()",
        "CREATE TEMP TABLE step AS SELECT id, price * 2 AS twice FROM orders",
        "CREATE TABLE doubled AS SELECT twice FROM step",
        *map(join.format, range(3)),
    )

    catalog.crawl(shop.url, "shop")
    catalog.crawl(shop.url)
    shop.run(join.format(7))
    catalog.crawl(shop.url)

    assert sources(catalog, "doubled", "twice") == {("orders", "price")}
    assert len(catalog.history("doubled.queries.sql")) == 1
    usage = catalog.usage("people")
    assert [(user.name, user.count) for user in usage.users] == [("ann", 4)]
    assert [join.name for join in usage.joins] == [
        "shop/public/orders.buyer = shop/public/people.id"
    ]
    known = catalog.related("public/orders", "keys", "buyer")[0].join
    assert ("query history" in known.basis, known.uses) == (True, 4)


@on("postgresql")
def test_an_edit_to_a_logged_statement_is_blamed_and_no_literal_is_stored(embedded, shop):
    shop.run("CREATE EXTENSION pg_stat_statements", BUILD.format("price"))
    embedded.crawl(shop.url, "shop")
    shop.run("DROP TABLE daily", BUILD.format("price * id"))

    embedded.crawl(shop.url)

    script = embedded.show("daily.queries.sql")
    assert script.text == BUILD.format("price * id").replace("hush", "?") + ";\n"
    assert len(embedded.history(script.name)) == 2
    assert script.name in repr(embedded.why("daily", "total"))


@on("postgresql")
def test_stored_functions_are_scripts_that_impact_lists(embedded, shop):
    shop.run(
        "CREATE TABLE totals (total numeric)",
        "CREATE FUNCTION top() RETURNS numeric LANGUAGE sql AS 'SELECT max(price) FROM orders'",
        "CREATE FUNCTION other() RETURNS text LANGUAGE sql AS 'SELECT max(code) FROM orders'",
        """CREATE PROCEDURE fill() LANGUAGE plpgsql
           AS $$ BEGIN INSERT INTO totals SELECT sum(price) FROM orders; END $$""",
    )

    embedded.crawl(shop.url, "shop")

    found = {each.name[12:]: each.via for each in embedded.impact("orders", "price").dependents}
    assert found.keys() == {"takings", "totals", "top().sql"}
    assert found["totals"] == ("shop/public/fill().sql",)


def test_an_exported_log_follows_each_sessions_own_temporary_tables(catalog, lake, tmp_path):
    for name in "abxy":
        (lake / f"{name}.csv").write_text("n\n1\n")
    catalog.crawl(lake)
    (tmp_path / "log.csv").write_text(
        "USER_NAME,SESSION_ID,QUERY_TEXT\n"
        "ann,1,CREATE TEMP TABLE t AS SELECT n FROM a\n"
        "ann,2,CREATE TEMP TABLE t AS SELECT n FROM b\n"
        "ann,1,INSERT INTO x SELECT n FROM t WHERE n = 1\n"
        "ann,1,INSERT INTO x SELECT n FROM t WHERE n = 2\n"
        "ann,2,INSERT INTO y SELECT n FROM t\n"
    )

    catalog.load_usage(tmp_path / "log.csv")
    catalog.record_usage([Use("ann", query="INSERT INTO y SELECT n FROM t", session="2")])

    assert sources(catalog, "x.csv", "n") == {("a.csv", "n")}
    assert sources(catalog, "y.csv", "n") == {("b.csv", "n")}
    assert [query.count for query in catalog.usage("x.csv").queries] == [2]


@pytest.mark.parametrize(
    ("dialect", "logged", "stored"),
    [
        (None, "a FROM t WHERE month=3 AND b IN (1, -2)", "a FROM t WHERE month=? AND b IN (?)"),
        (None, "CAST(a AS DECIMAL(9, 2)) + 1.5 FROM t", "CAST(a AS DECIMAL(9, 2)) + ? FROM t"),
        (None, "a, 7 FROM t ORDER BY 1 DESC, 2 LIMIT 5", "a, ? FROM t ORDER BY 1 DESC, 2 LIMIT ?"),
        ("postgres", "a * $1, date $2, $3::int FROM t", "a * ?, date '?', '?'::int FROM t"),
        ("mysql", 'a + INTERVAL 3 DAY, "Ann" FROM t', "a + INTERVAL '?' DAY, '?' FROM t"),
        ("snowflake", "TOP 5 a, $2 FROM t", "TOP 5 a, $2 FROM t"),
    ],
)
def test_a_stored_query_has_placeholders_and_keeps_its_lineage(dialect, logged, stored):
    (use,) = normalised([Use("ann", query=f"INSERT INTO o SELECT {logged}")], dialect)

    assert use.query == f"INSERT INTO o SELECT {stored}"
    assert "a" in {each.source_column for each in sql_lineage(use.query, dialect).mappings}


def test_one_line_of_a_log_may_hold_several_statements(embedded, lake):
    for name in "ax":
        (lake / f"{name}.csv").write_text("n\n1\n")
    embedded.crawl(lake)
    script = "CREATE TEMP TABLE t AS SELECT n FROM a; BEGIN; INSERT INTO x SELECT n FROM t; COMMIT;"

    embedded.record_usage([Use("ann", query=script)])

    assert sources(embedded, "x.csv", "n") == {("a.csv", "n")}


@on("postgresql")
def test_a_source_of_one_schema_has_lineage_and_usage_whatever_its_name(embedded, shop):
    shop.run(
        "CREATE EXTENSION pg_stat_statements",
        "CREATE SCHEMA sales",
        "CREATE TABLE sales.raw AS SELECT id FROM orders",
        "CREATE TABLE sales.clean AS SELECT id FROM sales.raw",
    )

    embedded.crawl(f"{shop.url}/sales", "mart")

    assert ("raw", "id") in sources(embedded, "mart/clean", "id")
    assert embedded.usage("mart/clean").count == 1
