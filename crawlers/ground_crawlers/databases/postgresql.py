"""PostgreSQL: its own catalogs for what SQLAlchemy leaves out, and ADBC for rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
import sqlalchemy as sql

from ground.catalog.ingest.crawler import Found
from ground.model.errors import Forbidden
from ground.model.observation import Observation
from ground.model.usage import Use
from ground_crawlers.databases.database import DatabaseRelation, Statistics, TableStatistics
from ground_crawlers.databases.engines import COMMENT, LABEL
from ground_crawlers.databases.query_history import counted_history
from ground_crawlers.databases.sampling import COUNTED_ROWS, rounded
from ground_crawlers.databases.sqlalchemy_driver import SqlAlchemyConnection
from ground_crawlers.databases.values import SelectedColumn, as_table

ADBC_ROWS = 5_000  # fewer arrive through the open connection before ADBC could open its own
BATCH_BYTES = 4 << 20
FLUSH_SECONDS = 11  # a session reports its writes at most ten seconds after it falls idle

RELATIONS = """
    SELECT nspname, relname, relkind IN ('v', 'm')
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT relispartition
      AND nspname !~ '^pg_' AND nspname <> 'information_schema'
      AND NOT (relkind = 'v' AND EXISTS (
        SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e'))"""
# Each table with its partitions and children. `definition` changes with all else that is cataloged.
STATISTICS = """
    WITH RECURSIVE family(root, member) AS (
      SELECT oid, oid FROM pg_class WHERE relkind IN ('r', 'p', 'm') AND NOT relispartition
      UNION SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = member
    ), totals AS (
      SELECT root, sum(pg_stat_get_live_tuples(oid)) AS rows, sum(pg_table_size(oid)) AS size,
        bool_and(relkind <> 'f') AND sum(pg_relation_size(oid)) > 0 AS is_watched,
        string_agg(concat_ws(' ', relfilenode, pg_stat_get_tuples_inserted(oid),
          pg_stat_get_tuples_updated(oid), pg_stat_get_tuples_deleted(oid)), ',' ORDER BY oid
        ) AS writes
      FROM family JOIN pg_class ON oid = member GROUP BY root
    )
    SELECT nspname, relname, rows, size, is_watched AND NOT row_security_active(c.oid), writes,
      concat_ws(' ', c.oid, c.xmin, obj_description(c.oid, 'pg_class'),
        (SELECT string_agg(concat_ws(' ', a.xmin, col_description(c.oid, attnum),
           has_column_privilege(c.oid, attnum, 'SELECT')), ',' ORDER BY attnum)
         FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0),
        (SELECT string_agg(pg_get_constraintdef(k.oid), ',' ORDER BY k.oid)
         FROM pg_constraint k WHERE conrelid = c.oid)) AS definition
    FROM totals JOIN pg_class c ON c.oid = root JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'"""
# The snapshot changes with any write on the server. A standby counts no writes.
SERVER_STATE = """
    SELECT txid_current_snapshot()::text,
      NOT pg_is_in_recovery() AND current_setting('track_counts')::bool,
      concat_ws(' ', current_user, pg_postmaster_start_time(), stats_reset,
        (SELECT md5(string_agg(enumlabel, ',' ORDER BY oid)) FROM pg_enum))
    FROM pg_stat_database WHERE datname = current_database()"""
# The state of another account's session may be hidden.
BUSY_SESSIONS = f"""
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
      AND application_name <> '{LABEL}'
      AND (state = 'idle' AND state_change < now() - interval '{FLUSH_SECONDS} s') IS NOT TRUE"""
OF_RELATION = """
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = :schema AND relname = :name"""
# The count of live rows is doubled if a session reports its inserts after it ran ANALYZE.
STATE = f"""
    SELECT relispopulated, row_security_active(c.oid),
      CASE WHEN reltuples > 0 THEN reltuples::int8 ELSE (
        SELECT coalesce(sum(pg_stat_get_live_tuples(relid)), pg_stat_get_live_tuples(c.oid))::int8
        FROM pg_partition_tree(c.oid)) END {OF_RELATION}"""
# A domain has the type that it is over.
COLUMNS = f"""
    WITH RECURSIVE typed AS (
      SELECT attrelid, attnum, attname, atttypid AS type FROM pg_attribute
      WHERE attrelid = (SELECT c.oid {OF_RELATION}) AND attnum > 0 AND NOT attisdropped
      UNION ALL SELECT attrelid, attnum, attname, typbasetype
      FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd'
    )
    SELECT attname, CASE WHEN typcategory = 'A' THEN 'array' ELSE typname::text END,
      type <> atttypid, has_column_privilege(attrelid, attnum, 'SELECT')
    FROM typed JOIN pg_type t ON t.oid = type JOIN pg_attribute USING (attrelid, attnum, attname)
    WHERE typtype <> 'd' ORDER BY attnum"""

# How each type is selected, how it arrives, and what it is. Any other is read as text.
TYPES = {
    "bool": ("{}::bool", pa.bool_(), "boolean"),
    **dict.fromkeys(("int2", "int4", "int8", "oid"), ("{}::int8", pa.int64(), "integer")),
    "float4": ("{}::text::float8", pa.float64(), "float"),  # so that 0.1 stays 0.1
    "float8": ("{}::float8", pa.float64(), "float"),
    "numeric": ("{}::text", pa.string(), "decimal"),
    "money": ("{}::numeric::text", pa.string(), "decimal"),
    "date": ("{}::date", pa.date32(), "date"),
    "timestamp": ("{}::timestamp", pa.timestamp("us"), "timestamp"),
    "timestamptz": ("{}::timestamptz", pa.timestamp("us", "UTC"), "timestamp"),
    **dict.fromkeys(("time", "timetz"), ("{}::text", pa.string(), "time")),
    "bytea": ("{}::bytea", pa.binary(), "binary"),
    "bpchar": ("{}::bpchar", pa.string(), "string"),  # as text, it would lose its padding
    "inet": ("abbrev({})", pa.string(), "string"),
    "array": ("to_jsonb({})::text", pa.string(), "string"),
}
TEXT = ("{}::text", pa.string(), "string")
# The first release read these just as they are read now. It had Python write the others.
ALWAYS_READ_ALIKE = {
    *("bool", "int2", "int4", "int8", "float4", "float8", "date", "timestamp", "timestamptz"),
    *("bytea", "bpchar", "varchar", "text", "uuid"),
}
HIDDEN_ROWS = "Row-level security applies to this account, so some rows may be hidden from it."


class PostgreSqlConnection(SqlAlchemyConnection):
    def relations(self) -> Iterator[DatabaseRelation]:
        return (DatabaseRelation(*row) for row in self.query(RELATIONS))

    def statistics(self) -> Statistics:
        state = self.optional_query(SERVER_STATE)
        found = {}
        for schema, name, rows, size, is_watched, writes, definition in self.optional_query(
            STATISTICS
        ):
            found[schema, name] = statistics = TableStatistics(int(rows), int(size or 0))
            if is_watched and state:
                snapshot, counts_writes, server = state[0]
                found[schema, name] = replace(
                    statistics,
                    marks=(f"{server} {definition} {snapshot}",),
                    delayed_marks=(f"{server} {definition} {writes}",) if counts_writes else (),
                )
        return found

    def statistics_delay(self) -> float:
        return FLUSH_SECONDS if self.query(BUSY_SESSIONS)[0][0] else 0

    def history(self, cursor: str) -> tuple[list[Use], str]:
        return counted_history(self.optional_query, cursor)

    def definition(self, view: DatabaseRelation) -> str:
        self.query("SET LOCAL search_path = ''")  # so that it names the schema of every table
        return super().definition(view)

    def _about(self, query: str, relation: DatabaseRelation) -> Sequence[Sequence[Any]]:
        names = {"schema": relation.schema, "name": relation.name}
        return self._connection.execute(sql.text(query), names).all()

    def _columns(self, relation: DatabaseRelation) -> list[SelectedColumn]:
        return [self._column(name, kind) for name, kind, *_ in self._about(COLUMNS, relation)]

    def _column(self, name: str, kind: str) -> SelectedColumn:
        cast, arrow, data_type = TYPES.get(kind, TEXT)
        untyped = arrow == pa.string() and data_type != "string"
        quoted = self.quote(name)
        column = SelectedColumn(name, quoted, cast.format(quoted), arrow, data_type, untyped)
        return replace(column, form="text") if kind in ("text", "varchar") else column

    @contextmanager
    def rows(
        self, relation: DatabaseRelation, key: Sequence[str], seen: Observation
    ) -> Iterator[Found]:
        described = self._about(COLUMNS, relation)
        columns = [self._column(name, kind) for name, kind, _, granted in described if granted]
        refused = [name for name, *_, granted in described if not granted]
        if refused and not columns:
            raise Forbidden("This account may not read its rows. Grant it SELECT.")
        notes = [f"Not read, as SELECT is not granted: {', '.join(refused)}."] if refused else []
        is_filled, is_secured, estimate = self._about(STATE, relation)[0]
        if not is_filled:
            with as_table(columns, ()) as table:
                table.notes += ("The materialised view has not been filled. Refresh it.",)
                yield Found(table)
            return
        if self._source.sample_rows and estimate > max(COUNTED_ROWS, self._source.sample_rows):
            rows = rounded(estimate)
            notes.append("The number of rows is the server's estimate.")
        else:
            rows, columns = self._counted(relation, columns)
        key = () if set(key) & set(refused) else key
        with self._read(relation, columns, key, seen, rows) as found:
            if is_secured:
                notes.append(HIDDEN_ROWS)
                if estimate > rows and not found.pushed_down:
                    notes.append(f"It sees {rows:,}. The number of rows is the server's estimate.")
                    found = replace(found, rows=max(rounded(estimate), rows + 1))
            found.table.notes += tuple(notes)
            reformatted = (
                name
                for name, kind, is_domain, _ in described
                if is_domain or kind not in ALWAYS_READ_ALIKE
            )
            yield replace(found, reformatted=tuple(reformatted))

    def batches(self, text: str, schema: pa.Schema, rows: int) -> Iterator[pa.RecordBatch]:
        uses_psycopg = self._connection.dialect.driver == "psycopg"
        if rows < ADBC_ROWS or not (uses_psycopg and find_spec("adbc_driver_postgresql")):
            yield from super().batches(text, schema, rows)
            return
        from adbc_driver_postgresql import StatementOptions, dbapi
        from psycopg.conninfo import make_conninfo

        own: Any = self._connection.connection.driver_connection
        address = make_conninfo(own.info.dsn, password=own.info.password, client_encoding="UTF8")
        with dbapi.connect(address) as connection, connection.cursor() as cursor:
            for statement in self._session:
                cursor.adbc_statement.set_sql_query(statement)
                cursor.adbc_statement.execute_update()
            size = {StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(BATCH_BYTES)}
            cursor.adbc_statement.set_options(**size)
            cursor.execute(f"{COMMENT} {text}")
            for batch in cursor.fetch_record_batch():
                yield pa.record_batch(batch.columns, schema=schema)
