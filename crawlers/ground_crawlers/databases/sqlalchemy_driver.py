"""Any database that SQLAlchemy reaches."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import chain, compress, repeat, takewhile
from typing import Any

import pyarrow as pa
import sqlalchemy as sql

from ground.catalog.ingest.crawler import Found
from ground.model.dataset import Declared
from ground.model.observation import Observation
from ground.model.sources import SourceSettings
from ground.model.usage import Use
from ground.tables.databases import interrupted_after
from ground.tables.regex import compile_regex
from ground_crawlers.databases.database import (
    DatabaseRelation,
    Declarations,
    ForeignKey,
    Statistics,
    TableStatistics,
)
from ground_crawlers.databases.engines import COMMENT, Engine
from ground_crawlers.databases.pushdown import read_pushed_down
from ground_crawlers.databases.pushdown.queries import PushdownQueries
from ground_crawlers.databases.query_history import history_start, timed_history
from ground_crawlers.databases.sampling import sample_queries
from ground_crawlers.databases.values import (
    SelectedColumn,
    as_batch,
    as_table,
    conformed,
    schema_of,
    selected_column,
)

CHUNK_ROWS = 10_000
WHOLE_ROWS, BILLED_WHOLE_ROWS = 10_000_000, 250_000
SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "pg_catalog", "sys"}


class SqlAlchemyConnection:
    """Implements DatabaseConnection. `scope` has any schema and table that its URL names."""

    def __init__(
        self,
        connection: sql.Connection,
        engine: Engine,
        source: SourceSettings,
        scope: tuple[str, ...],
    ) -> None:
        self._connection, self._engine, self._source = connection, engine, source
        self._scope = scope
        self._inspector = sql.inspect(connection)
        self._session = [statement.format(seconds=source.timeout) for statement in engine.session]
        self.dialect: str | None = engine.dialect
        for statement in self._session:
            self.query(statement)

    def query(self, text: str) -> Sequence[Sequence[Any]]:
        result = self._connection.exec_driver_sql(text, execution_options={"no_parameters": True})
        return result.all() if result.returns_rows else ()

    def select(self, text: str) -> Sequence[Sequence[Any]]:
        if self.dialect != "sqlite":  # a server's session has the timeout
            return self.query(text)
        driver: Any = self._connection.connection.driver_connection
        driver.create_function("matches", 2, _matches, deterministic=True)
        with interrupted_after(self._source.timeout, driver.interrupt):
            return self.query(text)

    def optional_query(self, text: str | None) -> Sequence[Sequence[Any]]:
        """Rows of metadata, or none if this account or this release of the server lacks them."""
        try:
            return self.query(text) if text else ()
        except sql.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            self._connection.rollback()
            for statement in self._session:
                self.query(statement)
            return ()

    def quote(self, *names: str) -> str:
        preparer = self._connection.dialect.identifier_preparer
        escaped = ".".join(map(preparer.quote, names))
        return escaped.replace("%%", "%") if preparer._double_percents else escaped

    def relations(self) -> Iterator[DatabaseRelation]:
        inspector = self._inspector
        for schema in self._schemas():
            views = inspector.get_view_names(schema or None)
            with suppress(NotImplementedError):
                views = views + inspector.get_materialized_view_names(schema or None)
            for name in dict.fromkeys([*views, *inspector.get_table_names(schema or None)]):
                # BigQuery's dialect puts the dataset before each name.
                own = name.removeprefix(f"{schema}.") if self.dialect == "bigquery" else name
                if self._scope[1:] in ((), (own.casefold(),)):
                    yield DatabaseRelation(schema, own, name in views)

    def _schemas(self) -> list[str]:
        if self.dialect == "sqlite" or self._implied_schema():
            return [""]
        schemas = self._inspector.get_schema_names()
        if self._scope:
            return [schema for schema in schemas if schema.casefold() == self._scope[0]]
        return [schema for schema in schemas if schema.lower() not in SYSTEM_SCHEMAS]

    def _implied_schema(self) -> str | None:
        """The URL's database, on an engine where a database is a schema."""
        is_flat = self.dialect in ("mysql", "clickhouse")
        return self._connection.engine.url.database if is_flat else None

    def _by_name(self, query: str | None) -> Iterator[tuple[tuple[str, str], Sequence[Any]]]:
        """The rows of a query, each under the schema and name that it starts with."""
        implied, dialect = self._implied_schema(), self._connection.dialect
        is_by_schema = "{schema}" in (query or "")
        queries = (
            [str(query).format(schema=self.quote(s)) for s in self._schemas()]
            if is_by_schema
            else [query]
        )
        for schema, name, *rest in chain.from_iterable(map(self.optional_query, queries)):
            if dialect.requires_name_normalize:
                schema, name = dialect.normalize_name(schema), dialect.normalize_name(name)
            if schema == implied or not (implied or schema.lower() in SYSTEM_SCHEMAS):
                yield ("" if implied else schema, name), rest

    def statistics(self) -> Statistics:
        # A table that takes no space is empty, or is stored where the server does not watch it.
        return {
            at: TableStatistics(int(rows or 0), int(size or 0), (mark,) if mark and size else ())
            for at, (rows, size, mark) in self._by_name(self._engine.statistics)
        }

    def statistics_delay(self) -> float:
        return 0

    def pushes_down(self, rows: int) -> bool:
        return bool(self._engine.hashes) and not self._source.sample_rows and rows > self._limit()

    def _limit(self) -> int:
        """The most rows that are read of a table."""
        default = BILLED_WHOLE_ROWS if self._engine.is_billed else WHOLE_ROWS
        return self._source.sample_rows or self._source.whole_rows or default

    def routines(self, only: DatabaseRelation | None = None) -> dict[tuple[str, str], str]:
        overloads = defaultdict(list)
        for at, (text,) in self._by_name(self._engine.routines):
            if text and (only is None or at == (only.schema, only.name)):
                overloads[at].append(text.strip().removesuffix(";") + ";\n")
        return {at: "\n".join(sorted(texts)) for at, texts in overloads.items()}

    def history(self, cursor: str) -> tuple[list[Use], str]:
        if not (text := self._engine.history):
            return [], cursor
        since = history_start(cursor)
        logged = self.optional_query(text.format(since=f"{since:%Y-%m-%d %H:%M:%S.%f}"))
        return timed_history(logged, since)

    def declarations(self, relation: DatabaseRelation) -> Declarations:
        inspector, at = self._inspector, (relation.name, relation.schema or None)
        comment = None
        with suppress(NotImplementedError):
            comment = inspector.get_table_comment(*at)["text"]
        return Declarations(
            comment,
            {column["name"]: column.get("comment") for column in inspector.get_columns(*at)},
            inspector.get_pk_constraint(*at)["constrained_columns"] or (),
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
            [Declared(column.name, column.data_type) for column in self._columns(relation)],
        )

    def _columns(self, relation: DatabaseRelation) -> list[SelectedColumn]:
        engine = self._connection.engine.name
        return [
            selected_column(column["name"], self.quote(column["name"]), column["type"], engine)
            for column in self._inspector.get_columns(relation.name, relation.schema or None)
        ]

    def definition(self, view: DatabaseRelation) -> str:
        text = self._inspector.get_view_definition(view.name, view.schema or None).strip()
        if re.match(r"create\b", text, re.I):
            return text
        return f"CREATE VIEW {self.quote(*view.names)} AS\n{text}"

    def rows(
        self, relation: DatabaseRelation, key: Sequence[str], seen: Observation
    ) -> AbstractContextManager[Found]:
        rows, columns = self._counted(relation, self._columns(relation))
        return self._read(relation, columns, key, seen, rows)

    def pushdown_queries(self, relation: DatabaseRelation) -> tuple[PushdownQueries, int] | None:
        """The queries that this engine can run on a table, and its number of rows."""
        if not (engine := self._engine).hashes:
            return None
        rows, columns = self._counted(relation, self._columns(relation))
        name = self.quote(*relation.names)
        return PushdownQueries(name, columns, engine.dialect, engine.hashes), rows

    def _counted(
        self, relation: DatabaseRelation, columns: list[SelectedColumn]
    ) -> tuple[int, list[SelectedColumn]]:
        """The number of rows, and the columns. One with a date such as infinity becomes text."""
        test, as_text = self._engine.out_of_range or "", self._engine.as_text
        dated = [column for column in columns if test and pa.types.is_temporal(column.arrow)]
        counts = ["*", *(f"CASE WHEN {test.format(column.sql)} THEN 1 END" for column in dated)]
        selected = ", ".join(f"COUNT({each})" for each in counts)
        ((rows, *failed),) = self.query(f"SELECT {selected} FROM {self.quote(*relation.names)}")
        texts = {
            column.name: SelectedColumn(
                column.name, column.quoted, as_text.format(column.quoted), pa.string(), "string"
            )
            for column in compress(dated, failed)
        }
        return int(rows), [texts.get(column.name, column) for column in columns]

    @contextmanager
    def _read(
        self,
        relation: DatabaseRelation,
        columns: Sequence[SelectedColumn],
        key: Sequence[str],
        seen: Observation,
        rows: int,
    ) -> Iterator[Found]:
        """A table of so many `rows`: whole if it is small, or else by push-down or a sample."""
        name, schema = self.quote(*relation.names), schema_of(columns)
        order = [f"t.{self.quote(part)}" for part in key]  # a bare name could be a selected cast
        ordered: Any = (
            sql.select(*(sql.literal_column(column.sql) for column in columns))
            .select_from(sql.text(f"{name} t".replace(":", r"\:")))
            .order_by(*map(sql.literal_column, order))
        )
        engine = self._engine
        only_first = not self._source.sample_rows and 0 < seen.first_rows < rows
        limit = seen.first_rows if only_first else self._limit()
        if self.pushes_down(rows) and not only_first:
            pushed = PushdownQueries(name, columns, engine.dialect, engine.hashes)
            with read_pushed_down(self, pushed, key, seen.cursor, rows) as found:
                yield found
            return
        if rows <= limit:
            text = f"SELECT {', '.join(column.sql for column in columns)} FROM {name} t"
            text += f" ORDER BY {', '.join(order)}" if key else ""
            with as_table(columns, self.batches(text, schema, rows)) as table:
                yield Found(table)
            return
        is_numbered = key and any(c.name == key[0] and c.data_type == "integer" for c in columns)
        queries, note = sample_queries(
            self._connection, ordered, order[0] if is_numbered and not only_first else None, limit
        )
        results = (self._connection.execute(query) for query in queries)
        chunks = chain.from_iterable(result.partitions(CHUNK_ROWS) for result in results)
        with as_table(columns, (as_batch(chunk, schema) for chunk in chunks)) as table:
            table.notes += () if only_first else (note,)
            yield Found(table, rows=rows)

    def batches(self, text: str, schema: pa.Schema, rows: int) -> Iterator[pa.RecordBatch]:
        """The result of a query, which has about so many `rows`."""
        options = {"no_parameters": True, "yield_per": CHUNK_ROWS}
        if in_arrow := self._engine.arrow_batches:
            with closing(self._connection.connection.cursor()) as cursor:
                cursor.execute(f"{COMMENT} {text}")
                if (parts := in_arrow(cursor)) is None:
                    chunks = takewhile(len, map(cursor.fetchmany, repeat(CHUNK_ROWS)))
                    yield from (as_batch(chunk, schema) for chunk in chunks)
                else:
                    yield from (conformed(b, schema) for part in parts for b in part.to_batches())
            return
        with self._connection.exec_driver_sql(text, execution_options=options) as result:
            for chunk in result.partitions(CHUNK_ROWS):
                yield as_batch(chunk, schema)


def _matches(value: object, pattern: str) -> bool:
    """SQLite has no regular expressions of its own."""
    return compile_regex(pattern).search(str(value)) is not None
