"""The calls that read and write: files, tables and SQL."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from ground.lineage.ledger import HOLE
from ground.lineage.python import containers, frames
from ground.lineage.python.call import Call
from ground.lineage.python.texts import join, spelled, without_here
from ground.lineage.python.values import (
    UNKNOWN,
    Column,
    File,
    Frame,
    PathText,
    Unknown,
    Value,
    flatten,
    is_known,
    names,
    relation_of,
    text,
)
from ground.lineage.relation import Field, Relation, stack_by_name
from ground.lineage.sql.splitting import READS_AS_SQL
from ground.model.flow import STAR
from ground.model.names import PART

FORMATS = (
    "csv|fwf|excel|json|ndjson|parquet|feather|ipc|orc|avro|delta|pickle|hdf|stata|sas|spss"
    "|xml|html|file"
)
READS = re.compile(rf"(?:read|scan)_(?:{FORMATS}|table|pandas)|textFile|from_(?:csv|parquet)")
WRITES = re.compile(rf"(?:to|write|sink)_(?:{FORMATS}|markdown|latex)|saveAsTextFile")
# Functions that take a path and read it, and those that write it, with the path's position.
READERS = {
    *("pyarrow.csv.open_csv", "pyarrow.dataset.dataset"),
    *("pyarrow.parquet.ParquetFile", "pyarrow.parquet.ParquetDataset", "deltalake.DeltaTable"),
    *("numpy.load", "numpy.loadtxt", "numpy.genfromtxt", "joblib.load", "openpyxl.load_workbook"),
    *("pyarrow.ipc.open_file", "pyarrow.ipc.open_stream", "pyarrow.orc.ORCFile"),
    *("pyarrow.input_stream", "feather.read_dataframe", "numpy.fromfile"),
}
WRITERS = {
    **dict.fromkeys(["numpy.save", "numpy.savetxt", "deltalake.write_deltalake"], 0),
    **dict.fromkeys(["numpy.savez", "numpy.savez_compressed"], 0),
    **dict.fromkeys(["json.dump", "pickle.dump", "joblib.dump", "pandas.to_pickle"], 1),
    **dict.fromkeys(["pyarrow.parquet.write_table", "pyarrow.parquet.write_to_dataset"], 1),
    **dict.fromkeys(["pyarrow.csv.write_csv", "pyarrow.feather.write_feather"], 1),
    **dict.fromkeys(["pyarrow.dataset.write_dataset", "pyarrow.orc.write_table"], 1),
    "feather.write_dataframe": 1,
}
OPENS = {"open", *(f"{module}.open" for module in ("io", "codecs", "gzip", "bz2", "lzma"))}
OPENS |= {"fsspec.open", "smart_open.open", "gzip.GzipFile", "zipfile.ZipFile"}
OPENS |= {"bz2.BZ2File", "lzma.LZMAFile"}
OPENS |= {"pyarrow.OSFile", "pyarrow.memory_map", "jsonlines.open", "tarfile.open"}
OPENS_TO_WRITE = {"pandas.ExcelWriter", "pyarrow.parquet.ParquetWriter", "pyarrow.csv.CSVWriter"}
OPENS_TO_WRITE |= {"pyarrow.ipc.new_file", "pyarrow.ipc.new_stream", "pyarrow.output_stream"}
COPIES = {f"shutil.{name}" for name in ("copy", "copy2", "copyfile", "copytree", "move")}
# A parameter that gives the file to a function such as DuckDB's `read_csv`.
FILE_PARAMETER = re.compile(r"(\bread_\w+\(\s*)(?:\?|\$(\d+))", re.I)
PATH_KEYWORDS = (
    *("filepath_or_buffer", "path_or_buf", "path", "io", "excel_writer", "source", "file", "fname"),
    *("filename", "where", "root_path", "base_dir", "input_file", "output_file", "workbook", "fp"),
)
# For each call that takes a sheet: the position of that argument, and its default.
SHEETS = {"read_excel": (1, 0), "parse": (0, 0), "to_excel": (1, "Sheet1"), "write_excel": (1, 0)}
ALTERING_OPTIONS = {
    *("converters", "dtype", "parse_dates", "dayfirst", "decimal", "thousands", "na_values"),
    *("null_values", "schema_overrides", "float_format", "date_format", "na_rep"),
}
RUNS_SQL = {"sql", "execute", "executemany", "executescript", "query", "exec_driver_sql", "run"}
RUNS_SQL |= {"read_sql", "read_sql_query", "read_gbq", "read_database", "read_database_uri"}
SPARK_FORMATS = {"csv", "json", "parquet", "orc", "text", "xml", "load", "save", "start"}
SPARK_TABLES = {"table", "saveAsTable", "insertInto", "toTable"}


@dataclass(frozen=True, eq=False)
class Builder:
    """Spark's `spark.read` or `frame.write`, as its options add up."""

    written: Value = None
    options: dict[str, Value] = field(default_factory=dict)


