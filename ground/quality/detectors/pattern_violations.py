"""Values that break a column's structure."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.column_names import is_identifier, is_label
from ground.model.shapes import shape_of
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values, such_as
from ground.structure.columns import MIN_PATTERN_VALUES, DistinctValues
from ground.structure.domains.base import Mask, fits
from ground.structure.domains.basic import DECIMAL
from ground.structure.patterns import NO_PATTERN
from ground.structure.shapes import count_shapes

MIN_ROWS = 8
# If a structure was seen in few distinct values, only a value this rare violates it.
RARE = 0.01
CATEGORY_ROWS = 3
MAX_CATEGORIES = 60
# A value in RECURRING rows is a category, unless it is only punctuation or is another category with
# something added. With more than FEW_CATEGORIES, it must also be as long as one of them.
FEW_CATEGORIES = 20
RECURRING = 5
# By number of patterns. The more a column has, the likelier that a violation is just one more.
MAX_SHARE = (0.3, 0.15, 0.04, 0.01)
# Typos make a few shapes for each position in a value. More are a sign of free text.
SHAPES_PER_POSITION = 10

# With this many lists of valid values, the column is meant to hold lists.
MIN_LISTS = 3
# The first or last of a set of ranges, such as 250K+ or "under 18".
_AMOUNT = r"[$€£]?[0-9][0-9,.]* ?[a-z%]*"
_OPEN_ENDED = (
    rf"(?i:(?:[<>≤≥]=?|over|under|above|below|(?:more|less) than) ?{_AMOUNT}"
    rf"|{_AMOUNT} ?(?:\+|(?:or|and) [a-z]+))"
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    patterns = column.patterns
    if column.data_type != "string" or column.rows < MIN_ROWS or not column.pattern_of.any():
        return
    if column.holds_amounts and not (len(patterns) > 1 and is_label(column.whole.name)):
        # Among amounts, no other pattern is valid: it keeps the column from being added up.
        violations = ~fits(column.text, f"{DECIMAL.pattern}|{patterns[0].regex}") & ~column.blank
        patterns = patterns[:1]
    elif all(pattern.is_rigid for pattern in patterns) and (column.pattern_of == NO_PATTERN).any():
        violations = _violations(column)
    else:
        return
    if violations.any() and len(column.counts) <= MAX_CATEGORIES:
        violations &= ~_categories(column, violations)
    if violations.any():
        violations[violations] = ~_conventions(column, column.text.filter(violations))
    share = column.share(violations)
    if 0 < share <= MAX_SHARE[len(patterns) - 1]:
        reason = f"Does not look like the other values{such_as(column, column.pattern_of == 0)}."
        confidence = round(0.95 - share - 0.1 * (len(patterns) - 1), 2)
        cause = DiscrepancyReason("structure", "", reason, confidence)
        yield from flag_values(column, violations, cause)


def _violations(column: DistinctValues) -> Mask:
    """The values that fit no pattern, even loosely. None, if they show it to be free text."""
    fitting = column.pattern_of != NO_PATTERN
    loose = "|".join(p.loosened(any_length=len(column.patterns) > 1).regex for p in column.patterns)
    violations: Mask = ~fitting & ~column.blank & ~fits(column.text, loose)
    if is_identifier(column.whole.name):
        # An id that is made from a name keeps its punctuation, as o'neipa01 does.
        violations &= ~fits(pc.replace_substring_regex(column.text, "[-._']", "a"), loose)
    if fitting.sum() < MIN_PATTERN_VALUES:
        violations &= column.counts <= RARE * column.rows
    if column.share(violations) > RARE:
        length = len(shape_of(column.text[int(fitting.argmax())].as_py()))
        limit = SHAPES_PER_POSITION * (length + 1)
        _, are_few = count_shapes(column.text.filter(violations), column.counts[violations], limit)
        violations &= are_few
    return violations


def _conventions(column: DistinctValues, violations: pa.Array) -> Mask:
    """Which violations are ways to say what the pattern cannot: `75+` among ages, or a list."""
    open_ended = fits(violations, _OPEN_ENDED) & column.holds_amounts
    one = f"(?:{column.patterns[0].regex})"
    lists = fits(violations, rf"{one}(?:(?:, | ?[;|] ?){one})+")
    found: Mask = (open_ended & (open_ended.sum() <= 2)) | (lists & (lists.sum() >= MIN_LISTS))
    return found


def _categories(column: DistinctValues, violations: Mask) -> Mask:
    """In a column of few values, the violations that are categories like the others."""
    typical = np.median(column.counts[~violations]) if not violations.all() else 0
    if typical < CATEGORY_ROWS:
        return np.zeros(len(violations), bool)
    found: Mask = fits(column.text, _OPEN_ENDED)
    if not column.holds_amounts:
        found |= column.counts >= typical / 2
    usual = list(filter(None, column.text.filter(~violations).to_pylist()))
    for index in np.flatnonzero(violations & (column.counts >= RECURRING)).tolist():
        text = column.text[index].as_py()
        is_like_a_code = not column.holds_amounts and len(text) in map(len, usual)
        is_alike = len(violations) <= FEW_CATEGORIES or is_like_a_code
        is_a_word = any(map(str.isalnum, text))
        found[index] |= is_alike and is_a_word and not any(one in text for one in usual)
    return found
