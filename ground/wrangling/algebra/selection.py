"""One SELECT over one batch of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.tables.nested.values import Indices, is_collection, members
from ground.tables.table import column_names
from ground.wrangling.algebra.conversion import as_boolean
from ground.wrangling.algebra.dimensions import Mask, Values, auto_join, group_numbers
from ground.wrangling.algebra.evaluation import BatchScope, reduces_rows
from ground.wrangling.algebra.reductions import sort_keys, sort_order
from ground.wrangling.algebra.syntax import (
    Call,
    Expression,
    Literal,
    Name,
    Ordering,
    Output,
    SelectQuery,
    StarField,
    columns_read,
    rewrite,
    walk,
)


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
    keys = [_by_name(key, innermost, names) for key in innermost.group_by]
    keys += [_by_name(each.expression, innermost, []) for each in innermost.order_by]
    keys += [_having(innermost, names)] if innermost.having else []
    expressions = replace(innermost, group_by=tuple(keys), order_by=(), having=None).expressions()
    bare = {node.name for each in expressions for node in walk(each) if isinstance(node, Name)}
    if any(output.expression is None for output in innermost.outputs) or bare.difference(names):
        return names
    read = {name for each in expressions for name in columns_read(each, names)}
    return [name for name in names if name in read] or names[:1]


@dataclass(frozen=True, slots=True)
class Level:
    """How a query, or one within it, was answered."""

    query: SelectQuery
    """With one output for each column, under its final name, and no reference to an output."""
    given: pa.RecordBatch
    origins: Indices
    """For each given row, the row of the first batch that it came from, or -1."""
    failures: dict[str, Mask]
    """By given column, the rows whose value an operation could not use."""


@dataclass(frozen=True, slots=True)
class Answer:
    cells: pa.RecordBatch
    origins: Indices
    """For each row, the row of the batch that it came from, or -1."""
    left_out: int
    """How many rows were left out for having no defined value."""
    levels: tuple[Level, ...]
    """Innermost first."""

    @property
    def unused(self) -> Counter[str]:
        """By column, how many values an operation could not use."""
        counts = ({n: int(f.sum()) for n, f in level.failures.items()} for level in self.levels)
        return sum(map(Counter, counts), Counter[str]())


def select(
    query: SelectQuery,
    batch: pa.RecordBatch,
    layout: Layout,
    *,
    is_raw_text: bool = False,
    keep_undefined: bool = True,
) -> Answer:
    """The query's answer. A row with no defined value stays if `keep_undefined`, or under `*`."""
    origins, levels = np.arange(len(batch)), tuple[Level, ...]()
    if isinstance(query.source, SelectQuery):
        inner = select(query.source, batch, layout, is_raw_text=is_raw_text)
        batch, origins, levels = inner.cells, inner.origins, inner.levels
    keep_undefined |= any(output.expression is None for output in query.outputs)
    query = _expanded(query, BatchScope(batch, layout, is_raw_text))
    level, scope = Level(query, batch, origins, {}), BatchScope(batch, layout, is_raw_text)

    def checked(values: Values) -> Values:
        for name, failed in scope.take_failures(values).items():
            level.failures[name] = level.failures.get(name, failed) | failed
        return values

    for condition in _conjuncts(query.where) if query.where else ():
        _filter(scope, checked(scope.evaluate(condition)))
    grain = scope.group_by(query.group_by) if query.group_by else None
    if query.having:
        _filter(scope, checked(scope.evaluate(query.having)))
    outputs = [checked(scope.cells(o.expression)) for o in query.outputs if o.expression]
    orderings = [checked(scope.evaluate(each.expression)) for each in query.order_by]
    if grain is None and not any(map(reduces_rows, query.expressions())):
        grain = scope.rows
    anchor = [Values(pa.nulls(grain.size), grain)] if grain else []
    arrays, dimension = auto_join([*outputs, *orderings, *anchor])
    columns = arrays[: len(outputs)]

    defined = np.logical_or.reduce([np.asarray(column.is_valid()) for column in columns])
    undefined = dimension.countable() & ~defined  # the filler of an empty array is no row
    rows = np.flatnonzero(dimension.selected() & (defined | (undefined & keep_undefined)))
    if query.distinct:
        rows = rows[group_numbers([column.take(rows) for column in columns], len(rows))[1]]
    if query.order_by:
        by = zip(arrays[len(outputs) :], query.order_by, strict=False)
        order = [(key, o.descending) for a, o in by for key in sort_keys(a.take(rows), layout)]
        rows = rows[sort_order(order)]
    rows = rows[: query.limit]

    answer = pa.record_batch(columns, [output.name for output in query.outputs]).take(rows)
    if scope.rows in dimension.ancestry():
        origins = np.asarray(Values(pa.array(origins), scope.rows).within(dimension))[rows]
    else:
        origins = np.full(len(rows), -1)
    return Answer(answer, origins, 0 if keep_undefined else int(undefined.sum()), (*levels, level))


