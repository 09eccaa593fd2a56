"""Spark's `DataFrameReader` and `DataFrameWriter`, which collect options before the path."""

from dataclasses import dataclass, field, replace

from ground.lineage.python.call import PythonCall
from ground.lineage.python.databases import read_table, run_sql
from ground.lineage.python.files import read, write
from ground.lineage.python.values import UNKNOWN, Frame, Value, text
from ground.lineage.sql.splitting import READS_AS_SQL

FORMATS = {"csv", "json", "parquet", "orc", "text", "xml", "load", "save", "start"}
TABLES = {"table", "saveAsTable", "insertInto", "toTable", "save_as_table"}


@dataclass(frozen=True, eq=False)
class Builder:
    """`spark.read` or `frame.write`, with the options set so far."""

    written: Value = None
    options: dict[str, Value] = field(default_factory=dict)


def call_method(call: PythonCall) -> Value:
    builder: Builder = call.receiver
    first = call.argument(0, "path", "name", default=builder.options.get("path"))
    if call.name in ("option", "options"):
        given = {text(first).lower(): call.argument(1)} if call.name == "option" else call.keywords
        return replace(builder, options=builder.options | given)
    if call.name == "jdbc":
        first = call.argument(1, "table")
    elif call.name not in FORMATS | TABLES:
        return builder
    place = builder.options.get("dbtable", UNKNOWN) if first is None else first
    if builder.written is not None:
        folder = builder.options.get("path") if call.name in TABLES else None
        write([place, folder], builder.written, call)
        return UNKNOWN
    query = builder.options.get("query") or place
    if isinstance(query, str) and READS_AS_SQL.match(query):
        return run_sql(f"SELECT * FROM {query}" if query.startswith("(") else query, call)
    paths = list(call.arguments) if call.name == "parquet" and call.arguments else place
    return Frame(read_table(place, call) if call.name == "table" else read(paths, call), "spark")
