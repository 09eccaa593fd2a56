"""One SELECT over one batch of rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.tables.nested.values import Indices, is_collection, members
from ground.tables.table import column_names
from ground.wrangling.algebra.conversion import as_boolean
from ground.wrangling.algebra.dimensions import Values, auto_join, group_numbers
from ground.wrangling.algebra.evaluation import BatchScope, nesting_depth
from ground.wrangling.algebra.reductions import sort_keys, sort_order
from ground.wrangling.algebra.syntax import (
    Call,
    Expression,
    Literal,
    Name,
    SelectQuery,
    columns_read,
    rewrite,
    walk,
)
from ground.wrangling.algebra.text_cells import value_of


def reduces_rows(node: Expression) -> bool:
    """Whether any part of an expression depends on rows other than its own."""
    return any((nesting_depth(each) or 0) < 0 for each in walk(node))


def needs_all_rows(query: SelectQuery) -> bool:
    """Whether the query, or one within it, cannot be answered a batch at a time."""
    return (
        bool(query.distinct or query.group_by or query.order_by or query.limit is not None)
        or any(map(reduces_rows, query.expressions()))
        or (isinstance(query.source, SelectQuery) and needs_all_rows(query.source))
    )


def columns_needed(query: SelectQuery, names: list[str]) -> list[str]:
    """The columns that a query reads. All of them if it names an unknown one, for the error."""
    innermost = query.levels()[0]
    keys = [resolve_output(key, innermost, names) for key in innermost.group_by]
    keys += [resolve_output(each.expression, innermost, []) for each in innermost.order_by]
    keys += [_having(innermost, names)] if innermost.having else []
    expressions = replace(innermost, group_by=tuple(keys), order_by=(), having=None).expressions()
    bare = {node.name for each in expressions for node in walk(each) if isinstance(node, Name)}
    if any(output.expression is None for output in innermost.outputs) or bare.difference(names):
        return names
    read = {name for each in expressions for name in columns_read(each, names)}
    return [name for name in names if name in read] or names[:1]


@dataclass(frozen=True, slots=True)
class Answer:
    cells: pa.RecordBatch
    origins: Indices
    """For each row, the row of the batch that it came from, or -1."""
    left_out: int
    """How many rows were left out for having no defined value."""
    unused: Counter[str]
    """By column, how many values an operation could not use."""


def select(
    query: SelectQuery,
    batch: pa.RecordBatch,
    layout: Layout,
    *,
    is_raw_text: bool = False,
    keep_undefined: bool = True,
) -> Answer:
    """The query's answer. A row with no defined value stays if `keep_undefined`, or under `*`."""
    origins, unused = np.arange(len(batch)), Counter[str]()
    if isinstance(query.source, SelectQuery):
        inner = select(query.source, batch, layout, is_raw_text=is_raw_text)
        batch, origins, unused = inner.cells, inner.origins, inner.unused
    scope = BatchScope(batch, layout, is_raw_text)
    for condition in _conjuncts(query.where) if query.where else ():
        _filter(scope, condition)
    keys = [resolve_output(key, query, batch.schema.names) for key in query.group_by]
    grain = scope.group_by(keys) if keys else None
    if query.having:
        _filter(scope, _having(query, batch.schema.names))
    names, outputs = zip(*_outputs(query, scope), strict=True)
    orderings = [
        scope.evaluate(resolve_output(each.expression, query, [])) for each in query.order_by
    ]
    if grain is None and not any(map(reduces_rows, query.expressions())):
        grain = scope.rows
    anchor = [Values(pa.nulls(grain.size), grain)] if grain else []
    arrays, dimension = auto_join([*outputs, *orderings, *anchor])
    columns = arrays[: len(outputs)]

    defined = np.logical_or.reduce([np.asarray(column.is_valid()) for column in columns])
    undefined = dimension.countable() & ~defined  # the filler of an empty array is no row
    keep_undefined |= any(output.expression is None for output in query.outputs)
    rows = np.flatnonzero(dimension.selected() & (defined | (undefined & keep_undefined)))
    if query.distinct:
        rows = rows[group_numbers([column.take(rows) for column in columns], len(rows))[1]]
    if query.order_by:
        by = zip(arrays[len(outputs) :], query.order_by, strict=False)
        order = [(key, o.descending) for a, o in by for key in sort_keys(a.take(rows), layout)]
        rows = rows[sort_order(order)]
    rows = rows[: query.limit]

    answer = pa.record_batch(columns, column_names(names)).take(rows)
    if scope.rows in dimension.ancestry():
        origins = np.asarray(Values(pa.array(origins), scope.rows).within(dimension))[rows]
    else:
        origins = np.full(len(rows), -1)
    unused += Counter({name: int(failed.sum()) for name, failed in scope.failures.items()})
    return Answer(answer, origins, 0 if keep_undefined else int(undefined.sum()), unused)


def _conjuncts(condition: Expression) -> Iterator[Expression]:
    if isinstance(condition, Call) and condition.function == "AND":
        for part in condition.arguments:
            yield from _conjuncts(part)
    else:
        yield condition


def _filter(scope: BatchScope, condition: Expression) -> None:
    values = scope.evaluate(condition)
    dimension = values.dimension if values.dimension.parent else scope.rows
    holds = as_boolean(values.within(dimension), scope.layout).fill_null(False)
    dimension.keep(np.asarray(holds))


def resolve_output(node: Expression, query: SelectQuery, columns: list[str]) -> Expression:
    """In GROUP BY and ORDER BY, an output may be given by its name or its number."""
    for number, output in enumerate(query.outputs, 1):
        named = node == Name(output.name) and output.name not in columns
        if output.expression and not output.is_star and (named or node == Literal(number)):
            return output.expression
    return node


def _having(query: SelectQuery, columns: list[str]) -> Expression:
    """The condition on groups, in which an output may be given by its name."""
    return rewrite(
        query.having or Literal(True),
        lambda node: resolve_output(node, query, columns) if isinstance(node, Name) else None,
    )


def _outputs(query: SelectQuery, scope: BatchScope) -> Iterator[tuple[str, Values]]:
    for output in query.outputs:
        if output.expression is None:
            yield from ((name, scope.cells(Name(name))) for name in scope.names)
            continue
        values = scope.cells(output.expression)
        if not output.is_star:
            yield output.name, values
            continue
        records = members(value_of(values.array)).get("object")
        if records is None or is_collection(records.type) or not records.type.num_fields:
            raise Invalid(f"{output.name}.* needs records. Use INFLATE for an array or a map.")
        for name, array in zip(records.type.names, records.flatten(), strict=True):
            yield name, Values(array, values.dimension)
