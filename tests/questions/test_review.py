"""Reviewing SQL, and gathering the context for a question."""

import os
import sqlite3
from contextlib import closing

import pytest

import ground
from ground.model.errors import Invalid, LimitExceeded
from ground.model.usage import Use

JOINED = "FROM orders o JOIN order_lines l ON l.order_id = o.order_id"
LINES_BY_ORDER = "(SELECT order_id, sum(qty) AS n FROM order_lines GROUP BY 1)"

RIGHT = [
    f"SELECT status, sum(qty), sum(total * qty) {JOINED} GROUP BY status",
    f"SELECT sum(CASE WHEN status = 'open' THEN 1 ELSE 0 END) {JOINED}",
    f"SELECT sum(total) {JOINED} AND l.line = 0",
    f"SELECT sum(total), sum(n) FROM orders JOIN {LINES_BY_ORDER} x USING (order_id)",
    "SELECT sum(total) FROM orders WHERE EXISTS (SELECT 1 FROM order_lines WHERE qty = total)",
    "SELECT sum(total) t FROM orders JOIN customers USING (customer_id) GROUP BY city ORDER BY t",
    "WITH A(x, y) AS (SELECT order_id, total FROM public.ORDERS) SELECT a.X, y FROM a",
    "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n) SELECT i FROM n",
    "SELECT s.city FROM (SELECT * FROM customers UNION SELECT * FROM customers) s",
    "CREATE VIEW v AS SELECT total FROM orders; SELECT total FROM v",
    "SELECT * FROM orders WHERE status IN ('open', 'refunded') AND total = 12",
    "SELECT * FROM customers WHERE email = 'user1@exampel.com'",
    "SELECT * FROM customers WHERE lower(city) = 'oslo' AND city LIKE '_o%' AND city NOT LIKE 'X%'",
    "SELECT * FROM customers WHERE trim(city, 'O') = 'slo' AND email LIKE '%.org'",
    "SELECT list_transform([1], x -> x + total) FROM 'lake/orders.csv'",
    f"SELECT o.order_id {JOINED} ORDER BY order_id",
    f"SELECT o.* EXCLUDE (order_id) {JOINED}",
    "SELECT order_id FROM (orders JOIN order_lines USING (order_id)) CROSS JOIN customers",
    "SELECT 1 FROM customers c ANTI JOIN orders o ON o.status = c.city",
    "SELECT order_id, sum(qty) FROM orders NATURAL JOIN order_lines GROUP BY order_id",
    "SELECT 1 FROM customers c LEFT JOIN orders o ON o.status = c.city WHERE o.status IS NULL",
]
WRONG = {
    "SELECT * FROM ordres": ("unknown_table", "lake/orders.csv"),
    "SELECT * FROM archive.orders": ("unknown_table", "lake/orders.csv"),
    "SELECT ordrs.total FROM orders": ("unknown_table", "orders"),
    "SELECT totl AS totl FROM orders": ("unknown_column", "total"),
    f"SELECT l.status {JOINED}": ("unknown_column", None),
    "SELECT status FROM (SELECT total FROM orders) t": ("unknown_column", None),
    "SELECT 1 FROM customers JOIN order_lines USING (order_id)": ("unknown_column", None),
    "SELECT * FROM orders WHERE status = 'canceled'": ("unknown_value", "cancelled"),
    "SELECT * FROM (SELECT city AS c FROM customers) t WHERE c <> 'oslo'": (
        "unknown_value",
        "Oslo",
    ),
    "SELECT * FROM orders WHERE status = 'done'": ("unknown_value", None),
    "SELECT * FROM customers WHERE upper(trim(city)) = 'Oslo'": ("unknown_value", "OSLO"),
    "SELECT * FROM orders WHERE status ILIKE '%canceled%'": ("unknown_value", "cancelled"),
    "SELECT * FROM orders WHERE status = 'canceled'::text": ("unknown_value", "cancelled"),
    "SELECT * FROM order_lines WHERE qty = 9": ("unknown_value", None),
    f"SELECT sum(total) {JOINED}": ("fan_out", None),
    f"WITH j AS (SELECT status, total {JOINED}) SELECT sum(total) FROM j": ("fan_out", None),
    "SELECT sum(total) FROM orders, customers": ("fan_out", None),
    "SELECT sum(total) FROM orders NATURAL JOIN order_lines": ("fan_out", None),
    f"SELECT order_id {JOINED}": ("unknown_column", None),
    "SELECT 1 FROM orders o JOIN customers c ON o.status = c.city": ("unknown_value", None),
    "SELECT FROM WHERE (": ("syntax", None),
}


def kinds(catalog, sql):
    return [issue.kind for issue in catalog.review(sql).issues]


def test_mistakes_are_flagged_and_correct_queries_pass(catalog, shop):
    catalog.crawl(shop)

    assert {sql: r for sql in RIGHT if not (r := catalog.review(sql)).passed} == {}
    found = {sql: [(i.kind, i.suggestion) for i in catalog.review(sql).issues] for sql in WRONG}
    assert found == {sql: [issue] for sql, issue in WRONG.items()}


def test_what_could_not_be_checked_does_not_pass(embedded, shop):
    embedded.crawl(shop)
    embedded.register_dataset("other/orders", [])

    for sql in "SELECT x FROM orders", "SELECT x FROM other.orders", "DELETE FROM customers":
        review = embedded.review(sql)
        assert (review.passed, review.issues, len(review.unchecked)) == (False, (), 1)
    assert embedded.review("SELECT total FROM orders", schema="lake").passed
    with pytest.raises(Invalid, match="no statement"):
        embedded.review(" -- nothing")
    with pytest.raises(LimitExceeded):
        embedded.review("SELECT 1" + " " * 200_000)
    assert kinds(embedded, "SELECT " + "(" * 5000 + "1" + ")" * 5000) == ["syntax"]


