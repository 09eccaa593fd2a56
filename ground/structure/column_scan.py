"""One pass over a column's distinct values, which finds its structure and its shapes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ground.model.discrepancy import ColumnStructure, ColumnTrace, ValuePattern
from ground.model.moments import Moments
from ground.profiling import Counts, TableCounts, as_text
from ground.profiling.counts import SortedColumn
from ground.structure.columns import NUMBER_TYPES, ORDERED_TYPES, DistinctValues, is_blank
from ground.structure.domains import Domain
from ground.structure.domains.base import fits
from ground.structure.domains.basic import DECIMAL, INTEGER
from ground.structure.patterns import NO_PATTERN, find_patterns
from ground.structure.shapes import count_shapes
from ground.structure.sorted_sample import SortedSample, numbers_of
from ground.structure.structures import Structure

# With more distinct values or bytes than this, patterns and shapes come from a sample.
MANY_VALUES = 50_000
MANY_BYTES = 4 << 20
SAMPLED_ROWS = 2048
SAMPLED_BYTES = 1 << 18
MAX_SHAPES = 200
MAX_EXAMPLE = 200
MAX_CATEGORIES = 60
ROWS_PER_CATEGORY = 4
# This many cells are checked to see whether a column's numbers have separators.
PLAIN_CHECKS = 16

_SEPARATED = re.compile(r"[0-9][^-+.0-9eE]")
# A longer number may be a card number, which a stored mean would give away.
AMOUNT = r"-?[0-9]{1,12}(?:\.[0-9]+)?"
_INTEGERS, _DECIMALS = Structure.of(INTEGER), Structure.of(DECIMAL)


class ColumnScan:
    """Infers a column's patterns, and counts the rows of each pattern and shape, part by part."""

    def __init__(self, table: TableCounts, index: int, domains: Sequence[Domain]) -> None:
        self._whole = table.columns[index]
        self._cells = table.sample.column(index)
        self._table = table
        self._has_raw_text = self._cells.type == pa.string()
        self._plain = self._is_plain()
        self._domains = domains
        self._patterns: Sequence[Structure] = ()
        self._rows: Counter[int] = Counter()
        self._examples: dict[int, str] = {}
        self._whole_sample: SortedSample | None = None
        self._shapes: Counter[str] = Counter()
        self._shapes_complete = True
        self.categories: dict[str, int] = {}
        self._zeros = 0
        self._amounts: Moments | None = None
        self.is_long_free_text = False
        """Whether `parts` passed the column over, as too much text with no pattern to check."""

    def parts(self) -> Iterator[DistinctValues]:
        """The parts for detectors to check. Read all before `structure` or `trace`."""
        whole = self._whole
        if not whole.distinct_count:
            return
        if whole.ordered and whole.data_type in ORDERED_TYPES and len(whole.loaders) > 1:
            self._whole_sample = SortedSample.joined(_sorted_samples(whole.ordered))
        scan_text = self._scan_sample if self.is_large() else self._scan_all
        for column in self._scan_numbers() if self._plain else scan_text():
            self._count_amounts(column)
            yield column

    def trace(self) -> ColumnTrace:
        """The shapes, zeros and moments that the scan counted."""
        return ColumnTrace(
            shapes=dict(self._shapes),
            shapes_complete=self._shapes_complete,
            zeros=self._zeros,
            amounts=self._amounts,
            long_free_text=self.is_long_free_text,
        )

    def structure(self) -> ColumnStructure:
        rows = self._rows.total()
        used = sorted(self._examples, key=lambda index: -self._rows[index])
        if not used:
            return ColumnStructure("Text" if rows else "Empty", 1.0)
        patterns = tuple(self._described(index, self._rows[index] / rows) for index in used)
        main = self._patterns[used[0]]
        domain = main.parts[0].domain.name if len(main.parts) == 1 else None
        shown = " | ".join(one.pattern for one in patterns)
        coverage = 1 - self._rows[NO_PATTERN] / rows
        return ColumnStructure(shown, coverage, patterns, domain, main.is_rigid)

    def _described(self, index: int, coverage: float) -> ValuePattern:
        pattern, example = self._patterns[index], self._examples[index][:MAX_EXAMPLE]
        return ValuePattern(str(pattern), pattern.regex, coverage, example)

    def _is_plain(self) -> bool:
        if self._whole.data_type not in NUMBER_TYPES or self._whole.note is not None:
            return False
        first = self._cells.slice(0, PLAIN_CHECKS).to_pylist() if self._has_raw_text else ()
        return not _SEPARATED.search("e".join(filter(None, first)))

    def is_large(self) -> bool:
        values = self._whole.distinct_count
        return values > MANY_VALUES or values * self._cell_bytes() > MANY_BYTES

    def _is_categorical(self) -> bool:
        whole = self._whole
        few = whole.distinct_count <= min(MAX_CATEGORIES, whole.total / ROWS_PER_CATEGORY)
        return few and whole.data_type in ("string", "boolean") and self._cell_bytes() < MAX_EXAMPLE

    def _cell_bytes(self) -> float:
        return float(self._cells.nbytes / max(1, len(self._cells)))

    def _scan_numbers(self) -> Iterator[DistinctValues]:
        """Plain numbers have a known pattern and shape, so they are never converted to text."""
        self._patterns = [_INTEGERS if self._whole.data_type == "integer" else _DECIMALS]
        for column in self.all_parts():
            negative = int(column.counts[column.numbers < 0].sum())
            for shape, rows in (("9", column.rows - negative), ("-9", negative)):
                if rows:
                    self._shapes[shape] += rows
            self._rows[0] += column.rows
            self._examples.setdefault(0, str(column.distinct.values[0]))
            yield column

    def _scan_all(self) -> Iterator[DistinctValues]:
        for part in filter(len, self._whole.parts()):
            self._patterns = self._patterns or self._find_patterns(part)
            column = self._column(part)
            self._count_patterns(column)
            self._count_shapes(part)
            if self._is_categorical():
                self.categories.update(
                    zip(part.text.to_pylist(), part.counts.tolist(), strict=True)
                )
            yield column

    def _scan_sample(self) -> Iterator[DistinctValues]:
        """Matching so many values is only worth the time for a rigid pattern, not free text."""
        size = min(SAMPLED_ROWS, int(SAMPLED_BYTES / max(1, self._cell_bytes())) + 1)
        cells = self._cells.take(np.arange(0, len(self._cells), len(self._cells) // size + 1))
        text, counts = as_text(cells.combine_chunks()).drop_null().value_counts().flatten()
        sampled = Counts(text, counts.to_numpy())
        self._patterns = self._find_patterns(sampled)
        self._count_shapes(sampled)
        self._shapes_complete = False
        if self._whole.data_type == "string" and self._patterns[0].is_rigid:
            for column in self.all_parts():
                self._count_patterns(column)
                yield column
            return
        self._count_patterns(self._column(sampled))
        if self._whole.data_type in ORDERED_TYPES:
            yield from self.all_parts()
        self.is_long_free_text = self._whole.data_type == "string"

    def all_parts(self) -> Iterator[DistinctValues]:
        """Every part, without counting it again. Call it once `parts` has been read."""
        return map(self._column, filter(len, self._whole.parts()))

    def _column(self, part: Counts) -> DistinctValues:
        facts = self._has_raw_text, self._plain, self._whole_sample
        return DistinctValues(self._whole, part, self._patterns, self._table, *facts)

    def _find_patterns(self, part: Counts) -> list[Structure]:
        blank = is_blank(part.text)
        if not blank.any():
            return find_patterns(part.text, part.counts, self._domains)
        return find_patterns(part.text.filter(~blank), part.counts[~blank], self._domains)

    def _count_patterns(self, column: DistinctValues) -> None:
        for index in range(NO_PATTERN, len(self._patterns)):
            counts = np.where(column.pattern_of == index, column.counts, 0)
            self._rows[index] += int(counts.sum())
            if index != NO_PATTERN and self._rows[index] and index not in self._examples:
                self._examples[index] = column.text[int(counts.argmax())].as_py()

    def _count_amounts(self, column: DistinctValues) -> None:
        if column.data_type in NUMBER_TYPES:
            self._zeros += int(column.counts[column.numbers == 0].sum())
        elif column.holds_amounts and (chosen := fits(column.text, AMOUNT)).any():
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


def _sorted_samples(ordered: SortedColumn) -> Iterator[SortedSample]:
    for keys, counts in (load() for load in ordered.runs):
        yield SortedSample.of(numbers_of(ordered.codec.values(keys)), counts)
