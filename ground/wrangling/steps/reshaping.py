"""Steps that change which rows there are."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from ground.model.errors import LimitExceeded
from ground.tables.limits import COLUMNS
from ground.tables.nested.values import Indices, to_text
from ground.wrangling.algebra.conversion import as_boolean, scatter
from ground.wrangling.algebra.dimensions import group_numbers, interleave
from ground.wrangling.algebra.limits import CELL_BYTES, check_limits
from ground.wrangling.algebra.parser import parse_expression
from ground.wrangling.algebra.syntax import Expression, columns_read
from ground.wrangling.steps.base import NO_ORIGIN, Rows, Sources, Step, check_distinct

MAX_UNFOLDED_CELLS = 200_000_000


class Select(Step, frozen=True):
    """Keep the rows for which `where` holds."""

    copies: ClassVar[bool] = True
    where: str

    def expressions(self) -> list[Expression]:
        return [parse_expression(self.where)]

    def apply(self, rows: Rows) -> Rows:
        condition, rows = rows.compute(self.expressions()[0])
        holds = as_boolean(condition, rows.layout).fill_null(False)
        origins = rows.origins[np.asarray(holds)]
        return replace(rows, cells=rows.cells.filter(holds), origins=origins)

    def filter_columns(self, before: list[str]) -> list[str]:
        return columns_read(self.expressions()[0], before)


class Fold(Step, frozen=True):
    """Make a row for each of `columns`, with its value in `into` and its name in `names`."""

    copies: ClassVar[bool] = True
    columns: tuple[str, ...]
    into: str
    names: str | None = None

    def apply(self, rows: Rows) -> Rows:
        check_distinct(self.columns, "columns")
        size, width = len(rows.cells), len(self.columns)
        folded = {self.into: interleave([rows[column] for column in self.columns])}
        if self.names is not None:
            check_distinct((self.names, self.into), "names and into", least=2)
            check_limits(size * sum(map(len, self.columns)))
            names = pa.array(self.columns).take(np.tile(np.arange(width), size))
            folded = {self.names: names, **folded}
        # Drop the folded columns before repeating the rows, or they would be copied too.
        placed = rows.splice(self.columns, dict.fromkeys(folded, pa.nulls(size)))
        return placed.take(np.repeat(np.arange(size), width)).splice(list(folded), folded)

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return {self.into: self.columns} | ({} if self.names is None else {self.names: ()})


class Unfold(Step, frozen=True):
    """Gather the rows that agree in all other columns, with a column for each of `names`.

    Where a name comes twice in such a set, the second value starts another row.
    """

    copies: ClassVar[bool] = True
    names: str
    values: str

    @property
    def batch_by_batch(self) -> bool:
        return False

    def apply(self, rows: Rows) -> Rows:
        check_distinct((self.names, self.values), "names and values", least=2)
        size, values = len(rows.cells), rows[self.values]
        names = to_text(rows[self.names]).fill_null("null")
        keys = [rows[name] for name in self.filter_columns(rows.names)]
        repeats = _earlier_equals(group_numbers(keys, size)[0])
        others = [rows[name] for name in rows.names if name not in (self.names, self.values)]
        targets, firsts = group_numbers([*others, pa.array(repeats)], size)
        columns, heads = group_numbers([names], size)
        width = len(others) + len(heads)
        if width > COLUMNS or len(heads) * len(firsts) > MAX_UNFOLDED_CELLS:
            raise LimitExceeded(
                f"It would make {width:,} columns of {len(firsts):,} rows. The limits are "
                f"{COLUMNS:,} columns and {MAX_UNFOLDED_CELLS:,} cells."
            )
        check_limits(CELL_BYTES * len(heads) * len(firsts))
        by_column = np.split(np.argsort(columns), np.cumsum(np.bincount(columns))[:-1])
        unfolded = {
            name: scatter(values.take(own), targets[own], len(firsts))
            for name, own in zip(names.take(heads).to_pylist(), by_column, strict=False)
        }
        origins = rows.origins[firsts]
        origins[targets[rows.origins != origins[targets]]] = NO_ORIGIN
        grouped = replace(rows.take(firsts), origins=origins)
        return grouped.splice([self.names, self.values], unfolded)

    def sources(self, before: list[str], after: list[str]) -> Sources:
        kept = set(before) - {self.names, self.values}
        return {name: (self.values,) for name in after if name not in kept}

    def filter_columns(self, before: list[str]) -> list[str]:
        return [name for name in before if name != self.values]


def _earlier_equals(numbers: Indices) -> Indices:
    """For each number, how many times it has come before."""
    order = np.argsort(numbers, kind="stable")
    counts = np.empty_like(numbers)
    counts[order] = np.arange(len(order)) - np.searchsorted(numbers[order], numbers[order])
    return counts
