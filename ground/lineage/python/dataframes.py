"""Column lineage through the methods of pandas, Polars, Spark and Arrow tables."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ground.lineage.collector import WILDCARD
from ground.lineage.python import group_by, joins
from ground.lineage.python.call import PythonCall
from ground.lineage.python.columns import (
    AGGREGATES,
    add_step,
    bind,
    bound_sources,
    filter_by,
    find_sources,
    select_sql,
)
from ground.lineage.python.values import (
    UNKNOWN,
    ColumnValue,
    Frame,
    FunctionValue,
    UnsizedList,
    Value,
    flatten,
    is_known,
    names,
    opaque,
    relation_of,
    sources_of,
    text,
)
from ground.lineage.relation import OPAQUE, Relation, RelationColumn, combine, merge, union_by_name
from ground.model.script_lineage import STAR, ExpressionStep

KEEP_COLUMNS = """
    alias arrow cache checkpoint clone coalesce collect combine_chunks compute convert_dtypes copy
    df fetch_arrow_table fetch_df fetchall fetchdf head hint infer_objects lazy limit orderBy
    persist pl read rechunk repartition result sample slice sort sort_by sort_index
    sort_values tail take to_arrow to_dataframe to_df to_dict to_dicts to_pandas to_table toPandas
"""
CHANGE_VALUES = """
    abs add applymap astype bfill cast clip cumsum diff div explode ffill fill fill_nan fill_null
    fillna interpolate map mask mul multiply pct_change rank replace round shift sub
"""
DROP_ROWS = "distinct drop_duplicates drop_nulls dropDuplicates dropna nlargest nsmallest unique"
LOCAL_VARIABLE = re.compile(r"@[\w.]+")  # in the text that pandas' `query` and `eval` take


def call_method(call: PythonCall) -> Value:
    """The result of a dataframe's method. For an unknown method, only its tables are tracked."""
    frame: Frame = call.receiver
    if frame.keys is not None or call.name in AGGREGATES | {"agg"}:
        return group_by.call_method(call)
    result = METHODS[call.name](frame, call) if call.name in METHODS else None
    if result is None:
        result = opaque([frame, *call.values])
    elif isinstance(result, Relation):
        result = replace(frame, rows=result)
    if call.keywords.get("inplace") is True:
        frame.rows, frame.index = relation_of(result), getattr(result, "index", ())
    return result


def with_column(rows: Relation, new: RelationColumn, value: Value) -> Relation:
    """`rows` with a column whose values come from `value`, which may be another table's."""
    others = opaque([value]).rows
    both = rows if others.tables <= rows.tables else combine([rows, others], rows.fields)
    return both.assign(new)


def transform_all(rows: Relation, step: ExpressionStep) -> Relation:
    return rows.with_fields(replace(f, sources=add_step(f.sources, step)) for f in rows.fields)


def transform(rows: Relation, only: Iterable[str], step: ExpressionStep) -> Relation:
    for name in only:
        if (sources := rows.find(name)) is not None:
            rows = rows.assign(RelationColumn(name, add_step(sources, step), step.line))
    return rows


def aligned(operands: Sequence[Relation]) -> Relation:
    """Dataframes combined cell by cell, as in `a - b`. The result has the first one's columns."""
    first, both = operands[0], union_by_name(operands)
    return both.with_fields(f for f in both.fields if STAR in first.names or f.name in first.names)


def drop_columns(frame: Frame, dropped: Sequence[str]) -> Relation:
    """Remove columns. Except in Spark, a `date` that was made from `Date` outlives it."""

    def is_respelling(column: RelationColumn) -> bool:
        origins = {origin.column for origin in column.sources}.intersection(dropped)
        return column.name not in dropped and column.name.lower() in map(str.lower, origins)

    rows = frame.rows.without(dropped)
    kept = () if frame.library == "spark" else filter(is_respelling, frame.rows.fields)
    return rows.with_fields([*rows.fields, *kept])


def select_columns(frame: Frame, wanted: Iterable[Value], call: PythonCall) -> Relation:
    """Select the `wanted` columns. One whose name is unknown could be any unlisted column."""
    fields: list[RelationColumn] = []
    for part in flatten(list(wanted)):
        if isinstance(part, ColumnValue) or (isinstance(part, str) and is_known(part)):
            fields += bind(part, frame, call)
        else:
            fields += frame.rows.stars(STAR) or OPAQUE.fields
    return frame.rows.with_fields(fields)


def _assigned(frame: Frame, call: PythonCall, name: str, value: Value) -> RelationColumn:
    if isinstance(value, FunctionValue):
        value = call.script.apply(value, [frame], call.node)
    elif isinstance(value, str) and frame.library == "polars":
        return RelationColumn(name, find_sources(frame, value, call.line, call.script), call.line)
    return RelationColumn(name, bound_sources(value, frame, call), call.line)


