"""Dates and times that a database can hold and most programs cannot: infinity, 20222, 24:00.

MySQL's dates with a zero day or month are among them.
"""

from collections.abc import Iterator

import pyarrow.compute as pc

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import fits

_DAY, _CLOCK = r"-[0-9]{2}-[0-9]{2}", r"[0-9]{2}:[0-9]{2}:[0-9]{2}[-+.:0-9]*"
_TIME = f"(?:[ T]{_CLOCK}(?: UTC)?)?"
_BAD_DATE = f"(?:(?:[+]?[0-9]{{5,7}}|-[0-9]{{4,7}}|0000){_DAY}|[0-9]{{4}}-(?:00-..|..-00))"
_OUT_OF_RANGE = f"-?infinity|{_BAD_DATE}{_TIME}|[0-9]{{4}}{_DAY}{_TIME} BC|24:00:00[-+.:0-9]*"
_OF_THE_KIND = f"{_OUT_OF_RANGE}|[0-9]{{4}}{_DAY}{_TIME}|{_CLOCK}"
FIRST_VALUES = 8  # enough to rule out other text before all of it is matched

_REASON = DiscrepancyReason(
    "invalid", "out_of_range", "Is a date or time that most programs cannot hold.", 0.9
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type != "string" or not fits(column.text[:FIRST_VALUES], _OF_THE_KIND).any():
        return
    # A duration is written like a time, and may pass 24 hours.
    is_duration = pc.match_substring_regex(column.text, "^(2[5-9]|[3-9][0-9]):").true_count
    if not is_duration and (fits(column.text, _OF_THE_KIND) | column.blank).all():
        yield from flag_values(column, fits(column.text, _OUT_OF_RANGE), _REASON)
