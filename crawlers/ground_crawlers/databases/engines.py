"""What differs between database engines: their sessions, their metadata and their bills."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import repeat, takewhile
from typing import Any

from ground.model.sources import SourceSettings

LABEL = "ground"  # by which an operator tells our sessions, and we tell our own queries
COMMENT = f"/* {LABEL} */"
ARROW_ROWS = 100_000


@dataclass(frozen=True, slots=True)
class Engine:
    """All that is particular to one engine. Each part is optional."""

    dialect: str
    """As sqlglot names it."""
    package: str = ""
    """What to install for its SQLAlchemy dialect, if SQLAlchemy has none of its own."""
    session: tuple[str, ...] = ()
    """Statements that make a session read-only, time-limited and labelled."""
    arguments: Callable[[SourceSettings], dict[str, Any]] = lambda _source: {}
    """Arguments for the driver that do the same."""
    is_billed: bool = False
    statistics: str | None = None
    """Selects each table's schema, name, rows, bytes, and a mark that changes with it."""
    routines: str | None = None
    """Selects each routine's schema, name and text."""
    history: str | None = None
    """Selects a LoggedQuery for each query that ended after `{since}`."""
    hashes: dict[str, str] = field(default_factory=dict)
    """The SQL for a value's integer hash, by its column's form or type, or else under "".

    Without it, there is no push-down.
    """
    out_of_range: str | None = None
    """Tests whether the date or timestamp `{0}` is one that Python cannot hold."""
    as_text: str = "CAST({} AS VARCHAR)"
    arrow_batches: Callable[[Any], Iterable[Any] | None] | None = None
    """From the driver's cursor to its rows as Arrow, or to None if it cannot give them so."""


def _snowflake_batches(cursor: Any) -> Iterable[Any] | None:
    """The connector gives Arrow only if pandas is installed too."""
    has_arrow = find_spec("pandas")
    return cursor.fetch_arrow_batches(force_microsecond_precision=True) if has_arrow else None


def _databricks_batches(cursor: Any) -> Iterable[Any]:
    return takewhile(len, map(cursor.fetchmany_arrow, repeat(ARROW_ROWS)))


POSTGRESQL_SESSION = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET LOCAL statement_timeout = {seconds}000",
    "SET LOCAL TIME ZONE 'UTC'",
    "SET LOCAL DateStyle = ISO",
    # Otherwise a scan starts wherever another has got to, and rows come in a new order.
    "SET LOCAL synchronize_seqscans = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",
)
POSTGRESQL_ROUTINES = """
    SELECT nspname, proname, pg_get_functiondef(p.oid)
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    JOIN pg_language l ON l.oid = prolang
    WHERE lanname IN ('sql', 'plpgsql') AND prokind IN ('f', 'p')
      AND nspname !~ '^pg_' AND nspname <> 'information_schema'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = p.oid AND deptype = 'e')"""

# The time of the last write is kept to the second, and a write by a foreign key may not move it.
MYSQL_STATISTICS = """
    SELECT table_schema, table_name, table_rows, data_length,
      CASE WHEN engine = 'InnoDB' AND update_time < NOW() - INTERVAL 1 SECOND
        AND (table_schema, table_name) NOT IN (
          SELECT constraint_schema, table_name FROM information_schema.referential_constraints
          WHERE delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))
      THEN CONCAT_WS(' ', update_time, create_time, table_comment, columns_checksum) END
    FROM information_schema.tables JOIN (
      SELECT table_schema, table_name, SUM(CRC32(CONCAT_WS(
        ' ', ordinal_position, column_name, column_type, column_key, column_comment
      ))) AS columns_checksum
      FROM information_schema.columns GROUP BY table_schema, table_name
    ) AS c USING (table_schema, table_name)
    WHERE table_type = 'BASE TABLE'"""
MYSQL_ROUTINES = """
    SELECT routine_schema, routine_name,
      CONCAT('CREATE ', routine_type, ' `', routine_name, '`()\n', routine_definition)
    FROM information_schema.routines WHERE routine_definition <> ''"""

