"""Send a call or an attribute of a library's object to the model for that kind of value."""

import re
from contextlib import suppress
from copy import copy
from dataclasses import replace

from ground.lineage.collector import WILDCARD
from ground.lineage.python import (
    argparse_defaults,
    columns,
    containers,
    databases,
    dataframes,
    delta,
    files,
    joins,
    spark,
    strings,
    subscripts,
)
from ground.lineage.python.call import PythonCall
from ground.lineage.python.spark import Builder
from ground.lineage.python.values import (
    UNKNOWN,
    ColumnValue,
    Frame,
    FunctionValue,
    Object,
    Partial,
    PathText,
    Unknown,
    UnsizedList,
    Value,
    data_in,
    flatten,
    items,
    opaque,
    relation_of,
    text,
)

FRAME_CONSTRUCTORS = {"DataFrame", "LazyFrame", "createDataFrame", "from_pandas", "from_arrow"}
FRAME_CONSTRUCTORS |= {"from_dict", "from_records", "GeoDataFrame", "broadcast"}
# pandas functions that do what the method of their first argument does.
AS_METHODS = {"merge", "melt", "pivot", "pivot_table"}
MAPS = {"map", "imap", "imap_unordered", "map_async"}
# The names of calls that store a dataframe, in libraries of which there is no model.
STORES = re.compile(
    r"(?:write|sink|upload|insert|copy|bulk|load_table)_|save|upsert|overwrite|to_(?:table|iceberg)"
)
# `os.path` under its common aliases, or as an attribute of another module.
OS_PATH = re.compile(r"^(?:.*\.)?(?:os\.path|osp|opath|posixpath|ntpath)\.")
# A dotted name is cut at this length, which is more than any modelled name has.
MAX_NAME = 120


def attribute(call: PythonCall) -> Value:
    subject, name = call.receiver, call.name
    if name in ("write", "writeStream") and isinstance(subject, Frame | ColumnValue | Unknown):
        return Builder(subject)
    match subject:
        case Frame():
            return subscripts.attribute(call)
        case PathText():
            return strings.path_attribute(subject, name)
        case str() if name == "value":  # of a member of an Enum
            return subject
        case ColumnValue() | list():  # an accessor, such as `str` or `dt`
            same = name in ("str", "values", "loc", "iloc")
            return subject if same else columns.compute([subject], call.node)
        case Unknown() if name in ("read", "readStream"):
            return Builder()
        case Unknown():
            dotted = f"{subject.name}.{name}"[:MAX_NAME]
            return strings.CONSTANTS.get(dotted) or replace(subject, name=dotted)
    return UNKNOWN


def call_result(call: PythonCall) -> Value:
    """What a call returns, once anything that it reads or writes has been recorded."""
    subject = call.receiver
    call.script.collector.listed_folders.update(strings.folders_listed(call))
    for model in (delta.call_method, files.call_method, databases.call_method):
        if (value := model(call)) is not NotImplemented:
            return value
    match subject:
        case Frame():
            _report_unknown_write(call)
            return dataframes.call_method(call)
        case ColumnValue():
            return columns.call_method(call)
        case Builder():
            return spark.call_method(call)
        case PathText():
            return strings.path_method(call)
        case str():
            return strings.text_method(call)
        case list() if call.name in strings.SAFE_ON_WILDCARDS:  # `frame.columns.str.lower()`
            return [call_result(replace(call, receiver=text(label))) for label in subject]
        case list() | dict() | UnsizedList():
            return containers.call_method(call)
        case Unknown():
            return _function(f"{subject.name}.{call.name}".removeprefix("."), call)
    return UNKNOWN


def _function(name: str, call: PythonCall) -> Value:
    of_data = (delta.call_function, files.call_function, databases.call_function, _dataframes)
    for model in (_standard, argparse_defaults.call_function, *of_data, _callbacks):
        if (value := model(name, call)) is not NotImplemented:
            return value
    if call.name in strings.PATH_ONLY_METHODS and call.library != "glob" and "." in name:
        return strings.path_method(replace(call, receiver=PathText(WILDCARD)))
    _report_unknown_write(call)
    values = [call.receiver, *call.values]
    if any(isinstance(part, ColumnValue) for part in data_in(values)):
        return columns.compute(values, call.node, call.name in columns.AGGREGATES)
    return opaque(values, name[:MAX_NAME])


