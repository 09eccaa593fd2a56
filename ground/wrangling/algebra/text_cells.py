"""The cells of a text file in a query, which have both a value and the text that was written.

Operations use the value. A cell that is only selected keeps its text, so 3.10 is never made 3.1.
"""

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import Layout
from ground.model.null_markers import NULL_MARKERS
from ground.tables import infer_type
from ground.tables.nested.values import to_text
from ground.wrangling.algebra.conversion import null_unless
from ground.wrangling.algebra.decimals import as_decimals

_FIELDS = ["\ufdd1value", "\ufdd1text"]  # Unicode reserves the first character for a program's use
_NULL_MARKERS = pa.array(sorted(NULL_MARKERS))


def with_text(values: pa.Array, text: pa.Array) -> pa.Array:
    """The values with their text, or alone if they would be written as it anyway."""
    if _is_written_as(values, text):
        return values
    return pa.StructArray.from_arrays([values, text], _FIELDS, mask=values.is_null())


def has_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_struct(cells.type) and cells.type.names == _FIELDS)


def value_of(cells: pa.Array) -> pa.Array:
    return cells.flatten()[0] if has_text(cells) else cells


def text_of(cells: pa.Array) -> pa.Array:
    """The text of the cells that are not null, if it is known, and otherwise their values."""
    return cells.flatten()[1] if has_text(cells) else cells


def as_selected(cells: pa.Array, keep_markers: bool) -> pa.Array:
    """The cells in the type that prints as they were written: their own, a decimal, or text.

    A word for null, such as NA, becomes null unless `keep_markers`.
    """
    if not has_text(cells):
        return cells
    values, text = value_of(cells), cells.field(1) if keep_markers else text_of(cells)
    if _is_written_as(values, text):
        return values
    text = null_unless(text, pc.not_equal(text, ""))
    decimals = as_decimals(text) if pa.types.is_floating(values.type) else None
    if decimals is None or not _is_written_as(decimals, text):
        return text
    return decimals if text.cast(values.type).equals(values) else text  # 1.500 may be 1500


def _is_written_as(values: pa.Array, text: pa.Array) -> bool:
    return bool(to_text(values).fill_null("").equals(text.fill_null("")))


def without_null_markers(cells: pa.Array, layout: Layout) -> pa.Array:
    """Raw text with null for each word that a profile counts as null, such as NA."""
    if cells.type != pa.string():
        return cells
    if not pc.is_in(pc.utf8_trim_whitespace(cells), _NULL_MARKERS).true_count:
        return cells
    coded = cells.dictionary_encode()
    is_value = infer_type(coded.dictionary, layout).values.is_valid()
    return null_unless(cells, is_value.take(coded.indices))
