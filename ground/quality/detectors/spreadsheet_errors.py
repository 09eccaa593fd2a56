"""What a spreadsheet makes of a value: 3-12 as a date, a long code as 1.23E+11, or #REF!."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import fits, mask

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_AS_DATE = f"[0-9]{{1,2}}-{_MONTH}|{_MONTH}-[0-9]{{2}}"
_ROUNDED = r"[1-9](?:\.[0-9]{1,5})?E\+[12][0-9]"
_FORMULA_ERROR = r"#(?:REF!|VALUE!|DIV/0!|NUM!|NULL!|SPILL!|CALC!|NAME\?|#{3,})"
# Past this share of rows, it is how the column is meant to be written.
MAX_SHARE = 0.4

_DATED = DiscrepancyReason(
    "invalid", "spreadsheet_date", "Looks like a value that a spreadsheet turned into a date.", 0.85
)
_SHORTENED = DiscrepancyReason(
    "invalid", "spreadsheet_number", "Looks like a number that a spreadsheet rounded.", 0.85
)
_FAILED = DiscrepancyReason(
    "invalid", "spreadsheet_error", "Is a spreadsheet's error message.", 0.95
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type != "string":
        return
    yield from detect_formula_errors(column)  # even if every cell holds one
    if column.is_uniform or not fits(column.unexplained, f"{_AS_DATE}|{_ROUNDED}").any():
        return
    for regex, cause in ((_AS_DATE, _DATED), (_ROUNDED, _SHORTENED)):
        chosen = fits(column.text, regex)
        if column.share(chosen) <= MAX_SHARE and not column.patterns[0].is_number:
            yield from flag_values(column, chosen, cause)


def detect_formula_errors(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """Quick enough for any amount of text."""
    marked = np.flatnonzero(mask(pc.starts_with(column.text, "#")))
    yield from flag_values(column, marked[fits(column.text.take(marked), _FORMULA_ERROR)], _FAILED)