SNOWFLAKE_STATISTICS = """
    SELECT table_schema, table_name, row_count, bytes,
      last_altered::varchar || ' ' || row_count::varchar || ' ' || bytes::varchar
    FROM information_schema.tables WHERE table_type = 'BASE TABLE'"""
SNOWFLAKE_ROUTINES = """
    SELECT procedure_schema, procedure_name,
      'CREATE PROCEDURE ' || procedure_name || argument_signature || ' AS\n' || procedure_definition
    FROM information_schema.procedures WHERE procedure_language = 'SQL'"""

BIGQUERY_ROUTINES = """
    SELECT routine_schema, routine_name, ddl
    FROM {schema}.INFORMATION_SCHEMA.ROUTINES WHERE routine_body = 'SQL'"""

# These give sizes for the budget, and nothing that is sure to change with every write.
REDSHIFT_STATISTICS = """
    SELECT "schema", "table", tbl_rows, size * 1048576::bigint, NULL FROM svv_table_info"""
MSSQL_STATISTICS = """
    SELECT SCHEMA_NAME(t.schema_id), t.name, SUM(row_count), SUM(used_page_count) * 8192, NULL
    FROM sys.dm_db_partition_stats p JOIN sys.tables t ON t.object_id = p.object_id
    WHERE index_id < 2 GROUP BY t.schema_id, t.name"""
ORACLE_STATISTICS = """
    SELECT owner, table_name, num_rows, num_rows * avg_row_len, NULL FROM all_tables"""
CLICKHOUSE_STATISTICS = """
    SELECT database, name, total_rows, total_bytes, NULL FROM system.tables"""

MSSQL_ROUTINES = """
    SELECT SCHEMA_NAME(o.schema_id), o.name, m.definition
    FROM sys.sql_modules m JOIN sys.objects o ON o.object_id = m.object_id
    WHERE o.type IN ('P', 'FN', 'IF', 'TF') AND m.definition IS NOT NULL"""

ORACLE_FORMATS = """
    ALTER SESSION SET NLS_DATE_FORMAT = 'YYYY-MM-DD'
      NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SSXFF'
      NLS_TIMESTAMP_TZ_FORMAT = 'YYYY-MM-DD HH24:MI:SSXFFTZH:TZM'"""

TRINO_HISTORY = f"""
    SELECT "end", "user", NULL, query FROM system.runtime.queries
    WHERE state = 'FINISHED' AND source IS DISTINCT FROM '{LABEL}'
      AND "end" > TIMESTAMP '{{since}} UTC' ORDER BY 1"""
SNOWFLAKE_HISTORY = f"""
    SELECT end_time, user_name, session_id, query_text
    FROM TABLE(information_schema.query_history(
      end_time_range_start => '{{since}} +00:00'::timestamp_ltz, result_limit => 10000))
    WHERE execution_status = 'SUCCESS' AND query_tag IS DISTINCT FROM '{LABEL}'
      AND database_name = current_database() AND end_time > '{{since}} +00:00'::timestamp_ltz"""

TRINO_HASHES = {
    "": "crc32(to_utf8(CAST({} AS VARCHAR)))",
    "binary": "crc32({})",
    "date": "date_diff('day', DATE '1970-01-01', {})",
    "integer": "crc32(to_big_endian_64(CAST({} % 9223372036854775807 AS BIGINT)))",
    "float": "crc32(to_ieee754_64({}))",
    "nested": "crc32(to_utf8(json_format(CAST({} AS JSON))))",
}

MYSQL = Engine(
    "mysql",
    session=(
        "SET max_execution_time = {seconds}000",
        # MySQL 8 would answer from statistics that are up to a day old.
        "SET @ground = 1 /*!80003 , information_schema_stats_expiry = 0 */",
        "START TRANSACTION READ ONLY",
    ),
    statistics=MYSQL_STATISTICS,
    routines=MYSQL_ROUTINES,
    hashes={"": "CRC32({})"},
    out_of_range="YEAR({0}) = 0 OR MONTH({0}) = 0 OR DAYOFMONTH({0}) = 0",
    as_text="CAST({} AS CHAR)",
)

