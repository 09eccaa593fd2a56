"""The calls that read and write files."""

import posixpath
import re
from dataclasses import replace

from ground.lineage.collector import WILDCARD
from ground.lineage.python import dataframes
from ground.lineage.python.call import PythonCall
from ground.lineage.python.strings import bounded, join, path_pattern
from ground.lineage.python.values import (
    UNKNOWN,
    ColumnValue,
    FileValue,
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
from ground.lineage.relation import OPAQUE, Relation, union_by_name
from ground.model.names import PART
from ground.model.script_lineage import STAR

FORMATS = (
    "csv|fwf|excel|json|ndjson|parquet|feather|ipc|orc|avro|delta|pickle|hdf|stata|sas|spss"
    "|xml|html|file"
)
READS = re.compile(rf"(?:read|scan)_(?:{FORMATS}|table|pandas)|textFile|from_(?:csv|parquet)")
WRITES = re.compile(rf"(?:to|write|sink)_(?:{FORMATS}|markdown|latex)|saveAsTextFile")
# Functions that take a path and read it, and those that write it, with the path's position.
READERS = {
    *("pyarrow.csv.open_csv", "pyarrow.dataset.dataset"),
    *("pyarrow.parquet.ParquetFile", "pyarrow.parquet.ParquetDataset"),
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
OPENS |= {"fsspec.open", "smart_open.open", "jsonlines.open", "tarfile.open", "zipfile.ZipFile"}
OPENS |= {"gzip.GzipFile", "bz2.BZ2File", "lzma.LZMAFile", "pyarrow.OSFile", "pyarrow.memory_map"}
OPENS_TO_WRITE = {"pandas.ExcelWriter", "pyarrow.parquet.ParquetWriter", "pyarrow.csv.CSVWriter"}
OPENS_TO_WRITE |= {"pyarrow.ipc.new_file", "pyarrow.ipc.new_stream", "pyarrow.output_stream"}
COPIES = {f"shutil.{name}" for name in ("copy", "copy2", "copyfile", "copytree", "move")}
SQL_COMMENT = re.compile(r"('[^']*')|--.*|/\*(?s:.*?)(?:\*/|\Z)")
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


def _paths(paths: Value, call: PythonCall, verb: str) -> list[str]:
    """The paths that an argument may hold. Reports any of which nothing is known."""
    found: list[str] = []
    for path in flatten(paths):
        if isinstance(path, FileValue):
            found += filter(path_pattern, flatten(path.path))
        elif path_pattern(given := path.text if isinstance(path, ColumnValue) else path):
            found.append(given)
        elif path is not None and not _in_memory(path):
            call.report(f"the name of what {call.name} {verb} is known only when the script runs")
    named = [(f"{path_pattern(path)}{part}", path) for path in found for part in _parts(call)]
    call.script.collector.wildcard_names.update(name for name, path in named if WILDCARD in path)
    return [name for name, _ in named]


def _parts(call: PythonCall) -> list[str]:
    """The suffix, such as `#Sheet1`, for each sheet of a workbook that a call names."""
    if call.name not in SHEETS or not call.script.collector.with_parts:
        return [""]
    position, default = SHEETS[call.name]
    sheets = call.argument(position, "sheet_name", "sheetname", "worksheet", default=default)
    return [PART + text(sheet).replace(WILDCARD, STAR) for sheet in flatten(sheets)]


def _in_memory(value: Value) -> bool:
    return isinstance(value, Unknown) and value.name.startswith(("io.", "sys.std"))


def read(paths: Value, call: PythonCall) -> Relation:
    if isinstance(paths, Frame):  # a file that is already open
        return paths.rows
    parts = [call.script.session.tables.read(name) for name in _paths(paths, call, "reads")]
    return union_by_name(parts) if parts else OPAQUE


def write(paths: Value, value: Value, call: PythonCall) -> None:
    rows = relation_of(value)
    if isinstance(value, Frame):
        if call.keywords.get("index") in (False, None) and "index" in call.keywords:
            rows = rows.without(value.index)
        if chosen := names(call.keywords.get("columns")):
            rows = dataframes.select_columns(value, chosen, call)
        rows = _with_options(rows, call)
    for name in _paths(paths, call, "writes"):
        call.script.collector.write(name, rows, call.line)
        untraced = rows.tables and any(not star.sources for star in rows.stars(STAR))
        if untraced and isinstance(value, Frame | Unknown):
            call.report(f"not all the columns written to {name} could be followed")


def library_of(call: PythonCall) -> str:
    """The library whose semantics apply to the dataframe that a call returns."""
    if call.library in ("pyspark", "spark", "sqlContext"):
        return "spark"
    return call.library if call.library in ("polars", "pyarrow", "duckdb") else "pandas"


def _read_frame(source: Value, call: PythonCall) -> Frame:
    if isinstance(source, str) and source.lstrip().startswith(("{", "[", "<")):
        source = None  # the data itself
    frame = Frame(read(source, call), library_of(call))
    if labels := names(call.argument(None, "names", "new_columns")):
        frame.rows = frame.rows.relabel(labels)
    elif chosen := names(call.argument(None, "usecols", "columns")):
        frame.rows = dataframes.select_columns(frame, chosen, call)
    frame.rows = _with_options(frame.rows, call)
    return frame


def _with_options(rows: Relation, call: PythonCall) -> Relation:
    """Apply the reader's or writer's options that change values, such as `na_values`."""
    for option in filter(ALTERING_OPTIONS.__contains__, call.keywords):
        given, step = call.keywords[option], call.step(option)
        step = replace(step, expression=f"{option}={step.expression}")
        if isinstance(given, dict) or (option == "parse_dates" and isinstance(given, list)):
            rows = dataframes.transform(rows, names(list(given)), step)
        elif option != "dtype" and given is not None:
            rows = dataframes.transform_all(rows, step)
    return rows


def _open(path: Value, mode: Value, call: PythonCall) -> FileValue:
    """Record the read or write at `open`, since later uses of the file may not be visible."""
    modes = re.split("[:|]", text(mode))[0]  # tarfile adds the compression, as in "r:xz"
    if set(modes) & set("wax+"):
        write(path, None, call)
    is_read = "r" in modes or not set(modes) & set("wax")
    return FileValue(path, read(path, call) if is_read else Relation())


def _copy(call: PythonCall) -> Value:
    source, target = call.argument(0, "src"), call.argument(1, "dst")
    name, into = posixpath.basename(text(source)), posixpath.basename(text(target))
    if "." in name and "." not in into and is_known(into):  # a file goes into a folder
        target = join(target, name)
    write(target, Frame(read(source, call)), call)
    return target


def call_function(name: str, call: PythonCall) -> Value:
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
    if name in ("csv.writer", "csv.DictWriter") and isinstance(first, FileValue):
        return first
    if name == "csv.DictReader" and isinstance(first, FileValue):
        return Frame(first.rows)
    if name == "print" and isinstance(call.keywords.get("file"), FileValue):
        write(call.keywords["file"], list(call.arguments), call)
    return NotImplemented


def call_method(call: PythonCall) -> Value:
    """A method that reads or writes. NotImplemented for any other."""
    subject = call.receiver
    if isinstance(subject, FileValue | PathText):
        return _file_method(call)
    is_module = isinstance(subject, Unknown) and f"{subject.name}.{call.name}" in WRITERS
    path = call.argument(0, *PATH_KEYWORDS)
    if is_module or path is None or not WRITES.fullmatch(call.name):
        return NotImplemented
    write(path, subject, call)
    return UNKNOWN


def _file_method(call: PythonCall) -> Value:
    subject = call.receiver
    if call.name == "open" and isinstance(subject, PathText):
        return _open(subject, call.argument(0, "mode", default="r"), call)
    if call.name == "open":  # a member of an archive
        if not (call.script.collector.with_parts and isinstance(subject.path, str)):
            return subject
        member = text(call.argument(0, "name"))
        return _open(subject.path + PART + member, call.argument(1, "mode"), call)
    if call.name == "parse" and isinstance(subject, FileValue):  # a sheet of a workbook
        return _read_frame(subject, call)
    if call.name.startswith("read") and call.name != "readlink":
        rows = read(subject, call)
        return _saved_query(getattr(subject, "path", subject), call) or Unknown(rows=rows)
    if call.name.startswith("write") and call.name != "writeheader":
        write(subject, call.argument(0), call)
        return UNKNOWN
    return NotImplemented


def _saved_query(path: Value, call: PythonCall) -> str | None:
    """The SELECT in a .sql file, on one line. Other SQL files get lineage of their own."""
    name = path_pattern(path) or ""
    if not name.endswith(".sql") or name.startswith("/") or call.name not in ("read", "read_text"):
        return None
    texts = call.script.load_scripts([name])
    query = " ".join(SQL_COMMENT.sub(r"\1", texts.get(name, "")).split("\n")).strip()
    return bounded(query) if query.upper().startswith(("SELECT", "WITH")) else None
