import sqlite3
from contextlib import closing

from ground.catalog.catalog import client_of
from ground.catalog.datasets.reads import dataset
from ground.model.access import Caller


def test_a_foreign_key_to_a_hidden_table_is_hidden_whatever_its_columns_are_named(
    catalog, tmp_path
):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("""
            CREATE TABLE layoffs ("id (old)" INTEGER PRIMARY KEY, reason TEXT);
            CREATE TABLE desks (desk TEXT, holder INTEGER REFERENCES layoffs ("id (old)"));
        """)
    catalog.crawl(tmp_path / "shop.db")
    catalog.restrict("dataset", "layoffs", allow=[])

    as_reader = client_of(catalog).connection.context(Caller("ann", "reader"))

    assert catalog.dataset("desks").foreign_keys == ("(holder) -> layoffs(id (old))",)
    assert dataset(as_reader, "desks").foreign_keys == ()
