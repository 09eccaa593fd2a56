"""Comparing tables in one database, and across a database and a file."""

import pytest
from pyarrow import csv, parquet

import ground
from ground.catalog.data_diff.locations import locate, open_differing_rows
from ground.model.settings import Settings
from tests.crawling.shops import on

EDITS = [
    "CREATE TABLE orders_new AS SELECT code, price, id, buyer FROM orders WHERE id > 10",
    "UPDATE orders_new SET price = price * 100 WHERE id IN (200, 400, 600)",
    "UPDATE orders_new SET code = lower(code) WHERE id = 800",
    "UPDATE orders_new SET buyer = NULL WHERE id = 900",
    "INSERT INTO orders_new VALUES ('AB-1', 1, 5, 1), ('AB-2', 2, 6, 1)",
]


def table(shop, name):
    return f"{shop.url}/{'public/' * (shop.kind == 'postgresql')}{name}"


@on("postgresql", "mariadb", "sqlite", "duckdb")
def test_two_tables_of_a_database_are_compared(shop):
    shop.run(*EDITS)

    diff = ground.compare(table(shop, "orders"), table(shop, "orders_new"))
    reverse = ground.compare(table(shop, "orders_new"), table(shop, "orders"), "id")

    assert (diff.key, diff.added, diff.removed, diff.changed) == (("id",), 2, 1, 5)
    assert diff.columns == reverse.columns == {"price": 3, "code": 1, "buyer": 1}
    assert "price: times 100 in 3 rows" in diff.explanations


@on("postgresql", "mariadb")
def test_only_the_differing_rows_leave_the_server(shop):
    shop.run(*EDITS)
    sides = [locate(table(shop, name)) for name in ("orders_new", "orders")]

    with open_differing_rows(*sides, Settings()) as rows:
        assert sides[0].is_on_server
        assert rows.count_distinct(["id"]) == rows.rows == 401
        assert [len(side.to_arrow()) for side in (rows.before, rows.after)] == [7, 6]


@on("postgresql")
@pytest.mark.parametrize("write", [csv.write_csv, parquet.write_table])
def test_a_table_equals_its_export_even_if_its_source_is_sampled(shop, configured, tmp_path, write):
    write(ground.read(table(shop, "orders")), tmp_path / "export")

    with configured(f'[sources.shop]\nuri = "{shop.url}"\nsample_rows = 50\n') as catalog:
        catalog.crawl("shop")
        diff = catalog.compare("public/orders", tmp_path / "export")

    assert (bool(diff), diff.unchanged) == (False, 400)
