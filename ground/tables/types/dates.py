"""Dates, timestamps and times of day. Each is rewritten as ISO 8601, for Arrow to check."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import Layout
from ground.tables.types.formats import (
    AlternativeFormat,
    Convert,
    TextFormat,
    extract,
    normalise,
    require,
)

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_ENDING = "(?i:uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?"
# As in POSIX, a two-digit year from this one on is in the 1900s.
PIVOT_YEAR = "69"
AMBIGUOUS_YEAR = r"^(?:[45]\d|6[0-8])$"  # 45 may be a birth in 1945, or a bond due in 2045

# These patterns are read both by `re` and by Arrow's RE2.
_DAY, _MONTH = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)"
_YEAR, _FULL_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>\d{4})"
_NTH = f"{_DAY}(?:st|nd|rd|th)?"
_NAME = rf"(?P<name>(?i:{'|'.join(MONTHS)})){MONTH_ENDING}\.?"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>(?i:[ap]m))?"
)
_ZONE = r"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?"
_TIME = rf"(?:(?:T|,? +){CLOCK} ?(?P<zone>{_ZONE})?)?"

UNAMBIGUOUS_DATES = (
    rf"{_FULL_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",
    rf"{_WEEKDAY}{_NTH}[-/. ]*{_NAME}[-/, ]*{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME}[-/ ]{_NTH}[-/, ]+{_YEAR}{_TIME}",
)
DAY_FIRST = rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}{_TIME}"
MONTH_FIRST = rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}{_TIME}"
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
# 1.2.10 is more often a version, and 10-11-12 a code or a date with its year first.
NOT_A_DATE = re.compile(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d|\d+-\d+-\d\d")
ANY_DATE_OR_TIME = re.compile(
    "|".join(
        re.sub(r"\?P<\w+>", "?:", pattern) for pattern in (*UNAMBIGUOUS_DATES, DAY_FIRST, CLOCK)
    )
)
ZONED = re.compile(f":.*(?:{_ZONE})$")


def date_formats(sample: Sequence[str], layout: Layout) -> Iterator[TextFormat]:
    """The formats that a column which begins with `sample` may have, likeliest first."""
    first = sample[0]
    if not all(map(ANY_DATE_OR_TIME.fullmatch, sample)):
        return
    if re.fullmatch(CLOCK, first):
        yield TextFormat("time", _times)
        return
    zone = "UTC" if ZONED.search(first) else None
    kinds = [] if ":" in first else [("date", pa.date32())]
    kinds += [("timestamp", pa.timestamp(unit, zone)) for unit in ("us", "ns")]
    if ISO.fullmatch(first):
        yield from (TextFormat(name, partial(_iso, kind)) for name, kind in kinds)
    for name, kind in kinds:
        for pattern in UNAMBIGUOUS_DATES:
            if match := re.fullmatch(pattern, first):
                yield TextFormat(name, _converter(pattern, kind), _century_note(match))
        match = re.fullmatch(DAY_FIRST, first)
        if match and (layout.day_first is not None or not NOT_A_DATE.fullmatch(first)):
            yield from _either_order(name, kind, match, layout.day_first)


def _either_order(
    name: str, kind: pa.DataType, first: re.Match[str], pinned: bool | None
) -> Iterator[TextFormat]:
    day_first, month_first = _converter(DAY_FIRST, kind), _converter(MONTH_FIRST, kind)
    note = _century_note(first)
    if pinned is not None:
        yield TextFormat(name, day_first if pinned else month_first, note)
        return
    ambiguity = (
        "Ambiguous dates, kept as text: each could be day-first or month-first. "
        "Pin day_first in the source's layout."
    )
    yield TextFormat(name, day_first, note, AlternativeFormat(month_first, ambiguity))
    yield TextFormat(name, month_first, note)


def has_ambiguous_year(text: str) -> bool:
    matches = (re.fullmatch(pattern, text) for pattern in (*UNAMBIGUOUS_DATES, DAY_FIRST))
    return any(match and re.match(AMBIGUOUS_YEAR, match["year"]) for match in matches)


def _century_note(first: re.Match[str]) -> str | None:
    return "Two-digit years are read as 1969 to 2039." if len(first["year"]) == 2 else None


def _iso(kind: pa.DataType, text: pa.Array) -> pa.Array:
    return normalise(text).cast(kind)


def _converter(pattern: str, kind: pa.DataType) -> Convert:
    def convert(text: pa.Array) -> pa.Array:
        parts = extract(normalise(text), pattern)
        if kind == pa.date32():
            require(pc.equal(parts["hour"], ""))
            return _iso_date(parts).cast(kind)
        zone = pc.replace_substring_regex(parts["zone"], "UTC|GMT", "Z")
        return _joined(_iso_date(parts), "T", _iso_clock(parts), zone).cast(kind)

    return convert


def _times(text: pa.Array) -> pa.Array:
    clock = _iso_clock(extract(normalise(text), CLOCK))
    return _joined("1970-01-01T", clock).cast(pa.timestamp("us")).cast(pa.time64("us"))


def _iso_date(parts: dict[str, pa.Array]) -> pa.Array:
    year, month = parts["year"], parts.get("month")
    require(pc.invert(pc.match_substring_regex(year, AMBIGUOUS_YEAR)))
    century = pc.if_else(pc.greater_equal(year, PIVOT_YEAR), "19", "20")
    year = pc.if_else(pc.equal(pc.binary_length(year), 2), _joined(century, year), year)
    if month is None:
        month = pc.add(pc.index_in(pc.ascii_lower(parts["name"]), pa.array(MONTHS)), 1)
    return _joined(year, "-", _two_digits(month), "-", _two_digits(parts["day"]))


def _iso_clock(parts: dict[str, pa.Array]) -> pa.Array:
    hour, half = _two_digits(parts["hour"]).cast(pa.int32()), pc.ascii_lower(parts["half"])
    require(pc.or_(pc.equal(half, ""), pc.less_equal(hour, 12)))
    hour = pc.if_else(pc.and_(pc.not_equal(half, ""), pc.equal(hour, 12)), 0, hour)
    hour = pc.if_else(pc.equal(half, "pm"), pc.add(hour, 12), hour)
    minute, second = _two_digits(parts["minute"]), _two_digits(parts["second"])
    fraction = pc.ascii_rpad(parts["fraction"], 1, "0")
    return _joined(_two_digits(hour), ":", minute, ":", second, ".", fraction)


def _two_digits(numbers: pa.Array) -> pa.Array:
    return pc.ascii_lpad(numbers.cast(pa.string()), 2, "0")


def _joined(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")