def _known(paths: Value, call: Call, verb: str) -> list[str]:
    """The paths that an argument can be. Reports any that the code does not determine at all."""
    found: list[str] = []
    for path in flatten(paths):
        if isinstance(path, File):
            found += filter(None, map(spelled, flatten(path.path)))
        elif name := spelled(path.text if isinstance(path, Column) else path):
            found.append(name)
        elif path is not None and not _in_memory(path):
            call.report(f"the script does not give the name of what {call.name} {verb}")
    return [name + part for name in found for part in _parts(call)]


def _parts(call: Call) -> list[str]:
    """What follows a workbook's name for each sheet that a call takes: a name or a position."""
    if call.name not in SHEETS or not call.script.ledger.names_parts:
        return [""]
    position, default = SHEETS[call.name]
    sheets = flatten(
        call.argument(position, "sheet_name", "sheetname", "worksheet", default=default)
    )
    return [PART + text(sheet).replace(HOLE, STAR) for sheet in sheets]


def _in_memory(value: Value) -> bool:
    return isinstance(value, Unknown) and value.name.startswith(("io.", "sys.std"))


def read(paths: Value, call: Call) -> Relation:
    if isinstance(paths, Frame):  # a file that is already open
        return paths.rows
    parts = [call.script.session.tables.read(name) for name in _known(paths, call, "reads")]
    return stack_by_name(parts) if parts else Relation((Field(STAR, {}),))


def write(paths: Value, value: Value, call: Call) -> None:
    rows = relation_of(value)
    if isinstance(value, Frame):
        if call.keywords.get("index") in (False, None) and "index" in call.keywords:
            rows = rows.without(value.index)
        if chosen := names(call.keywords.get("columns")):
            rows = frames.choose(value, chosen, call)
        rows = _with_options(rows, call)
    for name in _known(paths, call, "writes"):
        call.script.ledger.write(name, rows, call.line)
        if (
            isinstance(value, Frame | Unknown)
            and rows.tables
            and any(not star.sources for star in rows.stars(STAR))
        ):
            call.report(f"not all the columns written to {name} could be followed")


def library_of(call: Call) -> str:
    """Whose rules the dataframe that a call makes will follow."""
    if call.library in ("pyspark", "spark", "sqlContext"):
        return "spark"
    return call.library if call.library in ("polars", "pyarrow", "duckdb") else "pandas"


def _read_frame(source: Value, call: Call) -> Frame:
    if isinstance(source, str) and source.lstrip().startswith(("{", "[", "<")):
        source = None  # the data itself
    frame = Frame(read(source, call), library_of(call))
    if labels := names(call.argument(None, "names", "new_columns")):
        frame.rows = frame.rows.relabel(labels)
    elif chosen := names(call.argument(None, "usecols", "columns")):
        frame.rows = frames.choose(frame, chosen, call)
    frame.rows = _with_options(frame.rows, call)
    return frame


