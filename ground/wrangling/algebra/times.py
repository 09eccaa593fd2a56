"""Dates and times, to and from text and epochs."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.model.layout import UNPINNED
from ground.tables.types.dates import DAY_FIRST
from ground.wrangling.algebra.conversion import (
    INSTANT,
    LOCAL_TIME,
    as_time,
    by_distinct,
    null_unless,
)
from ground.wrangling.algebra.limits import check_limits

# In microseconds, the years 1 to 9999, beyond which Python has no dates.
EARLIEST, LATEST = -62_135_596_800e6, 253_402_300_799e6
# Arrow reads 30 February as 1 or 2 March, so days up to this one are checked again in Python.
LAST_OVERFLOW_DAY = 3
WIDEST_DIRECTIVE = 24  # the longest output of a strftime directive, which is that of %c
MONTHS = 12
DATES_SOUGHT = 1000  # a column with no date in this many rows is taken to have none

_SOME_TIME = datetime(2001, 2, 3, tzinfo=UTC)


def from_epoch(microseconds_each: int, numbers: pa.Array) -> pa.Array:
    microseconds = pc.round(pc.multiply(numbers.cast(pa.float64(), safe=False), microseconds_each))
    real = pc.and_(pc.greater_equal(microseconds, EARLIEST), pc.less_equal(microseconds, LATEST))
    return null_unless(microseconds, real).cast(pa.int64()).cast(INSTANT)


def is_day_first(columns: Iterable[pa.Array]) -> bool | None:
    """Whether dates such as 01/02/2024 have the day first. None unless each such column says so."""
    orders = set()
    for text in columns:
        if pc.match_substring_regex(text[:DATES_SOUGHT], f"^{DAY_FIRST}$").true_count:
            parts = pc.extract_regex(text, f"^{DAY_FIRST}$").drop_null()
            first, second = (
                pc.max(parts.field(part).cast(pa.int8())).as_py() > MONTHS
                for part in ("day", "month")
            )
            orders.add(None if first == second else first)
    return orders.pop() if len(orders) == 1 else None


def from_iso(text: pa.Array) -> pa.Array:
    """A time that names no zone is taken to be in UTC."""
    iso = null_unless(text, pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d"))
    return as_time(iso, UNPINNED).cast(INSTANT)


def parse_time(text: pa.Array, pattern: str) -> pa.Array:
    """Read text by a `strptime` format. A time that names its zone is given in UTC."""
    # Checked here, since Arrow crashes on an empty format.
    if "%" not in pattern or not _strptime(_SOME_TIME.strftime(pattern), pattern):
        raise Invalid(f'"{pattern}" is not a format for times, such as "%d/%m/%Y %H:%M".')
    return by_distinct(partial(_parse_distinct, pattern), text)


def _parse_distinct(pattern: str, text: pa.Array) -> pa.Array:
    times = pc.strptime(text, pattern, "us", error_is_null=True).cast(LOCAL_TIME)
    sure = pc.and_(pc.greater(pc.day(times), LAST_OVERFLOW_DAY), pc.greater(pc.year(times), 999))
    doubtful = pc.invert(sure.fill_null(False))
    checked = [_strptime(value, pattern) for value in text.filter(doubtful).to_pylist()]
    return pc.replace_with_mask(times, doubtful, pa.array(checked, LOCAL_TIME))


def _strptime(text: str, pattern: str) -> datetime | None:
    try:
        time = datetime.strptime(text, pattern)  # noqa: DTZ007 - the text may name no zone
        return time.astimezone(UTC) if time.tzinfo else time
    except (ValueError, OverflowError, re.error):
        return None


def format_time(times: pa.Array, pattern: str) -> pa.Array:
    check_limits(len(times) * (len(pattern) + WIDEST_DIRECTIVE * pattern.count("%")))
    seconds = pc.floor_temporal(times, unit="second").cast(pa.timestamp("s", times.type.tz))
    return by_distinct(partial(pc.strftime, format=pattern), seconds)