def _report_unknown_write(call: PythonCall) -> None:
    has_table = any(isinstance(value, Frame) for value in (call.receiver, *call.values))
    if has_table and call.values and STORES.match(call.name) and call.library != "streamlit":
        call.report(f"{call.name} seems to write a table, and is not followed")


def _standard(name: str, call: PythonCall) -> Value:
    if any(isinstance(argument, ColumnValue) for argument in call.arguments) and name == "str":
        return NotImplemented
    if name in ("locals", "globals"):
        return dict(call.script.variables)
    name = OS_PATH.sub("os.path.", name)
    with suppress(TypeError):  # the script's arguments do not fit
        if name in strings.FUNCTIONS:
            default = [call.keywords["default"]] if "default" in call.keywords else []
            return strings.FUNCTIONS[name](*call.arguments, *default)
        if name in containers.FUNCTIONS:
            return containers.FUNCTIONS[name](*call.arguments, **call.keywords)
    if name.startswith("str.") and call.arguments:
        return call_result(replace(call, receiver=call.arguments[0], arguments=call.arguments[1:]))
    return NotImplemented


def _dataframes(name: str, call: PythonCall) -> Value:
    library, first = files.library_of(call), call.argument(0, "data", "left", "frame")
    if call.name in FRAME_CONSTRUCTORS or name == "pyarrow.table":
        return Frame(relation_of({} if first is None else first), library)
    if call.library == "pandas" and call.name in AS_METHODS:
        frame = first if isinstance(first, Frame) else Frame(relation_of(first))
        return dataframes.call_method(replace(call, receiver=frame, arguments=call.arguments[1:]))
    if name in ("pandas.concat", "polars.concat", "pyarrow.concat_tables"):
        return joins.concat(call, library)
    if name.startswith("polars.Partition"):  # stands for the folder of its files
        return call.argument(0, "base_path")
    if call.name == "train_test_split":
        return [copy(data) for data in call.arguments for _ in ("train", "test")]
    if name == "pandas.NamedAgg":
        return [call.argument(0, "column"), call.argument(1, "aggfunc")]
    if call.library == "polars" or ".functions." in name or ".Window." in name:
        return columns.call_function(call) if library in ("polars", "spark") else NotImplemented
    return NotImplemented


def _callbacks(name: str, call: PythonCall) -> Value:
    """Functions such as `map` and `partial`, which take a function of the script and call it."""
    function, rest = call.argument(0), call.arguments[1:]
    if name == "functools.partial":
        return Partial(function, rest, call.keywords)
    if name == "super" and isinstance(instance := call.script.variables.get("self"), Object):
        inherited = tuple(base for kind in instance.bases for base in kind.bases)
        return Object(instance.attributes, inherited)
    if isinstance(task := call.argument(None, "target", "python_callable"), FunctionValue):
        return _run_task(task, call)
    is_reader = isinstance(function, Unknown) and files.READS.search(function.name)
    if not (isinstance(function, FunctionValue | Partial) or is_reader):
        return NotImplemented
    if call.name in MAPS and rest:
        members = items(rest[0])
        if isinstance(members, UnsizedList):
            return UnsizedList(call.script.apply(function, [members.item], call.node))
        return [call.script.apply(function, [member], call.node) for member in members]
    if name == "functools.reduce" and rest:
        total, *others = flatten(rest[0]) or [UNKNOWN]
        for other in others:
            total = call.script.apply(function, [total, other], call.node)
        return total
    if call.name == "submit":
        return call.script.apply(function, rest, call.node)
    return function if call.name == "delayed" else NotImplemented


def _run_task(task: FunctionValue, call: PythonCall) -> Value:
    """Call what a thread, a process or an Airflow operator is given to run."""
    arguments, keywords = (call.argument(None, key, f"op_{key}") for key in ("args", "kwargs"))
    given = arguments if isinstance(arguments, list) else []
    named = keywords if isinstance(keywords, dict) else {}
    call.script.apply(Partial(task, given, named), (), call.node)
    return UNKNOWN
