"""One walk over a column's distinct values, which yields its structure and its shapes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ground.model.discrepancy import ColumnStructure, ColumnTrace, ValuePattern
from ground.model.moments import Moments
from ground.profiling import Counts, TableCounts, as_text
from ground.structure.columns import NUMBER_TYPES, SCALED_TYPES, DistinctValues, is_blank
from ground.structure.domains import Domain
from ground.structure.domains.base import fits
from ground.structure.domains.basic import DECIMAL, INTEGER
from ground.structure.patterns import STRAY, find_forms
from ground.structure.shapes import count_shapes
from ground.structure.sorted_sample import Scale, numbers_of
from ground.structure.structures import Structure

# A column whose distinct values are more, or longer, takes its forms and shapes from a sample.
MANY_VALUES = 50_000
MANY_BYTES = 4 << 20
SAMPLED_ROWS = 2048
SAMPLED_BYTES = 1 << 18
MAX_SHAPES = 200
MAX_EXAMPLE = 200
MAX_CATEGORIES = 60
ROWS_PER_CATEGORY = 4
# The first cells of a column of numbers show whether it is written with separators.
PLAIN_CHECKS = 16

_SEPARATED = re.compile(r"[0-9][^-+.0-9eE]")
# A longer number may be a card's, which a mean would give away.
_AMOUNT = r"-?[0-9]{1,12}(?:\.[0-9]+)?"
_INTEGERS, _DECIMALS = Structure.of(INTEGER), Structure.of(DECIMAL)


class ColumnScan:
    """Infers a column's forms, and tallies their coverage and its shapes as its parts go by."""

    def __init__(self, table: TableCounts, place: int, domains: Sequence[Domain]) -> None:
        self._whole = table.columns[place]
        self._cells = table.sample.column(place)
        self._table = table
        self._spelled = self._cells.type == pa.string()
        self._plain = self._is_plain()
        self._domains = domains
        self._forms: Sequence[Structure] = ()
        self._rows: Counter[int] = Counter()
        self._examples: dict[int, str] = {}
        self._overview: Scale | None = None
        self._shapes: Counter[str] = Counter()
        self._shapes_complete = True
        self.categories: dict[str, int] = {}
        self._zeros = 0
        self._amounts: Moments | None = None

    def columns(self) -> Iterator[DistinctValues]:
        """The parts that are worth examining. `structure` and `traced` are ready after the last."""
        whole = self._whole
        if not whole.distinct_count:
            return
        if whole.data_type in SCALED_TYPES and len(whole.loaders) > 1:
            self._overview = Scale.joined(whole.map_parts(_scale))
        walk = self._numbers if self._plain else self._many if self._is_large() else self._few
        for column in walk():
            self._count_amounts(column)
            yield column

    def traced(self, flagged: ColumnTrace) -> ColumnTrace:
        """The trace of the column's flagged values, with what the survey adds to it."""
        return replace(
            flagged,
            shapes=dict(self._shapes),
            shapes_complete=self._shapes_complete,
            zeros=self._zeros,
            amounts=self._amounts,
        )

    def structure(self) -> ColumnStructure:
        rows = self._rows.total()
        taken = sorted(self._examples, key=lambda place: -self._rows[place])
        if not taken:
            return ColumnStructure("Text" if rows else "Empty", 1.0)
        forms = tuple(self._form(place, self._rows[place] / rows) for place in taken)
        main = self._forms[taken[0]]
        domain = main.parts[0].domain.name if len(main.parts) == 1 else None
        pattern = " | ".join(form.pattern for form in forms)
        coverage = 1 - self._rows[STRAY] / rows
        return ColumnStructure(pattern, coverage, forms, domain, main.is_rigid)

    def _form(self, place: int, coverage: float) -> ValuePattern:
        form = self._forms[place]
        return ValuePattern(str(form), form.regex, coverage, self._examples[place][:MAX_EXAMPLE])

    def _is_plain(self) -> bool:
        if self._whole.data_type not in NUMBER_TYPES or self._whole.note is not None:
            return False
        first = self._cells.slice(0, PLAIN_CHECKS).to_pylist() if self._spelled else ()
        return not _SEPARATED.search("e".join(filter(None, first)))

    def _is_large(self) -> bool:
        values = self._whole.distinct_count
        return values > MANY_VALUES or values * self._cell_bytes() > MANY_BYTES

    def _is_categorical(self) -> bool:
        whole = self._whole
        few = whole.distinct_count <= min(MAX_CATEGORIES, whole.total / ROWS_PER_CATEGORY)
        return few and whole.data_type in ("string", "boolean") and self._cell_bytes() < MAX_EXAMPLE

    def _cell_bytes(self) -> float:
        return float(self._cells.nbytes / max(1, len(self._cells)))

    def _numbers(self) -> Iterator[DistinctValues]:
        """Plain numbers have a known form and shape, so their text is never made."""
        self._forms = [_INTEGERS if self._whole.data_type == "integer" else _DECIMALS]
        for column in self._parts():
            negative = int(column.counts[column.numbers < 0].sum())
            for shape, rows in (("9", column.rows - negative), ("-9", negative)):
                if rows:
                    self._shapes[shape] += rows
            self._rows[0] += column.rows
            self._examples.setdefault(0, str(column.distinct.values[0]))
            yield column

    def _few(self) -> Iterator[DistinctValues]:
        for part in filter(len, self._whole.parts()):
            self._forms = self._forms or self._find_forms(part)
            column = self._column(part)
            self._count_forms(column)
            self._count_shapes(part)
            if self._is_categorical():
                self.categories.update(
                    zip(part.text.to_pylist(), part.counts.tolist(), strict=True)
                )
            yield column

    def _many(self) -> Iterator[DistinctValues]:
        """Free text is left alone: only a rigid form is worth matching against so many values."""
        size = min(SAMPLED_ROWS, int(SAMPLED_BYTES / max(1, self._cell_bytes())) + 1)
        cells = self._cells.take(np.arange(0, len(self._cells), len(self._cells) // size + 1))
        text, counts = as_text(cells.combine_chunks()).drop_null().value_counts().flatten()
        sampled = Counts(text, counts.to_numpy())
        self._forms = self._find_forms(sampled)
        self._count_shapes(sampled)
        self._shapes_complete = False
        if self._whole.data_type == "string" and self._forms[0].is_rigid:
            for column in self._parts():
                self._count_forms(column)
                yield column
            return
        self._count_forms(self._column(sampled))
        if self._whole.data_type in SCALED_TYPES:
            yield from self._parts()

    def _parts(self) -> Iterator[DistinctValues]:
        return map(self._column, filter(len, self._whole.parts()))

    def _column(self, part: Counts) -> DistinctValues:
        return DistinctValues(
            self._whole, part, self._forms, self._table, self._spelled, self._plain, self._overview
        )

    def _find_forms(self, part: Counts) -> list[Structure]:
        blank = is_blank(part.text)
        if not blank.any():
            return find_forms(part.text, part.counts, self._domains)
        return find_forms(part.text.filter(~blank), part.counts[~blank], self._domains)

    def _count_forms(self, column: DistinctValues) -> None:
        for place in range(STRAY, len(self._forms)):
            counts = np.where(column.form_of == place, column.counts, 0)
            self._rows[place] += int(counts.sum())
            if place != STRAY and self._rows[place] and place not in self._examples:
                self._examples[place] = column.text[int(counts.argmax())].as_py()

    def _count_amounts(self, column: DistinctValues) -> None:
        if column.data_type in NUMBER_TYPES:
            self._zeros += int(column.counts[column.numbers == 0].sum())
        elif column.holds_amounts and (chosen := fits(column.text, _AMOUNT)).any():
            numbers = numbers_of(column.text.filter(chosen).cast(pa.float64()))
            counts = column.counts[chosen]
            mean = float(np.average(numbers, weights=counts))
            found = Moments(int(counts.sum()), mean, float((numbers - mean) ** 2 @ counts))
            self._amounts = self._amounts.plus(found) if self._amounts else found
            self._zeros += int(counts[numbers == 0].sum())

    def _count_shapes(self, part: Counts) -> None:
        shapes, complete = count_shapes(part.text, part.counts, MAX_SHAPES)
        self._shapes.update(shapes)
        self._shapes_complete &= complete


def _scale(part: Counts) -> Scale:
    return Scale.of(numbers_of(part.values), part.counts)
