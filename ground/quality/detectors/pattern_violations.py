"""Values that break a column's structure."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ground.model.column_names import is_identifier, is_label
from ground.model.shapes import shape_of
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, suspect
from ground.structure.columns import FIRM_VALUES, DistinctValues
from ground.structure.domains.base import Mask, fits
from ground.structure.domains.basic import DECIMAL
from ground.structure.patterns import STRAY
from ground.structure.shapes import count_shapes

MIN_ROWS = 8
# Where the structure is not firm, only a value this rare is a stray.
RARE = 0.01
CATEGORY_ROWS = 3
MAX_CATEGORIES = 60
# A value that recurs this often is a category, however rare beside the others, unless it is only
# marks, or one of them with something added. Past a few, it must also be as long as one.
FEW_CATEGORIES = 20
RECURRING = 5
# By the number of forms: the more a column has, the likelier that its strays are just further ones.
MAX_SHARE = (0.3, 0.15, 0.04, 0.01)
# Slips of the keys make a few shapes at each place in a value. More are a sign of free text.
SHAPES_PER_PLACE = 10

# The first or last of a set of brackets, such as 250K+ or "under 18".
_AMOUNT = r"[$€£]?[0-9][0-9,.]* ?[a-z%]*"
_OPEN_ENDED = (
    rf"(?i:(?:[<>≤≥]=?|over|under|above|below|(?:more|less) than) ?{_AMOUNT}"
    rf"|{_AMOUNT} ?(?:\+|(?:or|and) [a-z]+))"
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    forms = column.forms
    if column.data_type != "string" or column.rows < MIN_ROWS or not column.form_of.any():
        return
    if column.holds_amounts and not (len(forms) > 1 and is_label(column.whole.name)):
        # Among amounts, no other form is legitimate: it keeps the column from being added up.
        strays = ~fits(column.text, f"{DECIMAL.pattern}|{forms[0].regex}") & ~column.blank
        forms = forms[:1]
    elif all(form.is_rigid for form in forms) and (column.form_of == STRAY).any():
        strays = _misfits(column)
    else:
        return
    if strays.any() and len(column.counts) <= MAX_CATEGORIES:
        strays &= ~_categories(column, strays)
    share = column.share(strays)
    if 0 < share <= MAX_SHARE[len(forms) - 1]:
        reason = f"Does not fit the column's structure, {' | '.join(map(str, forms))}."
        confidence = round(0.95 - share - 0.1 * (len(forms) - 1), 2)
        yield from suspect(column, strays, DiscrepancyReason("structure", "", reason, confidence))


def _misfits(column: DistinctValues) -> Mask:
    """The values that no form takes, even loosely. None if they show the column to be free-form."""
    fitting = column.form_of != STRAY
    loose = "|".join(form.loosened(any_length=len(column.forms) > 1).regex for form in column.forms)
    strays: Mask = ~fitting & ~column.blank & ~fits(column.text, loose)
    if is_identifier(column.whole.name):
        # An id that is made from a name keeps its marks, as o'neipa01 does.
        strays &= ~fits(pc.replace_substring_regex(column.text, "[-._']", "a"), loose)
    if fitting.sum() < FIRM_VALUES:
        strays &= column.counts <= RARE * column.rows
    if column.share(strays) > RARE:
        places = len(shape_of(column.text[int(fitting.argmax())].as_py()))
        limit = SHAPES_PER_PLACE * (places + 1)
        _, are_few = count_shapes(column.text.filter(strays), column.counts[strays], limit)
        strays &= are_few
    return strays


def _categories(column: DistinctValues, strays: Mask) -> Mask:
    """In a column of few values, the strays that are categories like the others."""
    typical = np.median(column.counts[~strays]) if not strays.all() else 0
    if typical < CATEGORY_ROWS:
        return np.zeros(len(strays), bool)
    found: Mask = fits(column.text, _OPEN_ENDED)
    if not column.holds_amounts:
        found |= column.counts >= typical / 2
    usual = list(filter(None, column.text.filter(~strays).to_pylist()))
    for place in np.flatnonzero(strays & (column.counts >= RECURRING)).tolist():
        text = column.text[place].as_py()
        is_like_a_code = not column.holds_amounts and len(text) in map(len, usual)
        is_alike = len(strays) <= FEW_CATEGORIES or is_like_a_code
        is_a_word = any(map(str.isalnum, text))
        found[place] |= is_alike and is_a_word and not any(one in text for one in usual)
    return found
