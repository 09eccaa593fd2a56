"""Steps that change the values in a column."""

from collections.abc import Iterator
from typing import Literal as OneOf

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.tables.nested.values import to_text
from ground.wrangling.algebra import operators
from ground.wrangling.algebra.conversion import try_convert, unify_types
from ground.wrangling.algebra.limits import check_limits, check_take
from ground.wrangling.algebra.parser import parse_expression
from ground.wrangling.algebra.syntax import Expression, Literal, Name, call, columns_read, rewrite
from ground.wrangling.steps.base import Rows, Sources, Step, check_distinct

VALUE = Name("value")


class Format(Step, frozen=True):
    """Rewrite each value, by a pattern and its replacement, or by an expression of `value`.

    Text that the expression cannot use stays as it is, and is listed as rejected.
    """

    columns: tuple[str, ...]
    expression: str | None = None
    pattern: str | None = None
    replacement: str = ""

    def expressions(self) -> list[Expression]:
        check_distinct(self.columns, "columns")
        if self.expression is not None and self.pattern is None and not self.replacement:
            return [parse_expression(self.expression)]
        if self.pattern is not None and self.expression is None:
            pattern, replacement = Literal(self.pattern), Literal(self.replacement)
            return [call("REPLACE_PATTERN", VALUE, pattern, replacement)]
        raise Invalid('Give either "expression", or "pattern" and "replacement".')

    def _of(self, column: str, table_name: str) -> Expression:
        meanings: dict[Expression, Expression] = {
            VALUE: Name(column),
            call("COLUMN_NAME"): Literal(column),
            call("TABLE_NAME"): Literal(table_name),
        }
        return rewrite(self.expressions()[0], meanings.get)

    def apply(self, rows: Rows) -> Rows:
        return rows.change(self.columns, self._formatted)

    def _formatted(self, rows: Rows, column: str) -> tuple[pa.Array, Rows]:
        return rows.compute(self._of(column, rows.table_name), fallback=rows[column])

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {name: tuple(columns_read(self._of(name, ""), before)) for name in self.columns}


class Cast(Step, frozen=True):
    """Give columns a type. `format` says, as to strptime, how their dates are written."""

    columns: tuple[str, ...]
    to: OneOf["string", "integer", "float", "boolean", "date", "timestamp"]
    format: str | None = None

    def apply(self, rows: Rows) -> Rows:
        if self.format is not None and self.to not in ("date", "timestamp"):
            raise Invalid('"format" is for dates and timestamps.')
        return rows.change(self.columns, self._typed)

    def _typed(self, rows: Rows, column: str) -> tuple[pa.Array, Rows]:
        value: Expression = Name(column)
        if self.format is not None:
            value = call("PARSE_TIME", value, Literal(self.format))
        return rows.compute(call(f"TO_{self.to.upper()}", value))

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {name: (name,) for name in self.columns}


class Replace(Step, frozen=True):
    """Replace whole values with others, or with null where the replacement is empty."""

    column: str
    values: dict[str, str]

    def apply(self, rows: Rows) -> Rows:
        cells = rows[self.column]
        old = pa.array(self.values, pa.string())
        new = pa.array([value or None for value in self.values.values()], pa.string())
        found = pc.index_in(to_text(cells), old)
        check_take([new], np.asarray(found.drop_null()))
        replaced = operators.if_else(found.is_valid(), _like(cells, new).take(found), cells)
        return rows.splice([self.column], {self.column: replaced})

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {self.column: (self.column,)}


class Fill(Step, frozen=True):
    """Put `value` in the empty cells, or with `down` the last value above each."""

    columns: tuple[str, ...]
    value: str | int | float | bool | None = None
    down: bool = False

    @property
    def batch_by_batch(self) -> bool:
        return not self.down

    @property
    def combines_rows(self) -> bool:
        return False

    def expressions(self) -> list[Expression]:
        if (self.value is None) != self.down:
            raise Invalid('Give either "value" or "down = true".')
        return []

    def apply(self, rows: Rows) -> Rows:
        return rows.change(self.columns, self._filled)

    def _filled(self, rows: Rows, column: str) -> tuple[pa.Array, Rows]:
        filler = _like(rows[column], pa.array([self.value]))
        check_limits(filler.nbytes * len(rows.cells))
        return operators.coalesce(
            rows.with_nulls(column), pa.repeat(filler[0], len(rows.cells))
        ), rows

    def apply_stream(self, stream: Iterator[Rows]) -> Iterator[Rows]:
        above: dict[str, pa.Array] = {}

        def filled_down(rows: Rows, column: str) -> tuple[pa.Array, Rows]:
            previous = above.get(column, pa.nulls(1, rows[column].type))
            cells = pa.concat_arrays(unify_types([previous, rows.with_nulls(column)]))
            latest = np.maximum.accumulate(np.arange(len(cells)) * np.asarray(cells.is_valid()))
            check_take([cells], latest)
            above[column] = cells.take(latest[-1:])
            return cells.take(latest[1:]), rows

        return (rows.change(self.columns, filled_down) for rows in stream)

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {name: (name,) for name in self.columns}


def _like(cells: pa.Array, new: pa.Array) -> pa.Array:
    """`new` in the type of `cells`, if all of it fits."""
    text = to_text(new)
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return new
    typed = try_convert(lambda some: some.cast(cells.type), text, cells.type)
    return typed if typed.null_count == text.null_count else new
