"""Series, and the column expressions of Polars and Spark."""

import ast
from collections.abc import Iterable
from dataclasses import replace

from ground.lineage.python.call import PythonCall, ScriptState, step_of
from ground.lineage.python.values import (
    ColumnValue,
    Frame,
    FunctionValue,
    Value,
    data_in,
    either,
    flatten,
    names,
    opaque,
    sources_of,
)
from ground.lineage.relation import (
    AMBIGUOUS,
    ROWS,
    Origin,
    Relation,
    RelationColumn,
    Sources,
    Trail,
    extend,
    merge,
)
from ground.model.script_lineage import STAR, ExpressionStep

# The table of an expression such as `pl.col("a")`, until a dataframe's method takes it.
UNBOUND = ""
AGGREGATES = {
    *("sum", "mean", "avg", "median", "min", "max", "std", "stddev", "var", "variance", "prod"),
    *("count", "size", "len", "nunique", "n_unique", "countDistinct", "count_distinct"),
    *("first", "last", "quantile", "sem", "mode", "collect_list", "collect_set", "any", "all"),
}
COUNTS = {"count", "len", "size"}
COPIES = {"copy", "to_list", "tolist", "to_numpy", "reset_index", "sort_values", "asc", "desc"}
RENAMES = {"alias", "rename", "name"}
# These take any number of columns by name. Other functions take one, and then plain texts.
OF_MANY_COLUMNS = {
    *("concat", "coalesce", "greatest", "least", "struct", "array", "datediff", "corr", "hash"),
    *("concat_str", "sum_horizontal", "max_horizontal", "min_horizontal", "mean_horizontal"),
    *("months_between", "countDistinct", "partitionBy", "orderBy"),
}


def changed(sources: Sources, step: ExpressionStep, aggregates: bool = False) -> Sources:
    """Add a step to each trail, in place of any that are only parts of the same expression."""

    def is_part(earlier: ExpressionStep) -> bool:
        return step.line <= earlier.line <= step.end_line and earlier.expression in step.expression

    return {
        origin: Trail(
            tuple(earlier for earlier in trail.steps if not is_part(earlier)), trail.aggregates
        ).then(Trail((step,), aggregates))
        for origin, trail in sources.items()
    }


def computed(operands: Iterable[Value], node: ast.expr, aggregates: bool = False) -> Value:
    """The result of any operator or function. It is a column if it was given one."""
    data = data_in(operands)
    columns = [part for part in data if isinstance(part, ColumnValue)]
    if not columns:
        return opaque(data)
    sources = changed(sources_of(data), step_of(node), aggregates)
    return ColumnValue(columns[0].name, sources, opaque(data).rows)


def unbound(name: str) -> ColumnValue:
    return ColumnValue(name, {Origin(UNBOUND, name): Trail()})


def look_up(frame: Frame, name: str, line: int, script: ScriptState) -> Sources:
    """The sources of a dataframe's column; none, with a report, if they cannot be told."""
    sources = frame.rows.find(name)
    if sources is None and sum(bool(star.sources) for star in frame.rows.stars(name)) > 1:
        script.ledger.report(line, f'"{name}" {AMBIGUOUS}')
    script.touched.append(sources or {})
    return sources or {}


def bind(value: Value, frame: Frame, call: PythonCall) -> list[RelationColumn]:
    """The columns that names and expressions give when a method of `frame` takes them."""
    fields = []
    for part in flatten(value):
        column = unbound(part) if isinstance(part, str) else part
        if not isinstance(column, ColumnValue):
            continue
        if column.name == STAR:
            trail = column.sources.get(Origin(UNBOUND, STAR), Trail())
            fields += [replace(f, sources=extend(f.sources, trail)) for f in frame.rows.fields]
        else:
            fields.append(
                RelationColumn(column.name, bound_sources(column, frame, call), call.line)
            )
    return fields


def bound_sources(value: Value, frame: Frame, call: PythonCall) -> Sources:
    def behind(origin: Origin) -> Sources:
        if origin.column in (ROWS, STAR):
            return frame.rows.row_count()
        return look_up(frame, origin.column, call.line, call.script)

    return merge(
        extend(behind(origin), trail) if origin.table == UNBOUND else {origin: trail}
        for origin, trail in sources_of(value).items()
    )


def in_sql(select: str, frame: Frame, call: PythonCall, rest: str = "") -> Relation:
    """`SELECT select FROM frame rest`, for the methods that take pieces of SQL."""
    tables = call.script.session.tables
    with tables.viewing({"this_frame": frame.rows}):
        query = f"SELECT {select} FROM this_frame {rest}"
        rows = call.script.session.run(query, "databricks", call.line)
    return rows or frame.rows.with_fields([RelationColumn(STAR, {})])


def expression(call: PythonCall) -> Value:
    """A function of `polars` or `pyspark.sql.functions`, whose texts may name columns."""
    first = call.argument(0)
    match call.name:
        case "col" | "column":
            return either(map(unbound, names(list(call.arguments))))
        case "all" if not call.arguments:
            return unbound(STAR)
        case "expr" if isinstance(first, str):
            anywhere = Frame(Relation.stored(UNBOUND))
            return either(
                ColumnValue(f.name, f.sources) for f in in_sql(first, anywhere, call).fields
            )
        case "lit":
            return first if isinstance(first, ColumnValue) else ColumnValue("literal", {})
        case name if name in COUNTS and first in (None, STAR, 1):
            return computed([ColumnValue(name, {Origin(UNBOUND, ROWS): Trail()})], call.node, True)
    by_name = call.arguments[1:] if call.name == "concat_ws" else call.arguments[:1]
    operands = [*_named(call.arguments if call.name in OF_MANY_COLUMNS else by_name), *call.values]
    return computed([*operands, ColumnValue(call.name, {})], call.node, call.name in AGGREGATES)


def _named(arguments: Iterable[Value]) -> list[ColumnValue]:
    return [unbound(name) for name in names(list(arguments))]


def method(call: PythonCall) -> Value:
    column, first = call.receiver, call.argument(0, "name")
    match call.name:
        case name if name in COPIES and not (name == "reset_index" and not call.keywords):
            return column
        case name if name in RENAMES and isinstance(first, str):
            return replace(column, name=first)
        case "to_frame" | "reset_index":
            return Frame(
                column.rows.with_fields([RelationColumn(first or column.name, column.sources)])
            )
        case "value_counts":
            keys = (RelationColumn(column.name, column.sources),)
            counts = RelationColumn("count", changed(column.sources, step_of(call.node), True))
            return Frame(column.rows.with_fields([*keys, counts]), index=(column.name,))
        case "then" if isinstance(
            first, ColumnValue
        ):  # Polars names the result after the first THEN
            return computed([first, column], call.node)
    operands = [column, *call.values]
    if call.name in ("over", "orderBy", "sort_by"):
        operands += _named(call.arguments)
    if isinstance(first, FunctionValue):
        operands.append(call.script.apply(first, [column], call.node))
    return computed(operands, call.node, call.name in AGGREGATES)