def _with_options(rows: Relation, call: Call) -> Relation:
    """Apply the options of a reader or a writer by which values do not pass unchanged."""
    for option in filter(ALTERING_OPTIONS.__contains__, call.keywords):
        given, step = call.keywords[option], call.step(option)
        step = replace(step, expression=f"{option}={step.expression}")
        if isinstance(given, dict) or (option == "parse_dates" and isinstance(given, list)):
            rows = frames.change(rows, names(list(given)), step)
        elif option != "dtype" and given is not None:
            rows = frames.change_all(rows, step)
    return rows


def _open(path: Value, mode: Value, call: Call) -> File:
    """Opening counts, as whatever is done with the file may be out of sight."""
    modes = text(mode)
    if set(modes) & set("wax+"):
        write(path, None, call)
    is_read = "r" in modes or not set(modes) & set("wax")
    return File(path, read(path, call) if is_read else Relation())


def _copy(call: Call) -> Value:
    source, target = call.argument(0, "src"), call.argument(1, "dst")
    name, into = posixpath.basename(text(source)), posixpath.basename(text(target))
    if "." in name and "." not in into and is_known(into):  # a file goes into a folder
        target = join(target, name)
    write(target, Frame(read(source, call)), call)
    return target


def function(name: str, call: Call) -> Value:
    """A library's function, or a method of an unknown object. NotImplemented if it is no I/O."""
    first = call.argument(0, *PATH_KEYWORDS)
    if name in OPENS:
        return _open(first, call.argument(1, "mode", default="r"), call)
    if name == "pandas.ExcelFile":
        return _open(first, "r", call)
    if name in OPENS_TO_WRITE:
        return _open(first, "w", call)
    if name in COPIES:
        return _copy(call)
    if name in WRITERS:
        at = WRITERS[name]
        write(call.argument(at, *PATH_KEYWORDS), call.argument(1 - at, "table", "data"), call)
        return None
    if name in READERS or READS.fullmatch(call.name):
        return _read_frame(call.argument(0, *PATH_KEYWORDS, default=UNKNOWN), call)
    if name in ("csv.writer", "csv.DictWriter") and isinstance(first, File):
        return first
    if name == "csv.DictReader" and isinstance(first, File):
        return Frame(first.rows)
    if name == "print" and isinstance(call.keywords.get("file"), File):
        write(call.keywords["file"], list(call.arguments), call)
    return _database(call)


def _database(call: Call) -> Value:
    first = call.argument(0, "sql", "query", "statement", "table_name")
    queries = flatten(first if call.name in RUNS_SQL else call.keywords.get("sql"))
    if statements := [q for q in queries if isinstance(q, str) and READS_AS_SQL.match(q)]:
        return [_run(statement, call) for statement in statements][-1]
    has_tables = library_of(call) in ("spark", "duckdb")
    names_a_table = call.name == "read_sql" and spelled(first)
    if names_a_table or call.name == "read_sql_table" or (call.name == "table" and has_tables):
        return Frame(_read_table(_qualified(first, call), call), library_of(call))
    if call.name == "register" and isinstance(first, str):
        call.script.session.tables.views[first.lower()] = relation_of(call.argument(1))
    elif call.name in RUNS_SQL - {"query", "run"} and spelled(first) is None:
        call.report(f"the script does not give the SQL that {call.name} runs")
    return NotImplemented


def _qualified(table: Value, call: Call) -> Value:
    schema = call.keywords.get("schema")
    return f"{text(schema)}.{table}" if schema is not None and isinstance(table, str) else table


def _read_table(table: Value, call: Call) -> Relation:
    view = call.script.session.tables.views.get(text(table).lower())
    return view or read(table, call)


