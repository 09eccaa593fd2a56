"""Joins that are declared or used, and paths of joins."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

import ground
from ground.model.errors import Invalid, NotFound
from tests.gate.contracts import column, contract
from tests.governance.acting import acting
from tests.related.lakes import places, save, shop

# Every key counts from 1, and no header says what a column refers to.
RENTALS = """
CREATE TABLE stores (id INTEGER PRIMARY KEY, town TEXT);
CREATE TABLE languages (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE people (id INTEGER PRIMARY KEY, home INTEGER REFERENCES stores(id), name TEXT);
CREATE TABLE copies (
    shelf INTEGER, slot INTEGER, kept INTEGER REFERENCES stores(id),
    spoken INTEGER REFERENCES languages(id), PRIMARY KEY (shelf, slot)
);
CREATE TABLE loans (
    who INTEGER REFERENCES people(id), a INTEGER, b INTEGER,
    FOREIGN KEY (a, b) REFERENCES copies(shelf, slot)
);
INSERT INTO stores VALUES (1, 'Oslo'), (2, 'Lima'), (3, 'Pune');
INSERT INTO languages VALUES (1, 'Norsk'), (2, 'Quechua');
INSERT INTO people VALUES (1, 1, 'Ann'), (2, 2, 'Bo'), (3, 1, 'Cy'), (4, 2, 'Di');
INSERT INTO copies VALUES (1, 1, 1, 1), (1, 2, 2, 2), (2, 1, 3, 1), (2, 2, 1, 2);
INSERT INTO loans VALUES (1, 1, 1), (1, 1, 2), (2, 2, 1), (3, 1, 1), (4, 2, 2);
"""


@pytest.fixture
def rentals(tmp_path):
    with closing(sqlite3.connect(tmp_path / "rentals.db")) as database:
        database.executescript(RENTALS)
    return tmp_path / "rentals.db"


def test_declared_keys_come_before_any_guess(catalog, rentals):
    catalog.crawl(rentals)

    keys, joins = (catalog.related("people", task, "home") for task in ("keys", "join"))
    [copies] = [match for match in catalog.related("loans") if "copies" in match.name]

    assert (places(keys)[0], keys[0].score, keys[0].join.basis) == (
        "stores.id",
        1,
        ("foreign key",),
    )
    assert "It rests on a declared foreign key." in keys[0].reasons
    assert places(joins)[:2] == ["stores.id", "copies.kept"]
    assert all(match.score < 0.05 for match in [*keys, *joins] if "languages" in match.name)
    assert places(catalog.related("stores", column="id"))[:2] == ["copies.kept", "people.home"]
    assert [(pair.query, pair.other) for pair in copies.join.on] == [("a", "shelf"), ("b", "slot")]


def test_joins_in_code_are_counted_until_the_code_is_gone(catalog, lake):
    save(lake, a={"n": [1, 2, 2], "size": [5, 6, 7]}, b={"x": [3, 2, 1], "y": [1, 2, 3]})
    (lake / "one.sql").write_text("WITH c AS (SELECT y AS z FROM b) SELECT 1 FROM a, c WHERE z = n")
    (lake / "two.py").write_text(
        "import pandas as pd\n"
        "pd.read_csv('a.csv').merge(pd.read_csv('b.csv'), left_on='n', right_on='y')"
    )
    catalog.crawl(lake)

    match = catalog.related("a.csv")[0]

    assert (match.column, match.join.basis, match.join.uses) == ("y", ("code",), 2)
    assert "It rests on joins in scripts, and is used 2 times." in match.reasons
    for script in ("one.sql", "two.py"):
        (lake / script).unlink()
    catalog.crawl(lake)
    assert not any(match.join.basis for match in catalog.related("a.csv", column="n"))


def test_a_contract_gives_a_key_until_it_is_gone(catalog, lake):
    save(lake, orders={"n": [1, 2, 2]}, people={"x": [3, 2, 1], "y": [1, 2, 3]})
    buyer = column("n", "integer", relationships=[{"to": "people.y"}])
    file = contract(lake / "orders.odcs.yaml", buyer)
    catalog.crawl(lake)

    match = catalog.related("orders.csv", "keys")[0]

    assert (match.column, match.score, match.join.basis) == ("y", 1, ("contract",))
    assert "It rests on a contract." in match.reasons
    file.unlink()
    catalog.crawl(lake)
    assert not any(match.join.basis for match in catalog.related("orders.csv", column="n"))


@pytest.mark.parametrize(
    ("clause", "on"),
    [
        ("JOIN b ON (a.x = b.y AND b.q = a.p AND a.z > 1)", [(("p", "q"), ("x", "y"))]),
        ("JOIN b USING (k)", [(("k", "k"),)]),
        ("JOIN b ON a.x = b.y OR a.p = b.q", []),
        ("JOIN (SELECT y + 1 AS y FROM b) c ON a.x = c.y", []),
    ],
)
def test_only_plain_equalities_are_joins(clause, on):
    assert [join.on for join in ground.sql_lineage(f"SELECT 1 FROM a {clause}").joins] == on


def test_joins_in_the_query_history_are_counted(embedded, lake):
    embedded.crawl(save(lake, a={"n": [1, 2, 2]}, b={"x": [3, 2, 1], "y": [1, 2, 3]}))
    embedded.record_usage([{"user": "ann", "query": "SELECT 1 FROM a JOIN b ON a.n = b.y"}] * 3)

    match = embedded.related("a.csv")[0]

    assert (match.column, match.join.basis, match.join.uses) == ("y", ("query history",), 3)


def test_hidden_tables_and_scripts_give_no_joins(embedded, rentals, lake):
    (save(lake, **shop()) / "zz.sql").write_text(
        "SELECT 1 FROM orders o JOIN customers c ON o.customer_id = c.id"
    )
    embedded.crawl(rentals)
    embedded.crawl(lake)
    for name in ("stores", "zz.sql"):
        embedded.restrict("dataset", name, deny=["bob"])
    bob = acting(embedded, "bob")

    assert "stores" not in repr(bob.related("people", column="home"))
    assert not any(match.join.basis for match in bob.related("people", column="home"))
    assert bob.related("orders", "keys", "customer_id")[0].join.uses == 0


def test_a_summary_that_is_made_from_a_table_is_not_its_key(embedded, lake):
    codes = [f"DR-{n:03}" for n in range(30)]
    save(lake, visits={"doctor_id": codes * 3}, totals={"doctor_id": codes, "n": 3})
    (lake / "sum.sql").write_text("CREATE TABLE totals AS SELECT doctor_id FROM visits GROUP BY 1")
    embedded.crawl(lake)

    assert embedded.related("visits", "keys") == []
    assert places(embedded.related("visits")) == ["totals.doctor_id"]


def test_a_path_through_a_database_runs_there(catalog, rentals):
    catalog.crawl(rentals)

    path = catalog.join_path("loans", "languages")

    assert [step.target.rpartition("/")[2] for step in path.steps] == ["copies", "languages"]
    assert path.warnings == ()
    with closing(sqlite3.connect(rentals)) as database:
        spoken = [row[-1] for row in database.execute(path.sql)]
    assert spoken == ["Norsk", "Quechua", "Norsk", "Norsk", "Quechua"]


def test_a_path_through_files_runs_and_warns_where_rows_multiply(embedded, remote, cli, lake):
    embedded.crawl(save(lake, **shop(), towns={"town": ["Oslo", "Lima"]}))

    path = embedded.join_path("customers", "products")

    [warning] = path.warnings
    assert warning.startswith("From lake/customers.csv to lake/orders.csv, this multiplies rows")
    assert len(duckdb.sql(path.sql)) == round(60 * path.steps[0].join.growth)
    assert remote.join_path("customers", "products") == path
    assert path.sql in cli("related", "customers", "--to", "products")
    with pytest.raises(NotFound, match="No path of joins"):
        embedded.join_path("customers", "towns")
    with pytest.raises(Invalid, match="two different tables"):
        embedded.join_path("customers", "customers.csv")


def test_a_path_warns_of_a_declared_join_that_matches_no_row(embedded, tmp_path):
    with closing(sqlite3.connect(tmp_path / "pets.db")) as database:
        database.executescript(
            "CREATE TABLE owners (id INTEGER PRIMARY KEY); INSERT INTO owners VALUES (1), (2);"
            "CREATE TABLE pets (owner INTEGER REFERENCES owners); INSERT INTO pets VALUES (8), (9);"
        )
    embedded.crawl(tmp_path / "pets.db")

    [warning] = embedded.join_path("pets", "owners").warnings

    assert warning.endswith("owners, no row matches.")