def _conjuncts(condition: Expression) -> Iterator[Expression]:
    if isinstance(condition, Call) and condition.function == "AND":
        for part in condition.arguments:
            yield from _conjuncts(part)
    else:
        yield condition


def _filter(scope: BatchScope, values: Values) -> None:
    dimension = values.dimension if values.dimension.parent else scope.rows
    holds = as_boolean(values.within(dimension), scope.layout).fill_null(False)
    dimension.keep(np.asarray(holds))


def _by_name(node: Expression, query: SelectQuery, columns: list[str]) -> Expression:
    """The expression of the output that `node` names, unless one of `columns` has that name."""
    for output in query.outputs:
        named = node == Name(output.name) and output.name not in columns
        if output.expression and not output.is_star and named:
            return output.expression
    return node


def _by_number(node: Expression, outputs: Sequence[Output], clause: str) -> Expression | None:
    """The expression of the output that `node` numbers, or None if it is no whole number."""
    if not isinstance(node, Literal) or type(number := node.value) is not int:
        return None
    if not 1 <= number <= len(outputs):
        raise Invalid(f"{clause} {number} names no column: the query selects {len(outputs)}.")
    return outputs[number - 1].expression


def _having(query: SelectQuery, columns: list[str]) -> Expression:
    """The condition on groups, in which an output may be given by its name."""
    return rewrite(
        query.having or Literal(True),
        lambda node: _by_name(node, query, columns) if isinstance(node, Name) else None,
    )


def _expanded(query: SelectQuery, scope: BatchScope) -> SelectQuery:
    """The query with its stars spelled out, unique names, and references to outputs resolved."""
    spelled = [each for output in query.outputs for each in _without_star(output, scope)]
    names = column_names([output.name for output in spelled])
    outputs = tuple(replace(each, name=name) for each, name in zip(spelled, names, strict=True))
    group_by = tuple(
        _by_number(key, outputs, "GROUP BY") or _by_name(key, query, scope.names)
        for key in query.group_by
    )
    order_by = tuple(
        Ordering(
            _by_number(each.expression, outputs, "ORDER BY")
            or _by_name(each.expression, query, []),
            each.descending,
        )
        for each in query.order_by
    )
    having = query.having and _having(query, scope.names)
    return replace(query, outputs=outputs, group_by=group_by, order_by=order_by, having=having)


def _without_star(output: Output, scope: BatchScope) -> list[Output]:
    if output.expression is None:
        return [Output(Name(name), name) for name in scope.names]
    if not output.is_star:
        return [output]
    records = members(scope.evaluate(output.expression).array).get("object")
    if records is None or is_collection(records.type) or not records.type.num_fields:
        raise Invalid(f"{output.name}.* needs records. Use INFLATE for an array or a map.")
    return [Output(StarField(output.expression, name), name) for name in records.type.names]
