"""Which dialects to try on a script, and where their rules for names differ."""

import re

from sqlglot import Dialect

from ground.model.errors import Invalid

# Tried in this order after the named or guessed dialect. DuckDB's grammar is the widest.
COMMON = ("duckdb", "postgres", "snowflake", "databricks", "bigquery", "mysql", "tsql", "oracle")
RARER = ("redshift", "clickhouse", "teradata", "trino", "sqlite")

UNIT = r"(?:YEAR|QUARTER|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND|EPOCH)"
# Syntax that identifies a dialect, and that another would misread. The first match decides.
MARKERS = {
    "tsql": (
        r"(?m:^[ \t]*GO[ \t\r]*$)|\bOUTPUT\s+(?:INSERTED|DELETED)\.",
        r"\b(?:FROM|JOIN|INTO|TABLE|UPDATE)\s+(?:\[|#\w|(?:\w+\.)?dbo\.)",
        r"\bSELECT\s+(?:TOP\s+[\d(]|\[\w[\w ]*\]\s*(?:,|AS\b|FROM\b))",
        r"\bDECLARE\s+@|@@(?:FETCH_STATUS|ROWCOUNT|TRANCOUNT)\b|\bNOLOCK\b",
        r"\bDATEPART\s*\(\s*\w+\s*,|\bCONVERT\s*\(\s*N?VARCHAR\b",
    ),
    "bigquery": (
        r"`[\w-]+\.[\w-]+\.[\w*-]+`|\b(?:INT64|FLOAT64|SAFE_CAST)\b",
        rf"\b(?:DATE|DATETIME|TIMESTAMP)_(?:TRUNC|DIFF)\s*\((?!\s*')[^;]{{,100}}?,\s*{UNIT}\s*[()]",
    ),
    "databricks": (r"\bLATERAL\s+VIEW\b|\bINSERT\s+OVERWRITE\b|\b(?:parquet|delta|csv|json)\.`",),
    "mysql": (r"`|(?m:^[ \t]*(?:#\s|DELIMITER\s))",),
    "snowflake": (
        r"\bFLATTEN\s*\(\s*INPUT\b|\b(?:IDENTIFIER|IFF)\s*\(|\bUSE\s+(?:DATABASE|WAREHOUSE|ROLE)\b",
        rf"\bDATEADD\s*\(\s*\w+\s*,|\b(?:DATEDIFF|TIMESTAMPDIFF|DATE_PART)\s*\(\s*{UNIT}\s*,",
        r"[\s=<>(,+*/-]@[\w~%]",  # a stage or a variable; to DuckDB, @x is abs(x)
    ),
    "postgres": (r"\b(?:PLPGSQL|RETURNS\s+SETOF|BIGSERIAL|SERIAL\s+(?:NOT|PRIMARY|UNIQUE))\b",),
    "oracle": (r"\bVARCHAR2\b|\bFROM\s+DUAL\b|\(\+\)|\w%(?:ROW)?TYPE\b",),
}
# Comments and strings are ignored, except a single quoted word as in LANGUAGE 'plpgsql'.
COMMENT_OR_STRING = re.compile(r"--.*|/\*(?s:.*?)(?:\*/|\Z)|('\w*')|'[^'\n]*'")

# Statements need no semicolon between them, and a variable can be a table.
TRANSACT_SQL = {"tsql", "fabric"}
# Here `SELECT ... INTO x` sets a variable; elsewhere it makes a table.
SELECTS_INTO_VARIABLES = {"mysql", "oracle", "snowflake"}
# `USE x` names a database, whose tables are `schema.table`; elsewhere it names a schema.
THREE_LEVELS = {"tsql", "fabric", "snowflake", "redshift", "duckdb"}
# A quoted name differs from the same letters in another case.
QUOTES_KEEP_CASE = {"oracle", "postgres", "snowflake"}
# A CTE can refer to itself without the word RECURSIVE.
ALWAYS_RECURSIVE = {"tsql", "fabric", "oracle", "snowflake", "sqlite"}
# An item of a SELECT cannot use the alias of an earlier one.
NO_LATERAL_ALIASES = {
    *("athena", "bigquery", "fabric", "hive", "mysql", "oracle"),
    *("postgres", "presto", "spark2", "sqlite", "trino", "tsql"),
}
# In `a.b`, `a` cannot be a column.
NO_STRUCTS = {"fabric", "mysql", "oracle", "postgres", "snowflake", "sqlite", "teradata", "tsql"}


def candidate_dialects(sql: str, dialect: str | None) -> tuple[str, ...]:
    """The dialects in which to try each statement, likeliest first.

    Raises Invalid if sqlglot has no such dialect.
    """
    if dialect:
        first = dialect.lower()
        if Dialect.get(first) is None:
            raise Invalid(
                f'There is no SQL dialect "{dialect}". '
                f"Give one of sqlglot's, such as {', '.join(COMMON)}."
            )
    else:
        code = COMMENT_OR_STRING.sub(r"\1", sql)
        marked = (d for d, each in MARKERS.items() if re.search("|".join(each), code, re.I))
        first = next(marked, COMMON[0])
    return tuple(dict.fromkeys((first, *COMMON, *RARER)))
