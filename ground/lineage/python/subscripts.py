"""Square brackets and attributes on a dataframe: reading columns, choosing rows, assigning."""

import ast
from dataclasses import dataclass, replace

from ground.lineage.collector import WILDCARD
from ground.lineage.python import containers, dataframes
from ground.lineage.python.call import PythonCall, step_of
from ground.lineage.python.columns import add_step, find_sources
from ground.lineage.python.values import (
    ColumnValue,
    Frame,
    UnsizedList,
    Value,
    data_in,
    flatten,
    is_known,
    names,
    opaque,
    relation_of,
    sources_of,
    text,
)
from ground.lineage.relation import RelationColumn, merge
from ground.model.script_lineage import STAR, ExpressionStep

NOT_COLUMNS = {"T", "dtypes", "empty", "index", "plot", "rdd", "schema", "shape", "style", "values"}


@dataclass(frozen=True, eq=False)
class Locator:
    """`frame.loc` or `frame.iloc`, whose subscript is rows and then columns."""

    frame: Frame
    by_position: bool


def attribute(call: PythonCall) -> Value:
    frame, name = call.receiver, call.name
    if name in ("loc", "at", "iloc", "iat", "ix"):
        return Locator(frame, name in ("iloc", "iat"))
    if name in ("columns", "column_names", "fieldnames"):
        return dataframes.column_labels(frame)
    if name == "na":
        return frame
    if name in NOT_COLUMNS and not frame.rows.column(name):
        return opaque([frame])
    return _columns(frame, name, call)


def get(call: PythonCall) -> Value:
    """`receiver[key]`, where the key is the one argument."""
    subject, key = call.receiver, call.argument(0)
    if isinstance(subject, Frame):
        is_rows = isinstance(key, slice) or data_in([key])
        return _rows(subject, key, call) if is_rows else _columns(subject, key, call)
    rows, columns = _split(key, call)
    frame = _rows(subject.frame, rows, call)
    if columns == slice(None):
        return frame
    if subject.by_position or isinstance(columns, slice):
        known = STAR not in frame.rows.names and isinstance(columns, int | slice)
        columns = containers.item(dataframes.column_labels(frame), columns) if known else None
    return opaque([frame]) if columns is None else _columns(frame, columns, call)


def _split(key: Value, call: PythonCall) -> tuple[Value, Value]:
    has_comma = isinstance(getattr(call.node, "slice", None), ast.Tuple)
    return (key[0], key[-1]) if has_comma and key else (key, slice(None))


def _rows(frame: Frame, mask: Value, call: PythonCall) -> Frame:
    keys = sources_of(mask)
    step = step_of(getattr(call.node, "slice", call.node))
    return replace(frame, rows=frame.rows.filtered(add_step(keys, step)))


def _columns(frame: Frame, key: Value, call: PythonCall) -> Value:
    if isinstance(key, list | UnsizedList) or frame.keys is not None:
        rows = dataframes.select_columns(frame, [*(() if frame.keys else frame.index), key], call)
        return replace(frame, rows=rows)
    if isinstance(key, str) and is_known(key):
        return ColumnValue(key, find_sources(frame, key, call.line, call.script), frame.rows)
    return ColumnValue(WILDCARD, {}, frame.rows)


def put(call: PythonCall, value: Value, step: ExpressionStep, certain: bool) -> None:
    """`receiver[key] = value`. If it is not `certain` to run, the old sources are kept too."""
    frame, key, mask = call.receiver, call.argument(0), None
    if isinstance(frame, Locator):
        mask, key = _split(key, call)
        key, frame = None if frame.by_position else key, frame.frame
    targets = flatten(key)
    if not names(key) or len(names(key)) < len(targets):
        # Any column could be the one that changes, so none is known to be a plain copy.
        frame.rows = dataframes.transform_all(frame.rows, step)
        return
    given = relation_of(value).fields if isinstance(value, Frame) else ()
    for position, name in enumerate(targets):
        paired = len(given) == len(targets) > 1
        sources = given[position].sources if paired else sources_of(value)
        if mask not in (None, slice(None)):
            unmasked = frame.rows.find(name) or {}
            sources = add_step(merge([unmasked, sources, sources_of(mask)]), step)
        elif not certain and (old := frame.rows.column(name)):
            sources = merge([old.sources, sources])
        column = RelationColumn(text(name), sources, step.line)
        frame.rows = dataframes.with_column(frame.rows, column, value)
