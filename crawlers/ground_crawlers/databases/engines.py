"""What differs between database engines: their sessions, their metadata and their bills."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

LABEL = "ground"  # by which an operator tells our sessions, and we tell our own queries
COMMENT = f"/* {LABEL} */"


@dataclass(frozen=True, slots=True)
class Engine:
    """`session` and `arguments` make a session read-only, time-limited and labelled.

    `statistics` selects each table's schema, name, rows, bytes, and a mark that changes with it.
    `routines` selects each routine's schema, name and text. `history` is for `timed_history`.
    `hashes` has the SQL for a value's integer hash, by its column's form or type, or else under "".
    Without it, there is no push-down.
    """

    dialect: str
    session: tuple[str, ...] = ()
    arguments: Callable[[int], dict[str, Any]] = lambda _seconds: {}
    is_billed: bool = False
    statistics: str | None = None
    routines: str | None = None
    history: str | None = None
    hashes: dict[str, str] = field(default_factory=dict)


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

BIGQUERY_STATISTICS = """
    SELECT dataset_id, table_id, row_count, size_bytes,
      FORMAT('%d %d', last_modified_time, row_count)
    FROM {schema}.__TABLES__ WHERE type = 1"""

MSSQL_ROUTINES = """
    SELECT SCHEMA_NAME(o.schema_id), o.name, m.definition
    FROM sys.sql_modules m JOIN sys.objects o ON o.object_id = m.object_id
    WHERE o.type IN ('P', 'FN', 'IF', 'TF') AND m.definition IS NOT NULL"""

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
# A job runs for at most six hours, and the view is partitioned by the time of its creation.
BIGQUERY_HISTORY = """
    SELECT end_time, user_email, COALESCE(session_info.session_id, parent_job_id), query
    FROM `region-{location}`.INFORMATION_SCHEMA.JOBS
    WHERE job_type = 'QUERY' AND error_result IS NULL AND statement_type != 'SCRIPT'
      AND creation_time > TIMESTAMP_SUB(TIMESTAMP '{since}', INTERVAL 1 DAY)
      AND end_time > TIMESTAMP '{since}' ORDER BY 1 LIMIT 100000"""

TRINO_HASHES = {
    "": "crc32(to_utf8(CAST({} AS VARCHAR)))",
    "binary": "crc32({})",
    "float": "crc32(to_ieee754_64({}))",
    "nested": "crc32(to_utf8(json_format(CAST({} AS JSON))))",
}

ENGINES = {
    "postgresql": Engine(
        "postgres",
        POSTGRESQL_SESSION,
        lambda _: {"application_name": LABEL},
        routines=POSTGRESQL_ROUTINES,
        hashes={"": "hashtext({}::text)"},
    ),
    "mysql": Engine(
        "mysql",
        (
            "SET max_execution_time = {seconds}000",
            # MySQL 8 would answer from statistics that are up to a day old.
            "SET @ground = 1 /*!80003 , information_schema_stats_expiry = 0 */",
            "START TRANSACTION READ ONLY",
        ),
        statistics=MYSQL_STATISTICS,
        routines=MYSQL_ROUTINES,
        hashes={"": "CRC32({})"},
    ),
    "mariadb": Engine(
        "mysql",
        ("SET max_statement_time = {seconds}", "START TRANSACTION READ ONLY"),
        statistics=MYSQL_STATISTICS,
        routines=MYSQL_ROUTINES,
        hashes={"": "CRC32({})"},
    ),
    "sqlite": Engine("sqlite", ("BEGIN",)),
    "trino": Engine(
        "trino",
        arguments=lambda seconds: {
            "source": LABEL,
            "timezone": "UTC",
            "session_properties": {"query_max_run_time": f"{seconds}s"},
        },
        history=TRINO_HISTORY,
        hashes=TRINO_HASHES,
    ),
    "snowflake": Engine(
        "snowflake",
        arguments=lambda seconds: {
            "session_parameters": {
                "QUERY_TAG": LABEL,
                "STATEMENT_TIMEOUT_IN_SECONDS": seconds,
                "TIMEZONE": "UTC",
            }
        },
        is_billed=True,
        statistics=SNOWFLAKE_STATISTICS,
        routines=SNOWFLAKE_ROUTINES,
        history=SNOWFLAKE_HISTORY,
        hashes={"": "MOD(HASH({}), 2147483647)"},
    ),
    "bigquery": Engine(
        "bigquery",
        is_billed=True,
        statistics=BIGQUERY_STATISTICS,
        history=BIGQUERY_HISTORY,
        hashes={"": "FARM_FINGERPRINT(TO_JSON_STRING({}))"},
    ),
    "awsathena": Engine("athena", is_billed=True, hashes=TRINO_HASHES),
    "databricks": Engine(
        "databricks",
        ("SET STATEMENT_TIMEOUT = {seconds}",),
        is_billed=True,
        hashes={"": "hash({})"},
    ),
    "clickhousedb": Engine("clickhouse"),
    "redshift": Engine(
        "redshift",
        (
            "SET statement_timeout TO {seconds}000",
            f"SET query_group TO '{LABEL}'",
        ),
    ),
    "mssql": Engine("tsql", routines=MSSQL_ROUTINES),
    "oracle": Engine("oracle", ("SET TRANSACTION READ ONLY",)),
}


def engine_named(name: str) -> Engine:
    """By the name of its SQLAlchemy dialect. An unknown one gets only plain SQL."""
    return ENGINES.get(name) or Engine(name)
