"""A column as detectors see it: its distinct values, their counts and the form that each takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.null_markers import PLACEHOLDERS
from ground.profiling import ColumnCounts, Counts, TableCounts
from ground.structure.domains.base import Mask, mask
from ground.structure.patterns import assign_forms
from ground.structure.sorted_sample import Scale, numbers_of
from ground.structure.structures import Structure
from ground.tables.buffers import Floats, Integers

NUMBER_TYPES = ("integer", "float", "decimal")
SCALED_TYPES = (*NUMBER_TYPES, "date", "timestamp")
MANY_CODES = 1000
# A structure seen in fewer distinct values may be an accident of a few categories.
FIRM_VALUES = 8
# Many rare values can set the first form, though a few common ones hold nearly all the rows.
MAIN_SHARE = 0.25
BLANKS = pa.array(sorted(PLACEHOLDERS))


@dataclass(eq=False)
class DistinctValues:
    """Distinct values of one column: all of them, unless it is huge and comes in several parts."""

    whole: ColumnCounts
    distinct: Counts
    forms: Sequence[Structure]
    table: TableCounts
    spelled: bool
    """Whether the source holds text, so that `text` is at hand and need not be made."""
    plain: bool
    """Whether it holds numbers with no unit and no separators."""
    overview: Scale | None = None
    """The scale of the whole of a column that comes in several parts."""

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
    def form_of(self) -> Integers:
        """The place in `forms` of each value's form, or STRAY."""
        return assign_forms(self.text, self.forms)

    @cached_property
    def is_rigid(self) -> bool:
        """Whether its first form is that of numbers or codes, and is no small minority."""
        return self.forms[0].is_rigid and self.share(self.form_of == 0) >= MAIN_SHARE

    @cached_property
    def is_uniform(self) -> bool:
        """Whether every value fits the first form, and that leaves no room for a stray mark."""
        return self.forms[0].is_strict and not self.form_of.any()

    @cached_property
    def unexplained(self) -> pa.Array:
        """The text in which anything may lurk: all but what fits a strict first form."""
        return self.text.filter(self.form_of != 0) if self.forms[0].is_strict else self.text

    @property
    def has_many_codes(self) -> bool:
        """Whether it holds so many numbers or codes that one is like another by chance."""
        return self.forms[0].is_rigid and self.whole.distinct_count > MANY_CODES

    @cached_property
    def holds_amounts(self) -> bool:
        """Whether it is text that would be numbers, but for some of its values."""
        if self.data_type != "string" or not self.forms[0].is_number:
            return False
        return self.is_rigid and bool((self.form_of == 0).sum() >= FIRM_VALUES)

    @cached_property
    def numbers(self) -> Floats:
        """The values of a column of one of the SCALED_TYPES."""
        return numbers_of(self.distinct.values)

    @cached_property
    def scale(self) -> Scale:
        """How the `numbers` of the whole column are spread."""
        return self.overview or Scale.of(self.numbers, self.counts)

    def share(self, chosen: Mask | Integers) -> float:
        """The share of this part's rows that hold the chosen values."""
        return int(self.counts[chosen].sum()) / self.rows


def is_blank(text: pa.Array) -> Mask:
    """Which values are words for a missing value, in any letter case."""
    return mask(pc.is_in(pc.ascii_lower(text), BLANKS))
