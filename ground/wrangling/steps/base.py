"""The base class of steps, and the batch of rows that flows between them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.model.null_markers import NULL_MARKERS
from ground.tables.nested.values import Indices, to_text
from ground.wrangling.algebra.conversion import concat_batches
from ground.wrangling.algebra.did_you_mean import no_such
from ground.wrangling.algebra.dimensions import Mask
from ground.wrangling.algebra.evaluation import BatchScope, reduces_rows
from ground.wrangling.algebra.limits import check_limits, check_take
from ground.wrangling.algebra.syntax import Expression
from ground.wrangling.algebra.text_cells import without_null_markers

Sources = dict[str, tuple[str, ...]]

NO_ORIGIN = -1
REJECTED_SCHEMA = pa.schema(
    {"step": pa.int64(), "row": pa.int64(), "column": pa.string(), "value": pa.string()}
)
_NULL_MARKERS = pa.array(sorted(NULL_MARKERS))


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """A batch on its way through a recipe."""

    cells: pa.RecordBatch
    origins: Indices
    """The source's row, from 0, that each came from; NO_ORIGIN if it combines several."""
    table_name: str
    layout: Layout
    is_raw_text: bool = False
    """Whether the source is a text file, in which words such as NA stand for null."""
    rejected: tuple[pa.RecordBatch, ...] = ()
    history: tuple[list[str], ...] = ()
    """The columns that each step so far was given, the current one included."""

    @property
    def names(self) -> list[str]:
        return list(self.cells.schema.names)

    @property
    def size(self) -> int:
        """In bytes."""
        return int(sum(batch.nbytes for batch in (self.cells, *self.rejected)))

    @property
    def numbers(self) -> list[int | None]:
        """Each row's number in the source, from 1; None if it combines several."""
        return [None if at == NO_ORIGIN else at + 1 for at in self.origins.tolist()]

    def as_text(self) -> list[tuple[str | None, ...]]:
        """Each row's cells as text."""
        return list(zip(*(to_text(cells).to_pylist() for cells in self.cells.columns), strict=True))

    def __getitem__(self, name: str) -> pa.Array:
        """Raises Invalid if there is no such column."""
        if self.cells.schema.get_field_index(name) < 0:
            raise no_such("column", name, self.names)
        return self.cells.column(name)

    def with_nulls(self, name: str) -> pa.Array:
        """A column with null for each cell that a profile counts as null."""
        return without_null_markers(self[name], self.layout) if self.is_raw_text else self[name]

    def take(self, positions: Indices) -> "Rows":
        if len(positions) > len(self.cells):
            check_take(self.cells.columns, positions)
        return replace(self, cells=self.cells.take(positions), origins=self.origins[positions])

    def splice(self, old: Sequence[str], new: Mapping[str, pa.Array]) -> "Rows":
        """Put `new` columns where the first of `old` was, or at the end if there are no old ones.

        Raises Invalid if an old one is missing, or a new one would overwrite another.
        """
        for name in old:
            self[name]
        gone = set(old)
        if clash := (set(self.names) - gone) & new.keys():
            raise Invalid(f'There is already a column "{min(clash)}". Choose another name.')
        columns: dict[str, pa.Array] = {}
        for name, cells in zip(self.names, self.cells.columns, strict=True):
            if name not in gone:
                columns[name] = cells
            elif not new.keys() <= columns.keys():
                columns.update(new)
        columns.update(new)
        if not columns:
            raise Invalid("It would leave no columns.")
        return replace(self, cells=pa.record_batch(columns))

    def change(self, names: Sequence[str], how: "Change") -> "Rows":
        """Give columns new values. `how` sees only the old values of the other columns."""
        rows, changed, size = self, {}, 0
        for name in names:
            changed[name], rows = how(rows, name)
            check_limits(size := size + changed[name].nbytes)
        columns = dict(zip(self.names, self.cells.columns, strict=True)) | changed
        return replace(rows, cells=pa.record_batch(columns))

    def reject(self, column: str, failed: Mask) -> "Rows":
        """Record that the current step could not use these values. Null markers are not counted."""
        if not failed.any():
            return self
        values = to_text(self[column].filter(failed))
        real = pc.invert(pc.is_in(pc.utf8_trim_whitespace(values), _NULL_MARKERS))
        origins = self.origins[failed]
        found = [
            pa.repeat(len(self.history), len(values)),
            pa.array(origins + 1, mask=origins == NO_ORIGIN),
            pa.repeat(column, len(values)),
            values,
        ]
        rejected = pa.record_batch(found, schema=REJECTED_SCHEMA).filter(real)
        return replace(self, rejected=(*self.rejected, rejected))

    def compute(
        self, expression: Expression, fallback: pa.Array | None = None
    ) -> tuple[pa.Array, "Rows"]:
        """An expression's values, and these rows with each input that made it null rejected.

        If the values and `fallback` are both text, a rejected row gets its value in `fallback`.
        """
        scope = BatchScope(self.cells, self.layout, self.is_raw_text)
        values, rows = scope.column(expression), self
        is_rejected = np.zeros(len(values), np.bool_)
        for column, failed in scope.failures.items():
            nulled = failed & np.asarray(values.is_null())
            rows, is_rejected = rows.reject(column, nulled), is_rejected | nulled
        if fallback is not None and values.type == fallback.type == pa.string():
            values = pc.if_else(is_rejected, fallback, values) if is_rejected.any() else values
        return values, rows


Change = Callable[[Rows, str], tuple[pa.Array, Rows]]
"""Given rows and a column's name, returns its new values and the rows with any values rejected."""


def concat_rows(stream: Iterable[Rows]) -> Rows:
    """All the rows of a stream as one batch."""
    parts, size = [], 0
    for rows in stream:
        check_limits(size := size + rows.size)
        parts.append(rows)
    return replace(
        parts[0],
        cells=concat_batches([part.cells for part in parts]),
        origins=np.concatenate([part.origins for part in parts]),
        rejected=tuple(each for part in parts for each in part.rejected),
    )


def check_distinct(names: Sequence[str], key: str, least: int = 1) -> None:
    """Raise Invalid unless the setting `key` names enough columns, each once."""
    if len(names) < least or len(set(names)) < len(names):
        raise Invalid(f'"{key}" must name {least} or more different columns.')


class Step(
    msgspec.Struct,
    frozen=True,
    tag_field="do",
    tag=str.lower,
    forbid_unknown_fields=True,
    omit_defaults=True,
    repr_omit_defaults=True,
):
    """A transform of a table. Its fields are its keys in a recipe's file."""

    copies: ClassVar[bool] = False
    """Whether the step only moves values, and never changes one."""

    def apply(self, rows: Rows) -> Rows:
        """Raises Invalid if the step does not suit these columns."""
        raise NotImplementedError

    def sources(self, before: list[str], after: list[str]) -> Sources:
        """For each column that the step writes, those that it is made from."""
        return {}

    def filter_columns(self, before: list[str]) -> list[str]:
        """The columns that choose or group the rows."""
        return []

    def expressions(self) -> list[Expression]:
        """Raises Invalid if one cannot be parsed."""
        return []

    @property
    def combines_rows(self) -> bool:
        """Whether later rows of the source can change the first rows of the result."""
        return not self.batch_by_batch

    @property
    def batch_by_batch(self) -> bool:
        """Whether each batch can be done without the others. If not, `apply_stream` is used."""
        return not any(map(reduces_rows, self.expressions()))

    def apply_stream(self, stream: Iterator[Rows]) -> Iterator[Rows]:
        yield self.apply(concat_rows(stream))

    @property
    def verb(self) -> str:
        return type(self).__name__.lower()
