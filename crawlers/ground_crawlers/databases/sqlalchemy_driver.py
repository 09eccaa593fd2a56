"""Any database that SQLAlchemy reaches."""

import re
import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from ground.model.errors import needs_extra
from ground.model.sources import SourceSettings
from ground.model.uris import scheme_of
from ground.tables import Table
from ground_crawlers.databases.database import (
    DatabaseConnection,
    DatabaseRelation,
    Declarations,
    ForeignKey,
)
from ground_crawlers.databases.sampling import select_rows
from ground_crawlers.databases.values import as_table

CONNECT_SECONDS = 10
# The driver that each extra installs, for a URL that names none.
DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}
SQLGLOT_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "pg_catalog", "sys"}
# Each session is read-only, sees one snapshot, and gives up on a slow statement.
POSTGRESQL_SESSION = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET LOCAL statement_timeout = {seconds}000",
    "SET LOCAL TIME ZONE 'UTC'",
    # Otherwise a scan starts wherever another has got to, and rows come in a new order.
    "SET LOCAL synchronize_seqscans = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",
)
SESSIONS = {
    "postgresql": POSTGRESQL_SESSION,
    "mysql": ("SET max_execution_time = {seconds}000", "START TRANSACTION READ ONLY"),
    "mariadb": ("SET max_statement_time = {seconds}", "START TRANSACTION READ ONLY"),
    "sqlite": ("BEGIN",),
}


@contextmanager
def open_database(
    place: Path | str, options: Mapping[str, Any], source: SourceSettings
) -> Iterator[DatabaseConnection]:
    """Connect to a URL, with `options` for its driver, or to an SQLite file."""
    engine = _file_engine(place) if isinstance(place, Path) else _server_engine(place, options)
    with engine.connect() as connection, warnings.catch_warnings():
        warnings.simplefilter("ignore", sql.exc.SAWarning)  # of types that it does not know
        dialect = "mariadb" if getattr(engine.dialect, "is_mariadb", False) else engine.name
        for statement in SESSIONS.get(dialect, ()):
            connection.exec_driver_sql(statement.format(seconds=source.timeout))
        yield _SqlAlchemyConnection(connection, source.sample_rows)


def _file_engine(path: Path) -> sql.Engine:
    def connect() -> sqlite3.Connection:
        return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None)

    return sql.create_engine("sqlite://", creator=connect, poolclass=sql.NullPool)


def _server_engine(location: str, options: Mapping[str, Any]) -> sql.Engine:
    url, scheme, arguments = sql.make_url(location), scheme_of(location), dict(options)
    url = url.set(username=arguments.pop("user", None), password=arguments.pop("password", None))
    if scheme in DRIVERS and "+" not in url.drivername:
        url = url.set(drivername=DRIVERS[scheme])
        arguments.setdefault("connect_timeout", CONNECT_SECONDS)
    with needs_extra(scheme if scheme in DRIVERS else "sql"):
        return sql.create_engine(url, connect_args=arguments, poolclass=sql.NullPool)


class _SqlAlchemyConnection:
    def __init__(self, connection: sql.Connection, sample_rows: int) -> None:
        self._connection, self._sample_rows = connection, sample_rows
        self._inspector = sql.inspect(connection)
        self._engine = connection.engine.name
        self.dialect: str | None = SQLGLOT_DIALECTS.get(self._engine, self._engine)

    def relations(self) -> Iterator[DatabaseRelation]:
        inspector = self._inspector
        for schema in self._schemas():
            views = inspector.get_view_names(schema or None)
            with suppress(NotImplementedError):
                views = views + inspector.get_materialized_view_names(schema or None)
            yield from (DatabaseRelation(schema, view, is_view=True) for view in views)
            yield from (
                DatabaseRelation(schema, t) for t in inspector.get_table_names(schema or None)
            )

    def _schemas(self) -> list[str]:
        is_mysql = self._engine in ("mysql", "mariadb")  # where a database is a schema
        if self._engine == "sqlite" or (is_mysql and self._connection.engine.url.database):
            return [""]
        schemas = self._inspector.get_schema_names()
        return [schema for schema in schemas if schema.lower() not in SYSTEM_SCHEMAS]

    def declarations(self, relation: DatabaseRelation) -> Declarations:
        inspector, at = self._inspector, (relation.name, relation.schema or None)
        comment = None
        with suppress(NotImplementedError):
            comment = inspector.get_table_comment(*at)["text"]
        return Declarations(
            comment,
            {column["name"]: column.get("comment") for column in inspector.get_columns(*at)},
            inspector.get_pk_constraint(*at)["constrained_columns"],
            [
                ForeignKey(
                    key["constrained_columns"],
                    DatabaseRelation(
                        key["referred_schema"] or relation.schema, key["referred_table"]
                    ),
                    key["referred_columns"],
                )
                for key in inspector.get_foreign_keys(*at, postgresql_ignore_search_path=True)
            ],
        )

    def definition(self, view: DatabaseRelation) -> str:
        if self._engine == "postgresql":  # which then names the schema of every table
            self._connection.exec_driver_sql("SET LOCAL search_path = ''")
        text = self._inspector.get_view_definition(view.name, view.schema or None).strip()
        if re.match(r"create\b", text, re.I):
            return text
        quote = self._connection.dialect.identifier_preparer.quote
        return f"CREATE VIEW {'.'.join(map(quote, view.names))} AS\n{text}"

    @contextmanager
    def rows(
        self, relation: DatabaseRelation, key: Sequence[str]
    ) -> Iterator[tuple[Table, int | None]]:
        columns = self._inspector.get_columns(relation.name, relation.schema or None)
        types = {column["name"]: column["type"] for column in columns}
        chunks, rows, notes = select_rows(self._connection, relation, types, key, self._sample_rows)
        with as_table(types, chunks, loosely_typed=self._engine == "sqlite") as table:
            table.notes += notes
            yield table, rows
