"""The crawler of databases."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ground.catalog.ingest.crawler import Found
from ground.model import dataset as tag
from ground.model.errors import NotFound, needs_extra
from ground.model.names import FILE
from ground.model.observation import Code, Failure, Observation
from ground.model.settings import Settings
from ground.model.sources import FILE_DATABASES, SERVER_DATABASES, settings_for, source_uri
from ground.model.uris import scheme_of, split_password, table_uri
from ground_crawlers.databases.database import DatabaseConnection, DatabaseRelation
from ground_crawlers.drivers import wrap_driver_errors
from ground_crawlers.include_exclude import is_selected

if TYPE_CHECKING:
    from ground.tables import Table

DATABASE = "database"  # the first item of a database observation's locator
SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb")
DEFINITION = ".sql"  # added to a view's URI to name the script that creates it
TABLE, VIEW, SCRIPT = "table", "view", "script"


class DatabaseCrawler:
    """Implements Crawler for an SQLAlchemy URL, or the file of an SQLite or DuckDB database.

    With `whole`, the source's include and exclude patterns have already selected this file, so they
    are not applied to its tables.
    """

    def __init__(self, location: str, settings: Settings, *, whole: bool = False) -> None:
        self.uri = source_uri(location)
        self._location = location
        source = settings_for(location, settings)
        self._source = replace(source, include=(), exclude=()) if whole else source
        self._file = Path(self.uri.removeprefix(FILE)) if self.uri.startswith(FILE) else None

    @staticmethod
    def accepts(location: str) -> bool:
        if "://" not in location or location.startswith(FILE):
            path = Path(location.removeprefix(FILE))
            return location.endswith(SUFFIXES) and _engine_of(path) is not None
        scheme = scheme_of(location)
        return scheme in SERVER_DATABASES | FILE_DATABASES or scheme in _other_dialects()

    def observe(self) -> Iterator[Observation | Failure]:
        fingerprint = self._fingerprint()
        with self._connected() as database:
            relations = list(database.relations())
        # A server cannot tell cheaply and surely whether a table changed, so each is read.
        for relation in relations:
            uri = table_uri(self.uri, *relation.names)
            if self.covers(uri):
                at = (DATABASE, self.uri if self._file else "", relation.schema, relation.name)
                kind = VIEW if relation.is_view else TABLE
                yield Observation(uri, fingerprint, locator=(*at, kind))
                if relation.is_view:
                    yield Observation(uri + DEFINITION, fingerprint, locator=(*at, SCRIPT))

    def covers(self, uri: str) -> bool:
        return is_selected(uri.removeprefix(self.uri + "/").removesuffix(DEFINITION), self._source)

    def open(self, observation: Observation) -> Iterator[Found]:
        *_, schema, name, kind = observation.locator
        relation = DatabaseRelation(schema, name, kind != TABLE)
        with self._connected() as database:
            if kind == SCRIPT:
                yield Found(Code(database.definition(relation), "sql", database.dialect))
                return
            declared = database.declarations(relation)
            with database.rows(relation, declared.primary_key) as (table, rows):
                comments = [declared.column_comments.get(name) or "" for name in table.schema.names]
                tags = {
                    tag.COLUMN_COMMENTS: comments if any(comments) else [],
                    tag.PRIMARY_KEY: list(declared.primary_key),
                    tag.FOREIGN_KEYS: sorted(map(str, declared.foreign_keys)),
                }
                stated = {key: value for key, value in tags.items() if value}
                found = Found(table, description=declared.comment, tags=stated, rows=rows)
                key = declared.primary_key
                yield replace(found, name_rows=partial(_key_values, table, key)) if key else found

    def _fingerprint(self) -> str:
        if self._file is None:
            return ""
        if not self._file.is_file():
            raise NotFound(f"There is no database at {self._file}.")
        files = (Path(f"{self._file}{log}") for log in ("", "-wal", ".wal"))
        states = [file.stat() for file in files if file.exists()]
        marks = (f"{state.st_size}-{state.st_mtime_ns}" for state in states if state.st_size)
        return " ".join([*marks, str(self._source.sample_rows)])

    @contextmanager
    def _connected(self) -> Iterator[DatabaseConnection]:
        url, password = split_password(self._location)
        options = self._source.arguments()
        secrets = [password, *(options[key] for key in self._source.credentials)]
        if password is not None:
            options.setdefault("password", password)
        with wrap_driver_errors(self.uri, secrets):
            if self._file and _engine_of(self._file) == "duckdb":
                with needs_extra("duckdb"):
                    from ground_crawlers.databases.duckdb_driver import open_duckdb
                with open_duckdb(self._file) as database:
                    yield database
            else:
                with needs_extra("sql"):
                    from ground_crawlers.databases.sqlalchemy_driver import open_database
                with open_database(self._file or url, options, self._source) as database:
                    yield database


def _key_values(table: "Table", key: Sequence[str], rows: Set[int]) -> dict[int, str]:
    """The primary key of each of these rows, since a database's rows have no order."""
    values = {}
    first = 1
    for batch in table.batches(key):
        for row in (row for row in rows if first <= row < first + len(batch)):
            values[row] = ", ".join(f"{name}={batch[name][row - first]}" for name in key)
        first += len(batch)
    return values


def _engine_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError:
        return None
    return (
        "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None
    )


@cache
def _other_dialects() -> set[str]:
    """The URL schemes of the SQLAlchemy dialects that other packages have installed."""
    from importlib.metadata import entry_points

    names = {point.name.partition(".")[0] for point in entry_points(group="sqlalchemy.dialects")}
    return names - {"hive"}