def _select(frame: Frame, call: PythonCall) -> Relation:
    named = [_assigned(frame, call, name, value) for name, value in call.keywords.items()]
    return frame.rows.with_fields([*select_columns(frame, call.arguments, call).fields, *named])


def _assign(frame: Frame, call: PythonCall) -> Relation:
    first = call.argument(0)
    rows = frame.rows
    for new in bind(list(call.arguments), frame, call):
        rows = rows.assign(new)
    for name, value in ((first if isinstance(first, dict) else {}) | call.keywords).items():
        # In pandas each new column sees those before it; elsewhere all see the same table.
        seen = replace(frame, rows=rows) if frame.library == "pandas" else frame
        rows = with_column(rows, _assigned(seen, call, text(name), value), value)
    return rows


def _add_column(frame: Frame, call: PythonCall) -> Relation:
    positional = call.name in ("insert", "set_column", "add_column")
    name = call.argument(int(positional), "column", "colName")
    value = call.argument(int(positional) + 1, "value", "col")
    column = RelationColumn(text(name), bound_sources(value, frame, call))
    rows = with_column(frame.rows, column, value)
    if call.name == "insert":
        frame.rows = rows
    return rows


def _rename(frame: Frame, call: PythonCall) -> Relation | None:
    by_position = frame.library != "pandas" or call.keywords.get("axis") in (1, "columns")
    mapping = call.argument(0 if by_position else None, "columns", "mapping")
    if call.name == "withColumnRenamed":
        mapping = {call.argument(0, "existing"): call.argument(1, "new")}
    elif call.name == "toDF" or isinstance(mapping, list):
        return relabel(frame.rows, flatten(list(call.arguments)), call.line)
    if isinstance(mapping, dict):
        known = {old: text(new) for old, new in mapping.items() if isinstance(old, str)}
        return frame.rows.rename(known, call.line)
    if mapping is None:
        return group_by.name_values(frame, call.argument(0))
    renamed = [call.script.apply(mapping, [label], call.node) for label in column_labels(frame)]
    return relabel(frame.rows, renamed, call.line)


def column_labels(frame: Frame) -> list[str]:
    """`frame.columns`, with one unknown name in place of each star."""
    return [WILDCARD if name == STAR else name for name in frame.rows.without(frame.index).names]


def relabel(rows: Relation, new: list[Value], line: int) -> Relation:
    """Rename columns by position. A star hides the positions, unless it keeps its place."""
    names_now = [STAR if text(name) == WILDCARD else text(name) for name in new]
    if [name == STAR for name in names_now] == [name == STAR for name in rows.names]:
        pairs = zip(rows.fields, names_now, strict=True)
        return rows.with_fields(replace(old, name=name, line=line) for old, name in pairs)
    return rows.with_fields(OPAQUE.fields) if STAR in names_now else rows.relabel(names_now)


def _drop(frame: Frame, call: PythonCall) -> Relation:
    if frame.library != "pandas":
        dropped = flatten(list(call.arguments))
        return drop_columns(frame, [text(getattr(part, "name", part)) for part in dropped])
    by_axis = call.argument(1, "axis") in (1, "columns")
    return drop_columns(frame, names(call.argument(0 if by_axis else None, "columns", "labels")))


def _reindex(frame: Frame, call: PythonCall) -> Relation:
    columns = call.keywords.get("columns")
    return frame.rows if columns is None else select_columns(frame, [columns], call)


def _pop(frame: Frame, call: PythonCall) -> ColumnValue:
    name = text(call.argument(0))
    column = ColumnValue(name, find_sources(frame, name, call.line, call.script), frame.rows)
    frame.rows = frame.rows.without([name])
    return column


def _filter(frame: Frame, call: PythonCall) -> Relation | None:
    first = call.argument(0, "items")
    if call.name == "where" and frame.library == "pandas":
        return _change_values(frame, call)
    if call.name == "filter" and frame.library == "pandas":
        return select_columns(frame, first, call) if isinstance(first, list) else None
    if isinstance(first, str):
        condition = LOCAL_VARIABLE.sub("1", first).translate(str.maketrans("[]", "()"))
        return select_sql(STAR, frame, call, f"WHERE {condition}")
    return filter_by(frame, bind([*call.arguments, *call.keywords], frame, call), call)


def _drop_rows(frame: Frame, call: PythonCall) -> Relation:
    keys = bind(names([*call.arguments, call.argument(None, "subset", "columns")]), frame, call)
    return filter_by(frame, keys, call)


def _change_values(frame: Frame, call: PythonCall) -> Relation:
    first = call.argument(0, "value", "dtype", "column")
    only = names(call.keywords.get("subset"))
    if isinstance(first, dict) and (
        call.name != "replace" or all(isinstance(inner, dict) for inner in first.values())
    ):
        only = names(list(first))
    elif call.name == "explode":
        only = names(first)
    step, rows = call.step(), frame.rows
    if frame.library == "pandas":
        rows = _with_operands(rows, first if isinstance(first, dict) else {}, call.values)
    return transform(rows, only, step) if only else transform_all(rows, step)


