"""Steps for nested data: inflating arrays, and running a query."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from ground.tables.nested.values import is_collection, members
from ground.wrangling.algebra import syntax
from ground.wrangling.algebra.evaluation import BatchScope
from ground.wrangling.algebra.parser import parse_query
from ground.wrangling.algebra.selection import columns_needed, needs_all_rows, select
from ground.wrangling.algebra.syntax import Expression, Name, call
from ground.wrangling.steps.base import NO_ORIGIN, Rows, Sources, Step, check_distinct, concat_rows


class Inflate(Step, frozen=True):
    """Make a row for each item of a column's arrays or maps, with its index or key in `keys`.

    Items that are records are spread over columns, named as `column.field`.
    """

    copies: ClassVar[bool] = True
    column: str
    keys: str | None = None

    def expressions(self) -> list[Expression]:
        return [call("INFLATE", Name(self.column))]

    def apply(self, rows: Rows) -> Rows:
        items = BatchScope(rows.cells).evaluate(self.expressions()[0])
        columns = {self.column: items.array}
        record = members(items.array).get("object")
        if record is items.array and not is_collection(record.type) and record.type.num_fields:
            names = (f"{self.column}.{name}" for name in record.type.names)
            columns = dict(zip(names, record.flatten(), strict=True))
        if self.keys is not None:
            check_distinct((self.keys, self.column), "keys and column", least=2)
            columns = {self.keys: items.dimension.keys, **columns}
        # Drop the arrays before repeating the rows, or they would be copied for each item.
        placed = rows.splice([self.column], {self.column: pa.nulls(len(rows.cells))})
        return placed.take(items.dimension.parents).splice([self.column], columns)

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {n: (self.column,) for n in after if n == self.column or n not in before}


class Query(Step, frozen=True):
    """Replace the table with the answer to a SELECT, whose FROM may be left out."""

    text: str

    def _levels(self) -> list[syntax.SelectQuery]:
        return parse_query(self.text).levels()

    def expressions(self) -> list[Expression]:
        return [expression for level in self._levels() for expression in level.expressions()]

    @property
    def batch_by_batch(self) -> bool:
        return not needs_all_rows(parse_query(self.text))

    def apply(self, rows: Rows) -> Rows:
        query = parse_query(self.text)
        answer = select(query, rows.cells, rows.layout, is_raw_text=rows.is_raw_text)
        origins = np.append(rows.origins, NO_ORIGIN)
        for level in answer.levels:
            rows = replace(rows, cells=level.given, origins=origins[level.origins])
            for column, failed in level.failures.items():
                rows = rows.reject(column, failed)
        return replace(rows, cells=answer.cells, origins=origins[answer.origins])

    def apply_stream(self, stream: Iterator[Rows]) -> Iterator[Rows]:
        yield self.apply(concat_rows(map(self._narrowed, stream)))

    def _narrowed(self, rows: Rows) -> Rows:
        needed = columns_needed(parse_query(self.text), rows.names)
        return replace(rows, cells=rows.cells.select(needed))

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {name: self._trace([name], self._levels(), before) for name in after}

    def filter_columns(self, before: list[str]) -> list[str]:
        levels, found = self._levels(), list[str]()
        for depth, level in enumerate(levels):
            conditions = filter(None, (level.where, *level.group_by))
            found += self._trace(_names(*conditions), levels[:depth], before)
        return list(dict.fromkeys(found))

    def _trace(
        self, names: list[str], levels: list[syntax.SelectQuery], before: list[str]
    ) -> tuple[str, ...]:
        """The step's input columns that `names`, outputs of the last of `levels`, come from."""
        for level in reversed(levels):
            named = {o.name: o.expression for o in level.outputs if not o.is_star}
            stars = [o.expression for o in level.outputs if o.is_star]
            chosen = [e or Name(n) for n in names for e in ([named[n]] if n in named else stars)]
            names = _names(*chosen)
        return tuple(name for name in dict.fromkeys(names) if name in before)


def _names(*expressions: Expression) -> list[str]:
    """Each name or path in some expressions that could be a column."""
    nodes = (node for expression in expressions for node in syntax.walk(expression))
    return list(filter(None, map(syntax.flat_name, nodes)))
