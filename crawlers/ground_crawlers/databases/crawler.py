"""The crawler of databases."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_hexdigest

from ground.catalog.ingest.crawler import Found, RowsNotRead
from ground.catalog.ingest.row_names import RowsByKey
from ground.model import dataset as tag
from ground.model.errors import GroundError, LimitExceeded, NotFound, needs_extra
from ground.model.names import FILE, ROUTINE, within
from ground.model.observation import Code, Failure, LastSeen, Observation
from ground.model.scans import TableScan
from ground.model.settings import Settings
from ground.model.sources import FILE_DATABASES, SERVER_DATABASES, settings_for, source_uri
from ground.model.uris import connected_uri, scheme_of, split_password, table_uri
from ground.model.usage import QueryHistory
from ground_crawlers.databases.database import (
    DatabaseConnection,
    DatabaseRelation,
    Declarations,
    TableStatistics,
)
from ground_crawlers.drivers import wrap_driver_errors
from ground_crawlers.include_exclude import is_selected

if TYPE_CHECKING:
    from ground.tables.databases import SqlTable

DATABASE = "database"  # the first item of a database observation's locator
SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb")
DEFINITION = ".sql"  # added to a view's URI to name the script that creates it
TABLE, VIEW, SCRIPT, FUNCTION = "table", "view", "script", "function"
READ_BYTES_PER_SECOND = 20 << 20  # roughly, with the analysis
TABLE_SECONDS = 0.1  # to connect, and to read the declarations of even the smallest
PUSHDOWN_SCANS = 2  # one for the summary, and one for the rows
OVER_BYTES = "Left out: reading it would pass the source's max_scan_bytes."
OVER_TIME = "Left out: the crawl had passed the source's max_crawl_seconds."


class DatabaseCrawler:
    """Implements BudgetedCrawler for an SQLAlchemy URL, or a file of SQLite or DuckDB.

    A URL may go on past its database, to name a schema and a table. With `whole`, the source's
    include and exclude patterns have already selected this file, so they are not applied to its
    tables. With `every_row`, no table is sampled.
    """

    def __init__(
        self, location: str, settings: Settings, *, whole: bool = False, every_row: bool = False
    ) -> None:
        self.uri = source_uri(location)
        self._location = location
        source = settings_for(location, settings)
        if every_row:
            source = replace(source, sample_rows=None, whole_rows=sys.maxsize)
        self._source = replace(source, include=(), exclude=()) if whole else source
        self._file = Path(self.uri.removeprefix(FILE)) if self.uri.startswith(FILE) else None
        self._database = self.uri if self._file else connected_uri(self.uri)
        # A pattern is matched against the path within the named source.
        self._root = self.uri if self._file else source_uri(source.uri)
        self._left_out: frozenset[str] = frozenset()
        self._deadline: float | None = None

    @staticmethod
    def accepts(location: str) -> bool:
        if "://" not in location or location.startswith(FILE):
            path = Path(location.removeprefix(FILE))
            return location.endswith(SUFFIXES) and _engine_of(path) is not None
        scheme = scheme_of(location)
        return scheme in SERVER_DATABASES | FILE_DATABASES or scheme in _other_dialects()

    def observe(self) -> Iterator[Observation | Failure]:
        of_file = self._file_fingerprint()
        with self.connected() as database:
            relations, routines = list(database.relations()), database.routines()
            statistics = database.statistics()
        place = (DATABASE, self.uri if self._file else "")
        for relation in relations:
            uri, at = self._uri_of(relation), (*place, relation.schema, relation.name)
            if self.covers(uri):
                known = statistics.get((relation.schema, relation.name), TableStatistics())
                stamp = of_file or " ".join(self._hashed(*known.marks, *known.delayed_marks))
                kind = VIEW if relation.is_view else TABLE
                yield Observation(uri, stamp, known.size, locator=(*at, kind))
                if relation.is_view:
                    yield Observation(uri + DEFINITION, of_file, locator=(*at, SCRIPT))
        for (schema, name), text in routines.items():
            uri = self._uri_of(DatabaseRelation(schema, name)) + ROUTINE
            if self.covers(uri):
                stamp = xxh3_64_hexdigest(text.encode())
                yield Observation(uri, stamp, locator=(*place, schema, name, FUNCTION))

    def covers(self, uri: str) -> bool:
        table = uri.removesuffix(ROUTINE).removesuffix(DEFINITION)
        path = table.removeprefix(self._root + "/")
        return within(table, self.uri) and is_selected(path, self._source)

    def plan(self, stale: Sequence[Observation], known: Mapping[str, LastSeen]) -> list[TableScan]:
        source = self._source
        tables = [seen for seen in stale if seen.locator[-1] in (TABLE, VIEW)]
        if not tables:
            return []
        self._deadline = time.time() + source.max_crawl_seconds
        with self.connected() as database:
            delay, statistics = database.statistics_delay(), database.statistics()
            pushed = {at for at, known in statistics.items() if database.pushes_down(known.rows)}
        in_doubt = [seen for seen in tables if set(seen.since.split()) & set(seen.stamp.split())]
        if 0 < delay < sum(TABLE_SECONDS + t.size / READ_BYTES_PER_SECOND for t in in_doubt):
            time.sleep(delay)  # which is quicker than reading them
            with self.connected() as database:
                delay, statistics = 0, database.statistics()

        scans, budget = [], source.max_scan_bytes
        # What was read longest ago goes first, so that no table is always left out.
        for seen in sorted(tables, key=lambda t: known[t.uri].crawl if t.uri in known else 0):
            at = seen.locator[-3], seen.locator[-2]
            now = statistics.get(at, TableStatistics())
            marks = self._hashed(*now.marks, *(() if delay else now.delayed_marks))
            scan = TableScan(seen.uri, "read", now.rows or None, now.size or None)
            size = now.size * (PUSHDOWN_SCANS if at in pushed else 1)
            if set(marks) & set(seen.since.split()):
                scan = replace(scan, action="unchanged")
            elif size > budget:
                scan = replace(scan, action="left out", size=size)
            else:
                budget -= size
                scan = replace(scan, size=size or None, pushed_down=at in pushed)
            scans.append(scan)
        self._left_out = frozenset(scan.name for scan in scans if scan.action == "left out")
        return scans

    def query_history(self, cursor: str) -> QueryHistory | None:
        if self._file or not self._source.query_history:
            return None
        with self.connected() as database:
            uses, following = database.history(cursor)
            return QueryHistory(self.uri, uses, database.dialect, cursor, following)

    def open(self, observation: Observation) -> Iterator[Found]:
        relation, kind = relation_of(observation), observation.locator[-1]
        with ExitStack() as spool:
            # The connection is closed before the analysis, so that it holds no lock meanwhile.
            with self.connected() as database:
                if kind in (TABLE, VIEW):
                    found = self._table(database, relation, observation, spool)
                elif kind == SCRIPT:
                    found = Found(Code(database.definition(relation), "sql", database.dialect))
                else:
                    text = database.routines(relation)[relation.schema, relation.name]
                    found = Found(Code(text, "sql", database.dialect))
            yield found

    def sql_table(self, observation: Observation) -> "SqlTable":
        from ground.tables.databases import SqlTable

        def query(text: str, timeout: int | None) -> Sequence[Sequence[Any]]:
            with self.connected(timeout) as database:
                return database.select(text)

        relation = relation_of(observation)
        with self.connected() as database:
            columns = {c.name: c.data_type for c in database.declarations(relation).columns}
            return SqlTable(self._database, database.dialect or "", relation.names, columns, query)

    def _table(
        self,
        database: DatabaseConnection,
        relation: DatabaseRelation,
        observation: Observation,
        spool: ExitStack,
    ) -> Found:
        """Raises RowsNotRead, with the table's schema, if that is all that can be read."""
        from ground_crawlers.databases.checksums import rows_checksum

        declared = database.declarations(relation)
        key = declared.primary_key
        try:
            self._check_budget(observation.uri)
            with wrap_driver_errors("its rows", self._secrets()):
                found = spool.enter_context(database.rows(relation, key, observation))
        except GroundError as error:
            tags = _tags(declared, [column.name for column in declared.columns])
            schema = Found(declared.columns, description=declared.comment, tags=tags)
            raise RowsNotRead(str(error), schema) from None
        table = found.table
        tags = _tags(declared, table.schema.names)
        found = replace(found, description=declared.comment, tags=tags, queried=True)
        if key and set(key) <= set(table.schema.names):
            return replace(found, checksum="", name_rows=RowsByKey(table, tuple(key)))
        return replace(found, checksum="" if found.rows else rows_checksum(table))

    def _check_budget(self, uri: str) -> None:
        if uri in self._left_out:
            raise LimitExceeded(OVER_BYTES)
        if self._deadline and time.time() > self._deadline:
            raise LimitExceeded(OVER_TIME)

    def _uri_of(self, relation: DatabaseRelation) -> str:
        return table_uri(self._database, *relation.names)

    def _hashed(self, *marks: str) -> list[str]:
        """Parts of a fingerprint, which also change with the settings that say what is read."""
        how = self._source.sample_rows, self._source.whole_rows
        return [xxh3_64_hexdigest(f"{mark} {how}".encode()) for mark in marks]

    def _file_fingerprint(self) -> str:
        if self._file is None:
            return ""
        if not self._file.is_file():
            raise NotFound(f"There is no database at {self._file}.")
        files = (Path(f"{self._file}{log}") for log in ("", "-wal", ".wal"))
        states = [file.stat() for file in files if file.exists()]
        marks = (f"{state.st_size}-{state.st_mtime_ns}" for state in states if state.st_size)
        return self._hashed(" ".join(marks))[0]

    def _secrets(self) -> list[object]:
        options = self._source.arguments()
        return [split_password(self._location)[1], *map(options.get, self._source.credentials)]

    @contextmanager
    def connected(self, timeout: int | None = None) -> Iterator[DatabaseConnection]:
        """A read-only session. A driver's error is raised as Unavailable, without credentials."""
        source = replace(self._source, timeout=timeout or self._source.timeout)
        url, password = split_password(self._location)
        options = self._source.arguments()
        if password is not None:
            options.setdefault("password", password)
        with wrap_driver_errors(self.uri, self._secrets()):
            if self._file and _engine_of(self._file) == "duckdb":
                from ground_crawlers.databases.duckdb_driver import open_duckdb

                with open_duckdb(self._file, source.timeout) as database:
                    yield database
            else:
                with needs_extra("sql"):
                    from ground_crawlers.databases.connecting import open_database
                with open_database(self._file or url, options, source) as database:
                    yield database


def relation_of(observation: Observation) -> DatabaseRelation:
    *_, schema, name, kind = observation.locator
    return DatabaseRelation(schema, name, kind != TABLE)


def _tags(declared: Declarations, columns: Sequence[str]) -> dict[str, Any]:
    comments = [declared.column_comments.get(name) or "" for name in columns]
    tags = {
        tag.COLUMN_COMMENTS: comments if any(comments) else [],
        tag.PRIMARY_KEY: list(declared.primary_key),
        tag.FOREIGN_KEYS: sorted(map(str, declared.foreign_keys)),
    }
    return {key: value for key, value in tags.items() if value}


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
