"""Series, and the column expressions of Polars and Spark."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse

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
    OPAQUE,
    ROW_COUNT,
    Derivation,
    Origin,
    Relation,
    RelationColumn,
    Sources,
    extend,
    merge,
    substitute,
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
# In these functions every string argument names a column. In others, only the first does.
MULTI_COLUMN_FUNCTIONS = {
    *("concat", "coalesce", "greatest", "least", "struct", "array", "datediff", "corr", "hash"),
    *("concat_str", "sum_horizontal", "max_horizontal", "min_horizontal", "mean_horizontal"),
    *("months_between", "countDistinct", "partitionBy", "orderBy"),
}


def add_step(sources: Sources, step: ExpressionStep, aggregates: bool = False) -> Sources:
    """Add a step to each derivation, replacing earlier steps that are its subexpressions."""

    def is_part(earlier: ExpressionStep) -> bool:
        return step.line <= earlier.line <= step.end_line and earlier.expression in step.expression

    new = Derivation((step,), aggregates)
    return {
        origin: Derivation(tuple(filterfalse(is_part, old.steps)), old.aggregates).then(new)
        for origin, old in sources.items()
    }


def compute(operands: Iterable[Value], node: ast.expr, aggregates: bool = False) -> Value:
    """The result of any operator or function. It is a column if any operand is."""
    data = data_in(operands)
    columns = [part for part in data if isinstance(part, ColumnValue)]
    if not columns:
        return opaque(data)
    sources = add_step(sources_of(data), step_of(node), aggregates)
    return ColumnValue(columns[0].name, sources, opaque(data).rows)


def unbound(name: str) -> ColumnValue:
    return ColumnValue(name, {Origin(UNBOUND, name): Derivation()})


def find_sources(frame: Frame, name: str, line: int, script: ScriptState) -> Sources:
    """The sources of a dataframe's column. An ambiguous name has none, and is reported."""
    sources = frame.rows.find(name)
    if sources is None and sum(bool(star.sources) for star in frame.rows.stars(name)) > 1:
        script.collector.report(line, f'"{name}" {AMBIGUOUS}')
    if sources is None and frame.rows.fields and not frame.rows.stars(name):
        script.collector.missing_columns.setdefault(name, line)
    script.columns_read.append(sources or {})
    return sources or {}


def bind(value: Value, frame: Frame, call: PythonCall) -> list[RelationColumn]:
    """Resolve column names and expressions against the columns of `frame`."""
    fields = []
    for part in flatten(value):
        column = unbound(part) if isinstance(part, str) else part
        if not isinstance(column, ColumnValue):
            continue
        if column.name == STAR:
            derivation = column.sources.get(Origin(UNBOUND, STAR), Derivation())
            fields += [replace(f, sources=extend(f.sources, derivation)) for f in frame.rows.fields]
        else:
            sources = bound_sources(column, frame, call)
            fields.append(RelationColumn(column.name, sources, call.line))
    return fields


def bound_sources(value: Value, frame: Frame, call: PythonCall) -> Sources:
    def in_frame(column: str) -> Sources:
        if column in (ROW_COUNT, STAR):
            return frame.rows.row_count()
        return find_sources(frame, column, call.line, call.script)

    return substitute(sources_of(value), UNBOUND, in_frame)


def filter_by(frame: Frame, keys: Iterable[RelationColumn], call: PythonCall) -> Relation:
    return frame.rows.filtered(add_step(merge(key.sources for key in keys), call.step()))


def select_sql(select: str, frame: Frame, call: PythonCall, rest: str = "") -> Relation:
    """`SELECT select FROM frame rest`, for the methods that take pieces of SQL."""
    tables = call.script.session.tables
    with tables.viewing({"this_frame": frame.rows}):
        query = f"SELECT {select} FROM this_frame {rest}"
        rows = call.script.session.run(query, "databricks", call.line)
    return rows or frame.rows.with_fields(OPAQUE.fields)


def call_function(call: PythonCall) -> Value:
    """A function of `polars` or `pyspark.sql.functions`, whose strings may name columns."""
    first = call.argument(0)
    match call.name:
        case "col" | "column":
            return either(map(unbound, names(list(call.arguments))))
        case "all" if not call.arguments:
            return unbound(STAR)
        case "expr" if isinstance(first, str):
            rows = select_sql(first, Frame(Relation.of_table(UNBOUND)), call)
            return either(ColumnValue(f.name, f.sources) for f in rows.fields)
        case "lit":
            return first if isinstance(first, ColumnValue) else ColumnValue("literal", {})
        case name if name in COUNTS and first in (None, STAR, 1):
            count = ColumnValue(name, {Origin(UNBOUND, ROW_COUNT): Derivation()})
            return compute([count], call.node, aggregates=True)
    by_name = call.arguments[1:] if call.name == "concat_ws" else call.arguments[:1]
    named = _named(call.arguments if call.name in MULTI_COLUMN_FUNCTIONS else by_name)
    operands = [*named, *call.values, ColumnValue(call.name, {})]
    return compute(operands, call.node, call.name in AGGREGATES)


def _named(arguments: Iterable[Value]) -> list[ColumnValue]:
    return [unbound(name) for name in names(list(arguments))]


def call_method(call: PythonCall) -> Value:
    column, first = call.receiver, call.argument(0, "name")
    match call.name:
        case name if name in COPIES and not (name == "reset_index" and not call.keywords):
            return column
        case name if name in RENAMES and isinstance(first, str):
            return replace(column, name=first)
        case "to_frame" | "reset_index":
            only = RelationColumn(first or column.name, column.sources)
            return Frame(column.rows.with_fields([only]))
        case "value_counts":
            keys = (RelationColumn(column.name, column.sources),)
            counts = RelationColumn("count", add_step(column.sources, step_of(call.node), True))
            return Frame(column.rows.with_fields([*keys, counts]), index=(column.name,))
        case "then" if isinstance(first, ColumnValue):  # Polars names it after the first THEN
            return compute([first, column], call.node)
    operands = [column, *call.values]
    if call.name in ("over", "orderBy", "sort_by"):
        operands += _named(call.arguments)
    if isinstance(first, FunctionValue):
        operands.append(call.script.apply(first, [column], call.node))
    return compute(operands, call.node, call.name in AGGREGATES)
