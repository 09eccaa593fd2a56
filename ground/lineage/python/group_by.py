"""Group-by, aggregates and pivots."""

from dataclasses import replace

from ground.lineage.python.call import PythonCall
from ground.lineage.python.columns import (
    AGGREGATES,
    COUNTS,
    add_step,
    bind,
    filter_by,
    find_sources,
)
from ground.lineage.python.values import ColumnValue, Frame, Value, names, opaque, text
from ground.lineage.relation import Relation, RelationColumn, Sources, merge
from ground.model.script_lineage import STAR

# These give a value for each row, not for each group.
PER_ROW = {"transform", "cumsum", "cumcount", "cummax", "shift", "diff", "rank", "ffill", "bfill"}
PER_ROW |= {"pct_change", "fillna", "ngroup"}


def group(frame: Frame, call: PythonCall) -> Frame:
    given = [call.argument(0, "by", "on")] if frame.library == "pandas" else call.arguments
    keys = tuple(bind(list(given), frame, call)) if call.name != "resample" else ()
    in_index = frame.library == "pandas" and call.keywords.get("as_index") is not False
    rows = filter_by(frame, keys, call)
    return Frame(rows, frame.library, keys, tuple(key.name for key in keys) if in_index else ())


def call_method(call: PythonCall) -> Value:
    """A method of a grouped dataframe, or an aggregate of a whole one."""
    frame: Frame = call.receiver
    keys = frame.keys or ()
    values = frame.rows.without(key.name for key in keys)
    if call.name in PER_ROW:
        sources = merge([values.without([STAR]).all_sources(), *(key.sources for key in keys)])
        return ColumnValue("", add_step(sources, call.step(), True), frame.rows)
    if call.name in ("head", "tail", "filter", "get_group"):
        return Frame(frame.rows, frame.library)
    if call.name in ("agg", "aggregate"):
        fields = _aggregated(frame, values, call)
    elif call.name in COUNTS and (call.name != "count" or frame.library != "pandas"):
        fields = [RelationColumn(call.name, add_step(frame.rows.row_count(), call.step(), True))]
    elif call.name in AGGREGATES:
        chosen = bind(names(list(call.arguments)), frame, call) if frame.library == "spark" else []
        fields = [
            _aggregate(f"{call.name}({f.name})" if chosen else f.name, f.sources, call)
            for f in chosen or values.fields
        ]
    else:
        return opaque([frame, *call.values])
    return replace(frame, rows=frame.rows.with_fields([*keys, *fields]), keys=None)


def _aggregate(name: str, sources: Sources, call: PythonCall) -> RelationColumn:
    return RelationColumn(name, add_step(sources, call.step(name), True), call.line)


def _aggregated(frame: Frame, values: Relation, call: PythonCall) -> list[RelationColumn]:
    """The columns of `agg`, for each form of arguments that the libraries accept."""

    def of(column: Value) -> Sources:
        return find_sources(frame, text(column), call.line, call.script)

    first = call.argument(0)
    fields = []
    if isinstance(first, dict):
        for column, how in first.items():
            spark = frame.library == "spark"
            name = f"{text(how)}({text(column)})" if spark else text(column)
            fields.append(_aggregate(name, of(column), call))
    elif frame.library == "pyarrow" and isinstance(first, list):
        pairs = [names(pair) for pair in first]
        fields = [_aggregate("_".join(pair), of(pair[0]), call) for pair in pairs if pair]
    elif frame.library != "pandas":
        fields = bind(list(call.arguments), frame, call)
    elif isinstance(first, list) and len(values.fields) == 1 and STAR not in values.names:
        fields = [_aggregate(how, values.all_sources(), call) for how in names(first)]
    elif first is not None:
        fields = [_aggregate(f.name, f.sources, call) for f in values.fields]
    for name, how in call.keywords.items():
        if frame.library != "pandas":
            fields += [replace(f, name=name) for f in bind(how, frame, call)]
        elif isinstance(how, list) and how:
            fields.append(_aggregate(name, of(how[0]), call))
        else:
            fields.append(_aggregate(name, values.without([STAR]).all_sources(), call))
    return fields


def name_values(frame: Frame, name: Value) -> Relation:
    """Name the value column of a series whose index holds its keys."""
    values = frame.rows.without(frame.index).names
    if isinstance(name, str) and len(values) == 1 and values != (STAR,):
        return frame.rows.rename({values[0]: name}, 0)
    return frame.rows


def pivot(frame: Frame, call: PythonCall) -> Frame:
    """The new columns are named by the data, so they become a star if any column is pivoted."""
    keys, pivoted, values = (
        bind(names(call.argument(None, *keywords)), frame, call)
        for keywords in (["index"], ["columns", "on"], ["values"])
    )
    if pivoted or not values:
        values = [RelationColumn(STAR, merge(column.sources for column in (*values, *pivoted)))]
    cells = [_aggregate(column.name, column.sources, call) for column in values]
    rows = filter_by(frame, keys, call)
    index = tuple(key.name for key in keys) if frame.library == "pandas" else ()
    return Frame(rows.with_fields([*keys, *cells]), frame.library, index=index)
