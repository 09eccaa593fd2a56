"""A column as detectors see it: its distinct values, their counts and the pattern of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.null_markers import PLACEHOLDERS
from ground.profiling import ColumnCounts, Counts, TableCounts
from ground.structure.domains.base import Mask, mask
from ground.structure.patterns import assign_patterns
from ground.structure.sorted_sample import SortedSample, numbers_of
from ground.structure.structures import Structure
from ground.tables.buffers import Floats, Integers

NUMBER_TYPES = ("integer", "float", "decimal")
ORDERED_TYPES = (*NUMBER_TYPES, "date", "timestamp")
MANY_CODES = 1000  # among this many codes, two look alike by chance
# A structure seen in fewer distinct values may be an accident of a few categories.
MIN_PATTERN_VALUES = 8
# The first pattern must cover this share of rows, since many rare values alone can set it.
MAIN_SHARE = 0.25
BLANKS = pa.array(sorted(PLACEHOLDERS))


@dataclass(eq=False)
class DistinctValues:
    """Distinct values of one column: all of them, unless it is huge and comes in several parts."""

    whole: ColumnCounts
    distinct: Counts
    patterns: Sequence[Structure]
    table: TableCounts
    has_raw_text: bool
    """Whether the source holds text, so that `text` needs no conversion."""
    plain: bool
    """Whether it holds numbers with no unit and no separators."""
    whole_sample: SortedSample | None = None
    """A sample of the whole column, if it comes in several parts."""

    @property
    def data_type(self) -> str:
        return self.whole.data_type

    @property
    def text(self) -> pa.Array:
        return self.distinct.text

    @property
    def counts(self) -> Integers:
        return self.distinct.counts

    @cached_property
    def rows(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def blank(self) -> Mask:
        """Which values are words for a missing value."""
        return is_blank(self.text)

    @cached_property
    def pattern_of(self) -> Integers:
        """For each value, the index in `patterns` of its pattern, or NO_PATTERN."""
        return assign_patterns(self.text, self.patterns)

    @cached_property
    def is_rigid(self) -> bool:
        """Whether the first pattern is one of numbers or codes, and covers enough of the rows."""
        return self.patterns[0].is_rigid and self.share(self.pattern_of == 0) >= MAIN_SHARE

    @cached_property
    def is_uniform(self) -> bool:
        """Whether every value fits a strict first pattern, so none has an odd character."""
        return self.patterns[0].is_strict and not self.pattern_of.any()

    @cached_property
    def unexplained(self) -> pa.Array:
        """The values that could hold any character: all but those of a strict first pattern."""
        return self.text.filter(self.pattern_of != 0) if self.patterns[0].is_strict else self.text

    @property
    def has_many_codes(self) -> bool:
        """Whether it holds so many numbers or codes that one is like another by chance."""
        return self.patterns[0].is_rigid and self.whole.distinct_count > MANY_CODES

    @cached_property
    def holds_amounts(self) -> bool:
        """Whether it is a column of numbers that a few other values keep typed as text."""
        if self.data_type != "string" or not self.patterns[0].is_number:
            return False
        return self.is_rigid and bool((self.pattern_of == 0).sum() >= MIN_PATTERN_VALUES)

    @cached_property
    def numbers(self) -> Floats:
        """The values of a column of one of the ORDERED_TYPES."""
        return numbers_of(self.distinct.values)

    @cached_property
    def sample(self) -> SortedSample:
        """A sorted sample of the `numbers` of the whole column."""
        return self.whole_sample or SortedSample.of(self.numbers, self.counts)

    def share(self, chosen: Mask | Integers) -> float:
        """The share of this part's rows that hold the chosen values."""
        return int(self.counts[chosen].sum()) / self.rows


def is_blank(text: pa.Array) -> Mask:
    """Which values are words for a missing value, in any letter case."""
    return mask(pc.is_in(pc.ascii_lower(text), BLANKS))