def _with_operands(rows: Relation, by_column: dict[Value, Value], values: list[Value]) -> Relation:
    """Add the sources of the data that a method takes values from, as in `a.fillna(b)`."""
    for name in names(list(by_column)):
        if sources := sources_of(by_column[name]):
            column = RelationColumn(name, merge([rows.find(name) or {}, sources]))
            rows = with_column(rows, column, by_column[name])
    for value in values:
        if isinstance(value, Frame):
            rows = aligned([rows, value.rows])
        elif isinstance(value, ColumnValue):
            fields = [replace(f, sources=merge([f.sources, value.sources])) for f in rows.fields]
            rows = combine([rows, value.rows], fields)
    return rows


def _update(frame: Frame, call: PythonCall) -> Relation | None:
    if frame.library != "pandas":
        return None
    frame.rows = _change_values(frame, call)
    return frame.rows


def _apply(frame: Frame, call: PythonCall) -> Value:
    function = call.argument(0, "func")
    if call.name != "apply":
        return call.script.apply(function, [frame, *call.arguments[1:]], call.node)
    if call.keywords.get("axis") not in (1, "columns"):
        return transform_all(frame.rows, call.step())
    # Every column that the function looks at counts, whether it is tested or returned.
    before = len(call.script.columns_read)
    result = call.script.apply(function, [replace(frame)], call.node)
    used = merge([*call.script.columns_read[before:], sources_of(result)])
    return ColumnValue("", add_step(used, call.step()), frame.rows)


def _sql_expression(frame: Frame, call: PythonCall) -> Value:
    pieces = names(list(call.arguments))
    if call.name != "eval":
        return select_sql(", ".join(pieces), frame, call)
    name, equals, formula = LOCAL_VARIABLE.sub("1", "".join(pieces)).rpartition(" = ")
    sources = select_sql(formula, frame, call).all_sources()
    if equals:
        return frame.rows.assign(RelationColumn(name.strip(), sources))
    return ColumnValue("", sources)


def _index(frame: Frame, call: PythonCall) -> Frame:
    if call.name == "set_index":
        return replace(frame, index=tuple(names(call.argument(0, "keys"))))
    rows = group_by.name_values(frame, call.argument(None, "name"))
    dropped = frame.index if call.keywords.get("drop") is True else ()
    return replace(frame, rows=rows.without(dropped), index=())


def _melt(frame: Frame, call: PythonCall) -> Relation:
    pandas = frame.library == "pandas"
    kept = names(call.argument(0 if pandas else None, "id_vars", "index", "ids"))
    melted = names(call.argument(1 if pandas else 0, "value_vars", "on", "values"))
    unpivoted = select_columns(frame, melted, call) if melted else frame.rows.without([*kept, STAR])
    label = call.argument(None, "var_name", "variable_name", default="variable")
    value = call.argument(None, "value_name", default="value")
    new = RelationColumn(text(label), {}), RelationColumn(text(value), unpivoted.all_sources())
    return frame.rows.with_fields([*bind(kept, frame, call), *new])


METHODS: dict[str, Callable[[Frame, PythonCall], Value]] = {
    **dict.fromkeys(KEEP_COLUMNS.split(), lambda frame, _: frame.rows),
    **dict.fromkeys(CHANGE_VALUES.split(), _change_values),
    **dict.fromkeys(DROP_ROWS.split(), _drop_rows),
    **dict.fromkeys(["assign", "with_columns", "withColumns"], _assign),
    **dict.fromkeys(["withColumn", "insert", "append_column", "set_column"], _add_column),
    **dict.fromkeys(["rename", "rename_columns", "toDF"], _rename),
    **dict.fromkeys(["withColumnRenamed", "withColumnsRenamed"], _rename),
    **dict.fromkeys(["drop", "drop_columns"], _drop),
    **dict.fromkeys(["filter", "where", "query"], _filter),
    **dict.fromkeys(["apply", "pipe", "transform"], _apply),
    **dict.fromkeys(["selectExpr", "project", "eval"], _sql_expression),
    **dict.fromkeys(["set_index", "reset_index"], _index),
    **dict.fromkeys(["melt", "unpivot"], _melt),
    **dict.fromkeys(["merge", "join", "crossJoin"], joins.join),
    **dict.fromkeys(["append", "union", "unionAll", "unionByName", "vstack"], joins.append),
    **dict.fromkeys(["groupby", "groupBy", "group_by", "resample"], group_by.group),
    **dict.fromkeys(["pivot", "pivot_table"], group_by.pivot),
    **dict.fromkeys(["itertuples", "iter_rows", "to_batches"], lambda frame, _: UnsizedList(frame)),
    "iterrows": lambda frame, _: UnsizedList([UNKNOWN, frame]),
    "to_frame": lambda frame, call: group_by.name_values(frame, call.argument(0, "name")),
    "reindex": _reindex,
    "select": _select,
    "pop": _pop,
    "update": _update,
}
