"""Values of a masked column that a stray or missing delimiter has moved into its neighbours."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from ground.catalog.privacy.pii_detection import ValuesByColumn
from ground.model.labels import ORDINARY
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.shapes import shape_of
from ground.model.words import header_words

MAX_SHIFT = 2  # how many columns a value may have moved
_RAGGED_ROWS = re.compile(r"Rows with .*\bcells\b.*: ([\d,]+)\.")  # as the reader's notes say it


def misplaced_values(
    analysis: Analysis, shown: ValuesByColumn, labels: Mapping[str, str]
) -> dict[str, frozenset[str]]:
    """The values, of those `shown` in unmasked columns, that may belong to a masked one.

    They are flagged and look like the masked column's values or, in a table with ragged rows, they
    are no more common than those rows. There, a cell may also have run into the masked one.
    """
    columns, notes = analysis.profile.columns, analysis.profile.notes
    ragged = sum(int(m[1].replace(",", "")) for m in map(_RAGGED_ROWS.match, notes) if m)
    masked = {at: c for at, c in enumerate(columns) if labels.get(c.name, ORDINARY) != ORDINARY}
    found = {}
    for at, column in enumerate(columns):
        shift = MAX_SHIFT if header_words(column.name) else len(columns)  # one added for long rows
        near = [other for place, other in masked.items() if abs(place - at) <= shift]
        later = [other for place, other in masked.items() if place > at and ragged]
        if not (near or later) or column.name in labels:
            continue
        flagged = {d.value for d in analysis.findings.examples if d.column == column.name}
        rare = _rare_values(analysis, column, shown[column.name], ragged) if ragged else ()
        found[column.name] = frozenset(
            value
            for value in shown[column.name]
            if (value in flagged or value in rare)
            and (
                any(_could_be_in(analysis, other, value, value in rare) for other in near)
                or any(_could_have_run_into(analysis, column, other, value) for other in later)
            )
        )
    return {name: values for name, values in found.items() if values}


def _rare_values(
    analysis: Analysis, column: ColumnProfile, values: Collection[str], rows: int
) -> set[str]:
    counts = Counter({each.value: each.count for each in column.frequent})
    counts |= Counter(analysis.findings.categories.get(column.name, {}))
    return {value for value in values if counts[value] <= rows}


def _could_be_in(analysis: Analysis, column: ColumnProfile, value: str, is_ragged: bool) -> bool:
    """A column of numbers could hold one near its range. Text is judged by shape and length."""
    shape, trace = shape_of(value), analysis.findings.traces.get(column.name)
    if column.quantiles and shape in ("9", "-9"):
        return _is_near(
            float(value), min(column.quantiles.values()), max(column.quantiles.values())
        )
    shapes = trace.shapes if trace else {}
    if is_ragged and column.data_type == "string":
        return shape in shapes or shape not in ("9", "-9")
    fits = (column.min_col_len or 0) <= len(value) <= (column.max_col_len or len(value))
    return (shape in shapes and fits) or (_is_mixed(shape) and any(map(_is_mixed, shapes)))


def _could_have_run_into(
    analysis: Analysis, column: ColumnProfile, masked: ColumnProfile, value: str
) -> bool:
    """Whether a value is unusual in its column, and long enough to hold a masked one as well."""
    trace = analysis.findings.traces.get(column.name)
    usual = max(trace.shapes, key=trace.shapes.__getitem__, default="") if trace else ""
    both = (column.min_col_len or 0) + (masked.min_col_len or 0)
    return shape_of(value) != usual and len(value) >= both


def _is_near(number: float, low: float, high: float) -> bool:
    return low - abs(low) / 2 <= number <= high + abs(high)


def _is_mixed(shape: str) -> bool:
    """Passwords and codes mix letters and digits, and each may have a shape of its own."""
    return "9" in shape and "a" in shape.lower()
