"""In a column of words, a value with no letters, or in a letter case that no other has."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import Mask, contains, mask
from ground.structure.domains.basic import LETTER

# A column has a usual letter case if it has this many values, and all but a RARE share keep it.
MIN_VALUES = 30
RARE = 0.02
# Clear signs of an error are flagged even in up to this share of rows.
MAX_SHARE = 0.25
CATEGORY_ROWS = 8

# A small letter among capitals, but not a plural, 1st, or the start of a surname.
_LOWER_AMONG_UPPER = "[A-Z]{2}[a-rt-z]|[a-z][A-Z]{2}"
_SURNAME = r"\b(?:Mc|Mac|De|Di|Du|La|Le|Van)[A-Z]"
_LONGER_THAN_AN_ACRONYM = "[A-Z]{7}"

_CASE = DiscrepancyReason("characters", "case", "Differs in letter case from most values.", 0.65)
_NO_LETTERS = DiscrepancyReason("characters", "letters", "Has no letters, unlike most values.", 0.6)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type != "string" or column.is_rigid or column.rows < MIN_VALUES:
        return
    if column.is_uniform:
        return
    lettered = contains(column.text, f"[{LETTER}]")
    if not lettered.all() and _expects_letters(column, lettered):
        yield from flag_values(column, ~lettered & ~column.blank, _NO_LETTERS)
    if len(column.counts) >= MIN_VALUES:
        odd = _in_another_case(column, lettered & ~column.blank)
        if column.share(odd) <= MAX_SHARE:
            yield from flag_values(column, odd, _CASE)


def _expects_letters(column: DistinctValues, lettered: Mask) -> bool:
    """A title or a model name may be a number. One of a few categories hardly ever is."""
    others = ~lettered & ~column.blank
    if not others.any() or not lettered.any():
        return False
    if column.counts[lettered].mean() >= CATEGORY_ROWS:
        return bool(column.counts[others].mean() < 2 and column.share(others) <= MAX_SHARE)
    with_digits = lettered & contains(column.text, "[0-9]")
    return column.share(others) <= RARE and column.share(with_digits) <= RARE / 4


def _in_another_case(column: DistinctValues, lettered: Mask) -> Mask:
    text = column.text
    upper, lower = mask(pc.utf8_is_upper(text)) & lettered, mask(pc.utf8_is_lower(text)) & lettered
    mixed = lettered & ~upper & ~lower
    if column.share(upper) > 0.5:
        odd_letter = mixed & contains(text, _LOWER_AMONG_UPPER) & ~contains(text, _SURNAME)
        return odd_letter | lower if column.share(lower | mixed) <= RARE else odd_letter
    if column.share(lower) > 1 - RARE:
        return upper
    if column.share(mixed) > 1 - RARE:
        all_capitals = upper & contains(text, _LONGER_THAN_AN_ACRONYM)
        capitalised = column.share(contains(text, "^[A-Z]")) > 1 - RARE
        return all_capitals | (lower & contains(text, "^[a-z]")) if capitalised else all_capitals
    return np.zeros(len(text), bool)