def test_text_in_double_quotes_is_text_only_to_sqlite(embedded, shop):
    embedded.crawl(shop)
    sql = 'SELECT "totl" FROM orders WHERE status = "canceled"'

    assert [i.suggestion for i in embedded.review(sql, "sqlite").issues] == ["total", "cancelled"]
    assert "single quotes" in embedded.review(sql).issues[-1].message


def test_a_sample_does_not_prove_that_a_join_keeps_the_rows(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        for table, rows in ("sales", range(10)), ("people", range(5000)):
            database.execute(f"CREATE TABLE {table} (person INTEGER, price REAL)")
            database.executemany(f"INSERT INTO {table} VALUES (?, 1)", zip(rows, strict=True))
    (tmp_path / "ground.toml").write_text(
        f'[sources.shop]\nuri = "sqlite:///{tmp_path}/shop.db"\nsample_rows = 1000'
    )
    with ground.connect(tmp_path) as catalog:
        catalog.crawl("shop")

        review = catalog.review("SELECT sum(s.price) FROM sales s JOIN people USING (person)")

    assert review.issues == ()
    assert "is right only if each row meets one row of" in review.notes[0]


def test_a_masked_column_cannot_be_probed_for_its_values(embedded, shop):
    embedded.crawl(shop)
    embedded.label("customers", "city")

    held, not_held = (
        embedded.review(f"SELECT 1 FROM customers WHERE city = '{city}'")
        for city in ("Oslo", "Osl")
    )

    assert held == not_held
    assert "Oslo" not in str(embedded.context("customers by city"))


def test_deprecated_stale_and_faulty_inputs_are_flagged(embedded, shop):
    (shop / "big.sql").write_text("CREATE TABLE big AS SELECT order_id FROM orders")
    (shop / "big.csv").write_text("order_id\n1000\n1001\n")
    for name, time in ("big.sql", 1e9), ("orders.csv", 1e9), ("big.csv", 1.1e9):
        os.utime(shop / name, (time, time))
    embedded.crawl(shop)
    with (shop / "orders.csv").open("a") as orders:
        orders.write("1200,1,open,#REF!\n")
    embedded.crawl(shop)
    embedded.annotate("customers", tags={"status": "deprecated"})

    assert kinds(embedded, "SELECT city FROM customers") == ["deprecated"]
    assert kinds(embedded, "SELECT * FROM big") == ["stale"]
    assert set(kinds(embedded, "SELECT total FROM orders")) == {"faulty"}
    assert kinds(embedded, "SELECT status FROM orders") == []
    assert embedded.context("total of orders", 1).tables[0].issues[0].column == "total"


def test_context_has_the_tables_values_joins_and_queries_for_a_question(catalog, shop):
    catalog.crawl(shop)
    catalog.record_usage([Use("ann", query="SELECT total FROM orders WHERE status = 'open'")])

    found = catalog.context("cancelled orders of customers in Rome", limit=2)

    tables = {table.name: table for table in found.tables}
    orders, customers = tables["lake/orders.csv"], tables["lake/customers.csv"]
    assert orders.columns[2].examples == ("cancelled", "shipped", "open")
    assert orders.columns[0].examples == ("1000", "1199")
    assert orders.queries == ("SELECT total FROM orders WHERE status = '?'",)
    assert [(c.examples, c.label) for c in customers.columns[1:]] == [
        (("Rome", "Oslo"), None),
        ((), "personal"),
    ]
    [join] = found.joins
    assert (join.left, join.on) == (orders.name, (("customer_id", "customer_id"),))
    assert (join.cardinality, join.match_rate) == ("many-to-one", 1)


def test_both_work_over_rest_and_on_the_command_line(embedded, remote, shop, cli, tmp_path):
    embedded.crawl(shop)
    (tmp_path / "q.sql").write_text(sql := "SELECT 1\nFROM orders WHERE status = 'canceled'")

    assert remote.review(sql) == embedded.review(sql)
    assert remote.context("orders in Oslo") == embedded.context("orders in Oslo")
    assert cli("review", tmp_path / "q.sql", status=1).startswith(
        "line 2: lake/orders.csv.status never holds 'canceled'. Did you mean 'cancelled'?"
    )
    assert "lake/orders.csv joins lake/customers.csv" in cli("context", "orders", "in", "Oslo")


def test_a_declared_foreign_key_joins_even_with_no_rows(embedded, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE people (id INTEGER PRIMARY KEY, town TEXT)")
        database.execute("CREATE TABLE sales (price REAL, buyer INTEGER REFERENCES people(id))")
    embedded.crawl(f"sqlite:///{tmp_path}/shop.db")

    [join] = embedded.context("sales by price").joins

    assert (join.right.endswith("people"), join.on, join.match_rate) == (
        True,
        (("buyer", "id"),),
        None,
    )


def test_a_large_fan_out_is_written_in_plain_digits(embedded, lake):
    (lake / "shops.csv").write_text("shop,rent\nA,10\nB,20\n")
    (lake / "sales.csv").write_text("shop,n\n" + "A,1\nB,2\n" * 1234)
    embedded.crawl(lake)

    [issue] = embedded.review("SELECT sum(rent) FROM shops JOIN sales USING (shop)").issues

    assert "about 1,230 rows for each shop" in issue.message
