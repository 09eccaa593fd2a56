"""A small shop in each kind of database."""

import os
from dataclasses import dataclass
from urllib.parse import quote
from uuid import uuid4

import duckdb
import pytest
import sqlalchemy as sql

from tests.crawling import servers
from tests.crawling.servers import PASSWORD

SHOP = [
    "CREATE TABLE people (id INTEGER PRIMARY KEY, name VARCHAR(20), born DATE, zip VARCHAR(5))",
    """CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer INTEGER, price DECIMAL(8, 2),
       code VARCHAR(20), FOREIGN KEY (buyer) REFERENCES people (id))""",
    "CREATE VIEW takings AS SELECT buyer, SUM(price) AS total FROM orders GROUP BY buyer",
    "INSERT INTO people VALUES (1, 'Ada', '1990-01-31', '12345'), (2, 'NA', NULL, '54321')",
    "INSERT INTO orders VALUES "
    + ", ".join(f"({n * 10}, {n % 2 + 1}, {n}.25, 'AB-{1000 + n}')" for n in range(1, 401)),
]
COMMENTS = ["COMMENT ON TABLE people IS 'Who buys'", "COMMENT ON COLUMN people.zip IS 'Postal'"]
MARIADB_COMMENTS = ["ALTER TABLE people COMMENT 'Who buys', MODIFY zip VARCHAR(5) COMMENT 'Postal'"]


@dataclass
class Shop:
    kind: str
    url: str
    own_url: str = ""

    def run(self, *statements):
        if self.kind == "duckdb":
            with duckdb.connect(self.url.partition(":///")[2]) as connection:
                connection.execute(";".join(statements))
            return
        engine = sql.create_engine(self.own_url or self.url, poolclass=sql.NullPool)
        with engine.connect().execution_options(
            isolation_level="AUTOCOMMIT", no_parameters=True
        ) as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)


@pytest.fixture(scope="session")
def postgresql():
    with servers.postgresql() as port:
        yield "psycopg", port, "postgres"


@pytest.fixture(scope="session")
def mariadb():
    """`make mysql-trial` runs the same tests on MySQL's own server."""
    daemon = os.environ.get("GROUND_TEST_MYSQLD")
    with servers.mysql(daemon) if daemon else servers.mariadb() as port:
        yield "pymysql", port, ""


@pytest.fixture
def shop(request, tmp_path):
    kind = request.param
    if kind in ("sqlite", "duckdb"):
        shop = Shop(kind, f"{kind}:///{tmp_path}/shop.{kind}")
    else:
        driver, port, home = request.getfixturevalue(kind)
        scheme = "mysql" if kind == "mariadb" else kind
        login, name = f"ann:{quote(PASSWORD, safe='')}@127.0.0.1:{port}", f"shop_{uuid4().hex}"
        Shop(kind, f"{scheme}+{driver}://{login}/{home}").run(f"CREATE DATABASE {name}")
        # A person pastes the password as it is.
        url = f"{scheme}://ann:{PASSWORD}@127.0.0.1:{port}/{name}"
        shop = Shop(kind, url, f"{scheme}+{driver}://{login}/{name}")
    shop.run(*SHOP, *{"sqlite": [], "mariadb": MARIADB_COMMENTS}.get(kind, COMMENTS))
    return shop


def on(*kinds):
    return pytest.mark.parametrize("shop", kinds, indirect=True)


on_all = on("postgresql", "mariadb", "sqlite", "duckdb")
