"""Steps that add, remove, merge or divide columns, and leave the rows as they are."""

from functools import reduce
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.tables.nested.values import to_text
from ground.wrangling.algebra.conversion import as_boolean, null_unless
from ground.wrangling.algebra.limits import check_limits
from ground.wrangling.algebra.parser import parse_expression
from ground.wrangling.algebra.syntax import Expression, Literal, columns_read
from ground.wrangling.steps.base import Rows, Sources, Step, check_distinct


class Add(Step, frozen=True):
    """Add a column that holds a constant `value`, or that of an `expression`."""

    column: str
    expression: str | None = None
    value: str | int | float | bool | None = None

    def expressions(self) -> list[Expression]:
        if self.expression is None:
            return [Literal(self.value)]
        if self.value is not None:
            raise Invalid('Give either "value" or "expression".')
        return [parse_expression(self.expression)]

    def apply(self, rows: Rows) -> Rows:
        values, rows = rows.compute(self.expressions()[0])
        return rows.splice([], {self.column: values})

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {self.column: tuple(columns_read(self.expressions()[0], before))}


class Drop(Step, frozen=True):
    """Remove columns."""

    copies: ClassVar[bool] = True
    columns: tuple[str, ...]

    def apply(self, rows: Rows) -> Rows:
        return rows.splice(self.columns, {})


class Copy(Step, frozen=True):
    """Add a copy of a column."""

    copies: ClassVar[bool] = True
    column: str
    into: str

    def apply(self, rows: Rows) -> Rows:
        return rows.splice([], {self.into: rows[self.column]})

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {self.into: (self.column,)}


class Rename(Step, frozen=True):
    """Give a column another name."""

    copies: ClassVar[bool] = True
    column: str
    to: str

    def apply(self, rows: Rows) -> Rows:
        return rows.splice([self.column], {self.to: rows[self.column]})

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {self.to: (self.column,)}


class Merge(Step, frozen=True):
    """Join columns into one, with `glue` between those that are not empty."""

    columns: tuple[str, ...]
    into: str
    glue: str = ""

    def apply(self, rows: Rows) -> Rows:
        check_distinct(self.columns, "columns", least=2)
        check_limits(len(self.glue) * len(self.columns) * len(rows.cells))
        merged = reduce(self._join, (to_text(rows[column]) for column in self.columns))
        return rows.splice(self.columns, {self.into: merged})

    def _join(self, left: pa.Array, right: pa.Array) -> pa.Array:
        return pc.coalesce(pc.binary_join_element_wise(left, right, self.glue), left, right)

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {self.into: self.columns}


class Divide(Step, frozen=True):
    """Send each value to the first of two columns if `where` holds, and else to the second."""

    copies: ClassVar[bool] = True
    column: str
    where: str
    into: tuple[str, str]

    def expressions(self) -> list[Expression]:
        return [parse_expression(self.where)]

    def apply(self, rows: Rows) -> Rows:
        check_distinct(self.into, "into", least=2)
        condition, rows = rows.compute(self.expressions()[0])
        holds, cells = as_boolean(condition, rows.layout).fill_null(False), rows[self.column]
        halves = (null_unless(cells, holds), null_unless(cells, pc.invert(holds)))
        return rows.splice([self.column], dict(zip(self.into, halves, strict=True)))

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return dict.fromkeys(self.into, (self.column,))

    def filter_columns(self, before: list[str]) -> list[str]:
        return columns_read(self.expressions()[0], before)