def _run(sql: str, call: Call) -> Value:
    script, library = call.script, library_of(call)
    dialect = {"duckdb": "duckdb", "spark": "databricks"}.get(library, script.dialect)
    # DuckDB finds dataframes by the names of the variables that hold them.
    visible = script.variables.items() if library == "duckdb" else ()
    views = {name.lower(): value.rows for name, value in visible if isinstance(value, Frame)}
    with script.session.tables.viewing(views):
        whole = without_here(_with_files(sql, call.argument(1, "parameters", "params")))
        rows = script.session.run(whole, dialect, script.lines.get(sql, call.line))
    return Frame(rows, library) if rows else UNKNOWN


def _with_files(sql: str, parameters: Value) -> str:
    """SQL with the files that its parameters name written into it."""

    def fill(mark: re.Match[str]) -> str:
        position = int(mark[2]) - 1 if mark[2] else sql.count("?", 0, mark.start())
        paths = flatten(containers.item(parameters, position))
        quoted = ("'{}'".format(text(path).replace("'", "''")) for path in paths)
        return f"{mark[1]}[{', '.join(quoted)}]"

    return FILE_PARAMETER.sub(fill, sql) if isinstance(parameters, list) else sql


def method(call: Call) -> Value:
    """A method that reads or writes. NotImplemented for any other."""
    subject = call.receiver
    if isinstance(subject, File | PathText):
        return _file_method(call)
    is_module = isinstance(subject, Unknown) and f"{subject.name}.{call.name}" in WRITERS
    return NotImplemented if is_module else _writing_method(call)


def _writing_method(call: Call) -> Value:
    first = call.argument(0, *PATH_KEYWORDS, "name", "table_name", "destination_table")
    if WRITES.fullmatch(call.name) and first is not None:
        write(first, call.receiver, call)
    elif call.name in ("to_sql", "to_gbq", "write_database", "writeTo"):
        write(_qualified(first, call), call.receiver, call)
    elif call.name in ("createOrReplaceTempView", "createTempView", "registerTempTable"):
        call.script.session.tables.views[text(first).lower()] = relation_of(call.receiver)
    else:
        return NotImplemented
    return UNKNOWN


def _file_method(call: Call) -> Value:
    subject = call.receiver
    if call.name == "open" and isinstance(subject, PathText):
        return _open(subject, call.argument(0, "mode", default="r"), call)
    if call.name == "open":  # a member of an archive
        member = text(call.argument(0, "name"))
        named = call.script.ledger.names_parts and isinstance(subject.path, str)
        return (
            _open(subject.path + PART + member, call.argument(1, "mode"), call)
            if named
            else subject
        )
    if call.name == "parse" and isinstance(subject, File):  # a sheet of a workbook
        return _read_frame(subject, call)
    if call.name.startswith("read") and call.name != "readlink":
        return Unknown(rows=read(subject, call))
    if call.name.startswith("write") and call.name != "writeheader":
        write(subject, call.argument(0), call)
        return UNKNOWN
    return NotImplemented


def builder_method(call: Call) -> Value:
    builder: Builder = call.receiver
    first = call.argument(0, "path", "name", default=builder.options.get("path"))
    if call.name in ("option", "options"):
        given = {text(first).lower(): call.argument(1)} if call.name == "option" else call.keywords
        return replace(builder, options=builder.options | given)
    if call.name == "jdbc":
        first = call.argument(1, "table")
    elif call.name not in SPARK_FORMATS | SPARK_TABLES:
        return builder
    place = builder.options.get("dbtable", UNKNOWN) if first is None else first
    if builder.written is not None:
        folder = builder.options.get("path") if call.name in SPARK_TABLES else None
        write([place, folder], builder.written, call)
        return UNKNOWN
    query = builder.options.get("query") or place
    if isinstance(query, str) and READS_AS_SQL.match(query):
        return _run(f"SELECT * FROM {query}" if query.startswith("(") else query, call)
    paths = list(call.arguments) if call.name == "parquet" and call.arguments else place
    return Frame(_read_table(place, call) if call.name == "table" else read(paths, call), "spark")
