"""Opening a session through SQLAlchemy that is read-only, time-limited and labelled as ours."""

import os
import sqlite3
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from ground.model.errors import MissingExtra, needs_extra
from ground.model.sources import SourceSettings, source_uri
from ground.model.uris import DATABASE_DEPTHS, connected_uri, scheme_of
from ground_crawlers.databases.database import DatabaseConnection
from ground_crawlers.databases.engines import COMMENT, engine_named
from ground_crawlers.databases.postgresql import PostgreSqlConnection
from ground_crawlers.databases.sqlalchemy_driver import SqlAlchemyConnection

CONNECT_SECONDS = 10
# The driver that each extra installs, for a URL that names none.
DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}


@contextmanager
def open_database(
    place: Path | str, options: Mapping[str, Any], source: SourceSettings
) -> Iterator[DatabaseConnection]:
    """Connect to a URL, with `options` for its driver, or to an SQLite file."""
    is_file = isinstance(place, Path)
    engine = _file_engine(Path(place)) if is_file else _server_engine(str(place), options, source)
    sql.event.listen(engine, "before_cursor_execute", _labelled, retval=True)
    with engine.connect() as connection, warnings.catch_warnings():
        warnings.simplefilter("ignore", sql.exc.SAWarning)  # of types that it does not know
        name = "mariadb" if getattr(engine.dialect, "is_mariadb", False) else engine.name
        scope = () if is_file else _scope(str(place))
        yield _connection_class(name)(connection, engine_named(name), source, scope)


def _connection_class(engine: str) -> type[SqlAlchemyConnection]:
    if engine == "bigquery":
        from ground_crawlers.databases.bigquery import BigQueryConnection

        return BigQueryConnection
    return PostgreSqlConnection if engine == "postgresql" else SqlAlchemyConnection


def _scope(url: str) -> tuple[str, ...]:
    """The names that follow a URL's database, case-folded."""
    uri = source_uri(url)
    return tuple(uri.removeprefix(connected_uri(uri)).casefold().split("/")[1:])


def _labelled(_connection: Any, _cursor: Any, statement: str, values: Any, *_: Any) -> Any:
    is_query = statement.lstrip()[:6].upper() == "SELECT"
    return f"{COMMENT} {statement}" if is_query else statement, values


def _file_engine(path: Path) -> sql.Engine:
    def connect() -> sqlite3.Connection:
        return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None)

    return sql.create_engine("sqlite://", creator=connect, poolclass=sql.NullPool)


def _server_engine(location: str, options: Mapping[str, Any], source: SourceSettings) -> sql.Engine:
    url, scheme = sql.make_url(location), scheme_of(location)
    arguments = engine_named(scheme).arguments(source)
    for name, value in options.items():  # a table of session settings adds to ours
        own = arguments.get(name)
        arguments[name] = own | value if isinstance(own, dict) else value
    url = url.set(username=arguments.pop("user", None), password=arguments.pop("password", None))
    if url.database and scheme in DATABASE_DEPTHS:  # the rest names a schema and a table
        is_outside_path = scheme == "bigquery" or "service_name" in url.query
        url = url.set(database="" if is_outside_path else url.database.partition("/")[0])
    if scheme in DRIVERS and "+" not in url.drivername:
        url = url.set(drivername=DRIVERS[scheme])
        arguments.setdefault("connect_timeout", CONNECT_SECONDS)
    try:
        if scheme == "bigquery" and "BIGQUERY_EMULATOR_HOST" in os.environ:
            url = url.update_query_dict({"user_supplied_client": "true"})
            arguments |= _anonymous_bigquery(url.host)
        with needs_extra(scheme if scheme in DRIVERS else "sql"):
            return sql.create_engine(url, connect_args=arguments, poolclass=sql.NullPool)
    except (sql.exc.NoSuchModuleError, ModuleNotFoundError):
        wanted = engine_named(scheme).package or "an SQLAlchemy dialect"
        raise MissingExtra(f"Install {wanted} to read {url.drivername}:// URLs.") from None


def _anonymous_bigquery(project: str | None) -> dict[str, Any]:
    """The client heeds an emulator's address, but would still ask Google for credentials."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    anonymous: Any = AnonymousCredentials
    return {"client": bigquery.Client(project, anonymous()), "prefer_bqstorage_client": False}
