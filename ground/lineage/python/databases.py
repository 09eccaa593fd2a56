"""The calls that read and write tables, and those that run SQL."""

import re

from ground.lineage.python import containers
from ground.lineage.python.call import PythonCall
from ground.lineage.python.files import library_of, read, write
from ground.lineage.python.strings import path_pattern, strip_script_dir
from ground.lineage.python.values import UNKNOWN, Frame, Value, flatten, relation_of, text
from ground.lineage.relation import Relation
from ground.lineage.sql.splitting import CALLS, READS_AS_SQL

RUNS_SQL = {"sql", "execute", "executemany", "executescript", "query", "exec_driver_sql", "run"}
RUNS_SQL |= {"read_sql", "read_sql_query", "read_gbq", "read_database", "read_database_uri"}
# Methods with these names often run something else, so their text must begin as SQL does.
MAY_RUN_OTHER_THINGS = {"query", "run"}
# A parameter that gives the file to a function such as DuckDB's `read_csv`.
FILE_PARAMETER = re.compile(r"(\bread_\w+\(\s*)(?:\?|\$(\d+))", re.I)


def call_method(call: PythonCall) -> Value:
    """A dataframe's method that writes a table or names a view. NotImplemented for any other."""
    name = call.argument(0, "name", "table_name", "destination_table")
    if call.name in ("to_sql", "to_gbq", "write_database", "writeTo"):
        write(_qualified(name, call), call.receiver, call)
    elif call.name in ("createOrReplaceTempView", "createTempView", "registerTempTable"):
        call.script.session.tables.views[text(name).lower()] = relation_of(call.receiver)
    else:
        return NotImplemented
    return UNKNOWN


def call_function(_: str, call: PythonCall) -> Value:
    """A function or a method that reads a table or runs SQL. NotImplemented for any other."""
    first = call.argument(0, "sql", "query", "statement", "table_name")
    queries = flatten(first if call.name in RUNS_SQL else call.keywords.get("sql"))
    if statements := [q for q in queries if isinstance(q, str) and _is_sql(q, call)]:
        return [run_sql(statement, call) for statement in statements][-1]
    has_tables = library_of(call) in ("spark", "duckdb")
    names_a_table = call.name == "read_sql" and path_pattern(first)
    if names_a_table or call.name == "read_sql_table" or (call.name == "table" and has_tables):
        return Frame(read_table(_qualified(first, call), call), library_of(call))
    if call.name == "register" and isinstance(first, str):
        call.script.session.tables.views[first.lower()] = relation_of(call.argument(1))
    elif call.name in RUNS_SQL - MAY_RUN_OTHER_THINGS and path_pattern(first) is None:
        call.report(f"the SQL that {call.name} runs is known only when the script runs")
    return NotImplemented


def _is_sql(given: str, call: PythonCall) -> bool:
    """Whether text is a statement. A call that runs nothing but SQL may be given any kind."""
    if READS_AS_SQL.match(given):
        return True
    words = given.split()
    if len(words) < 2 or call.name not in RUNS_SQL - MAY_RUN_OTHER_THINGS:
        return False
    if call.name == "read_sql":  # which also takes a table's name, such as "Order Details"
        return words[0].upper() in CALLS
    return path_pattern(" ".join(words)) is not None


def _qualified(table: Value, call: PythonCall) -> Value:
    schema = call.keywords.get("schema")
    return f"{text(schema)}.{table}" if schema is not None and isinstance(table, str) else table


def read_table(table: Value, call: PythonCall) -> Relation:
    view = call.script.session.tables.views.get(text(table).lower())
    return view or read(table, call)


def run_sql(sql: str, call: PythonCall) -> Value:
    script, library = call.script, library_of(call)
    dialect = {"duckdb": "duckdb", "spark": "databricks"}.get(library, script.dialect)
    # DuckDB finds dataframes by the names of the variables that hold them.
    visible = script.variables.items() if library == "duckdb" else ()
    views = {name.lower(): value.rows for name, value in visible if isinstance(value, Frame)}
    with script.session.tables.viewing(views):
        whole = strip_script_dir(_with_files(sql, call.argument(1, "parameters", "params")))
        rows = script.session.run(whole, dialect, script.lines.get(sql, call.line))
    return Frame(rows, library) if rows else UNKNOWN


def _with_files(sql: str, parameters: Value) -> str:
    """Substitute into the SQL those bound parameters that name files."""

    def fill(mark: re.Match[str]) -> str:
        position = int(mark[2]) - 1 if mark[2] else sql.count("?", 0, mark.start())
        paths = flatten(containers.item(parameters, position))
        quoted = ("'{}'".format(text(path).replace("'", "''")) for path in paths)
        return f"{mark[1]}[{', '.join(quoted)}]"

    return FILE_PARAMETER.sub(fill, sql) if isinstance(parameters, list) else sql