ENGINES = {
    "postgresql": Engine(
        "postgres",
        session=POSTGRESQL_SESSION,
        arguments=lambda _: {"application_name": LABEL},
        routines=POSTGRESQL_ROUTINES,
        hashes={"": "hashtext({}::text)"},
        out_of_range="{0} < '0001-01-01' OR {0} >= '10000-01-01'",
        as_text="{}::text",
    ),
    "mysql": MYSQL,
    "mariadb": replace(
        MYSQL, session=("SET max_statement_time = {seconds}", "START TRANSACTION READ ONLY")
    ),
    "sqlite": Engine("sqlite", session=("BEGIN",)),
    "trino": Engine(
        "trino",
        "ground-catalog[trino]",
        arguments=lambda source: {
            "source": LABEL,
            "timezone": "UTC",
            "session_properties": {
                "query_max_run_time": f"{source.timeout}s",
                "query_max_scan_physical_bytes": f"{source.max_scan_bytes}B",
            },
        },
        history=TRINO_HISTORY,
        hashes=TRINO_HASHES,
        out_of_range="year({0}) NOT BETWEEN 1 AND 9999",
    ),
    "snowflake": Engine(
        "snowflake",
        "snowflake-sqlalchemy",
        arguments=lambda source: {
            "arrow_number_to_decimal": True,  # and not to a float
            "session_parameters": {
                "QUERY_TAG": LABEL,
                "STATEMENT_TIMEOUT_IN_SECONDS": source.timeout,
                "TIMEZONE": "UTC",
            },
        },
        is_billed=True,
        statistics=SNOWFLAKE_STATISTICS,
        routines=SNOWFLAKE_ROUTINES,
        history=SNOWFLAKE_HISTORY,
        hashes={"": "MOD(HASH({}), 2147483647)"},
        arrow_batches=_snowflake_batches,
    ),
    "bigquery": Engine(
        "bigquery",
        "sqlalchemy-bigquery[bqstorage]",
        is_billed=True,
        routines=BIGQUERY_ROUTINES,
        hashes={"": "FARM_FINGERPRINT(TO_JSON_STRING({}))"},
    ),
    "awsathena": Engine("athena", "pyathena[sqlalchemy]", is_billed=True, hashes=TRINO_HASHES),
    "databricks": Engine(
        "databricks",
        "databricks-sqlalchemy",
        session=("SET STATEMENT_TIMEOUT = {seconds}",),
        arguments=lambda _: {"user_agent_entry": LABEL},
        is_billed=True,
        hashes={"": "hash(CAST({} AS STRING))"},
        arrow_batches=_databricks_batches,
    ),
    "clickhousedb": Engine(
        "clickhouse",
        "clickhouse-connect[sqlalchemy]",
        # A read-only account may not change the server's own limits.
        arguments=lambda source: {"client_name": LABEL, "send_receive_timeout": source.timeout},
        statistics=CLICKHOUSE_STATISTICS,
        hashes={"": "CRC32(toString({}))"},
    ),
    "redshift": Engine(
        "redshift",
        "sqlalchemy-redshift",
        session=("SET statement_timeout TO {seconds}000", f"SET query_group TO '{LABEL}'"),
        statistics=REDSHIFT_STATISTICS,
        hashes={"": "FNV_HASH({})", "nested": "FNV_HASH(JSON_SERIALIZE({}))"},
    ),
    "mssql": Engine(
        "tsql",
        session=("SET LOCK_TIMEOUT {seconds}000",),
        statistics=MSSQL_STATISTICS,
        routines=MSSQL_ROUTINES,
        hashes={"": "CAST(CAST(HASHBYTES('MD5', CAST({} AS VARBINARY(MAX))) AS BINARY(4)) AS INT)"},
    ),
    "oracle": Engine(
        "oracle",
        session=(ORACLE_FORMATS, "SET TRANSACTION READ ONLY"),
        statistics=ORACLE_STATISTICS,
        hashes={"": "ORA_HASH({})"},
    ),
}
_BY_SCHEME = {"athena": "awsathena", "clickhouse": "clickhousedb", "unitycatalog": "databricks"}


def engine_named(name: str) -> Engine:
    """By its SQLAlchemy dialect's name, or its URIs' scheme. An unknown one gets only plain SQL."""
    return ENGINES.get(_BY_SCHEME.get(name, name)) or Engine(name)
