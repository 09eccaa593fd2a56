"""DuckDB, through its own client: SQLAlchemy's dialect for it cannot list columns or keys."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from ground.catalog.ingest.crawler import Found
from ground.model.dataset import Declared
from ground.model.observation import Observation
from ground.model.usage import Use
from ground.tables.databases import interrupted_after
from ground.tables.table import BATCH_ROWS
from ground_crawlers.databases.database import (
    DatabaseConnection,
    DatabaseRelation,
    Declarations,
    ForeignKey,
    Statistics,
)
from ground_crawlers.drivers import spooled_table

# Stops a view from reading other files or installing an extension when it is queried.
SANDBOX = {"enable_external_access": False, "autoinstall_known_extensions": False}

# By the first of these words that a declared type holds.
DATA_TYPES = {
    "[": "list",
    "STRUCT": "struct",
    "MAP": "map",
    "ENUM": "string",
    "INTERVAL": "duration",
    "INT": "integer",
    "DOUBLE": "float",
    "FLOAT": "float",
    "DECIMAL": "decimal",
    "BOOL": "boolean",
    "TIMESTAMP": "timestamp",
    "DATE": "date",
    "TIME": "time",
    "BLOB": "binary",
}

IN_THIS_DATABASE = "database_name = current_database()"
RELATIONS = f"""
    SELECT schema_name, table_name AS name, false AS is_view, comment, sql
    FROM duckdb_tables() WHERE {IN_THIS_DATABASE}
    UNION ALL
    SELECT schema_name, view_name, true, comment, sql
    FROM duckdb_views() WHERE {IN_THIS_DATABASE} AND NOT internal"""
RELATION = f"SELECT comment, sql FROM ({RELATIONS}) WHERE schema_name = ? AND name = ?"
OF_TABLE = f"WHERE {IN_THIS_DATABASE} AND schema_name = ? AND table_name = ?"
COMMENTS = f"SELECT column_name, comment FROM duckdb_columns() {OF_TABLE}"
TYPES = f"SELECT column_name, data_type FROM duckdb_columns() {OF_TABLE} ORDER BY column_index"
KEYS = f"""
    SELECT constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints() {OF_TABLE} AND constraint_type = ?"""


@contextmanager
def open_duckdb(path: Path, timeout: int) -> Iterator[DatabaseConnection]:
    with duckdb.connect(path, read_only=True, config=dict(SANDBOX)) as connection:
        yield _DuckDBConnection(connection, timeout)


class _DuckDBConnection:
    dialect: str | None = "duckdb"

    def __init__(self, connection: duckdb.DuckDBPyConnection, timeout: int) -> None:
        self._connection, self._timeout = connection, timeout

    def query(self, text: str) -> Sequence[Sequence[Any]]:
        return self._query(text)

    def quote(self, *names: str) -> str:
        return ".".join('"' + name.replace('"', '""') + '"' for name in names)

    def pushes_down(self, rows: int) -> bool:
        return False

    def relations(self) -> Iterator[DatabaseRelation]:
        return (DatabaseRelation(*row[:3]) for row in self._query(RELATIONS))

    def statistics(self) -> Statistics:
        return {}

    def statistics_delay(self) -> float:
        return 0

    def routines(self, only: DatabaseRelation | None = None) -> dict[tuple[str, str], str]:
        return {}

    def history(self, cursor: str) -> tuple[list[Use], str]:
        return [], cursor

    def declarations(self, relation: DatabaseRelation) -> Declarations:
        at = relation.names
        return Declarations(
            self._query(RELATION, *at)[0][0],
            dict(self._query(COMMENTS, *at)),
            next((row[0] for row in self._query(KEYS, *at, "PRIMARY KEY")), ()),
            [
                ForeignKey(columns, DatabaseRelation(relation.schema, parent), parent_columns)
                for columns, parent, parent_columns in self._query(KEYS, *at, "FOREIGN KEY")
            ],
            [Declared(name, _data_type(kind)) for name, kind in self._query(TYPES, *at)],
        )

    def definition(self, view: DatabaseRelation) -> str:
        return str(self._query(RELATION, *view.names)[0][1])

    @contextmanager
    def rows(
        self, relation: DatabaseRelation, key: Sequence[str], seen: Observation
    ) -> Iterator[Found]:
        # A view's rows come in whatever order its threads finish.
        order = "ALL" if relation.is_view else ", ".join(map(self.quote, key))
        query = f"FROM {self.quote(*relation.names)}"
        result = self._connection.sql(f"{query} ORDER BY {order}" if order else query)
        reader: Any = result.to_arrow_reader(BATCH_ROWS)
        with spooled_table(reader.schema, reader) as table:
            yield Found(table)

    def select(self, text: str) -> list[Any]:
        with interrupted_after(self._timeout, self._connection.interrupt):
            return self._query(text)

    def _query(self, query: str, *values: str) -> list[Any]:
        return self._connection.execute(query, values).fetchall()


def _data_type(declared: str) -> str:
    return next((ours for word, ours in DATA_TYPES.items() if word in declared), "string")
