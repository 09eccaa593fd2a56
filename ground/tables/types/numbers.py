"""Numbers as programs print them, and as people and spreadsheets format them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import Layout
from ground.tables.buffers import text_buffers
from ground.tables.types.formats import (
    AlternativeFormat,
    Chunks,
    Convert,
    TextFormat,
    normalise,
    require,
)

MINUS = "\N{MINUS SIGN}"
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
UNIT = r"%|(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF"
# Past this a float cannot tell neighbouring whole numbers apart, so long ids would be rounded.
EXACT_FLOATS = 2.0**53
FLOAT_DIGITS, DECIMAL_DIGITS = 15, 38  # how many each always holds
CODE_WITH_E = r"^(?:\d+E|\d\d+e)\d+$"  # no program prints a number as the lot 4512E1

Parse = Callable[[Convert, pa.Array], pa.Array]  # strips the text's format, and then casts it

PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.I | re.A)
_SIGN, _GAP = f"[-+{MINUS}]", f"[{SPACES}]?"
FORMATTED = re.compile(
    rf"\(?{_SIGN}?(?:(?P<before>{UNIT}){_GAP})?[-({MINUS}]?"
    rf"[.,]?\d(?:[\d.,{APOSTROPHES}]|[{SPACES}](?=\d{{3}}))*(?:[eE][-+]?\d+)?"
    rf"(?:{_GAP}(?P<after>{UNIT}))?[-)]?",
    re.A,
)
# A mark that cannot be a thousands separator: not three digits after it, or no group before it.
_ONLY_DECIMAL = (
    r"-?(?:(?:0|\d{{4,}}|\d{{1,3}}(?:[{0}]\d{{3}})+)[{1}]\d+|\d+[{1}](?:\d\d?|\d{{4,}}))"
)
ONLY_POINT = re.compile(_ONLY_DECIMAL.format(",", "."))
ONLY_COMMA = re.compile(_ONLY_DECIMAL.format("." + SPACES, ","))


def decimal_mark(cells: Iterable[str]) -> Literal[".", ","] | None:
    """The decimal mark that some of a table's cells prove, unless others prove the other."""
    marked = [cell.strip() for cell in cells if "." in cell or "," in cell]
    point, comma = (any(map(only.fullmatch, marked)) for only in (ONLY_POINT, ONLY_COMMA))
    return None if point == comma else "." if point else ","


def units_in(sample: Sequence[str]) -> set[str]:
    matches = filter(None, map(FORMATTED.fullmatch, sample))
    return {unit for match in matches if (unit := match["before"] or match["after"])}


def number_formats(sample: Sequence[str], layout: Layout, chunks: Chunks) -> Iterator[TextFormat]:
    """The formats that a column which begins with `sample` may have, likeliest first."""
    whole = all(text.lstrip("+-").isdigit() for text in sample)
    # Only in a semicolon-separated file is "." as likely to separate thousands as decimals.
    is_ambiguous = layout.decimal is None and layout.delimiter == ";"
    plain = all(map(PLAIN.fullmatch, sample))
    if whole and plain:
        yield TextFormat("integer", partial(_plain, _integers))
    places = cache(partial(_long_places, chunks))
    if plain and layout.decimal != "," and not is_ambiguous:
        yield from _fraction_formats(_plain, places)
    if all(map(FORMATTED.fullmatch, sample)) and len(units := units_in(sample)) <= 1:
        yield from _separated_formats("".join(units), layout, is_ambiguous, places)
    if plain and (layout.decimal == "," or is_ambiguous):
        yield from _fraction_formats(_plain, places)


def _fraction_formats(parse: Parse, places: Callable[[], int]) -> Iterator[TextFormat]:
    """Floats if those lose no digit, and otherwise decimals."""
    yield TextFormat("float", partial(parse, _floats))
    if 0 < places() < DECIMAL_DIGITS:
        yield TextFormat("decimal", partial(parse, partial(_decimals, places())))


def _long_places(chunks: Chunks) -> int:
    """The most digits after a value's last mark. Zero if no value is too long for a float."""
    if not any(_long(text) for text in chunks()):
        return 0
    found = (pc.extract_regex(text, r"[.,](?P<places>\d+)\D*$").field(0) for text in chunks())
    return max(pc.max(pc.binary_length(places)).as_py() or 0 for places in found)


def _separated_formats(
    unit: str, layout: Layout, is_ambiguous: bool, places: Callable[[], int]
) -> Iterator[TextFormat]:
    note = f"The numbers are written with {unit}, and read without it." if unit else None
    alternative = None
    if layout.decimal is None and not unit.endswith(("$", "£")):
        outcome = "kept as text" if is_ambiguous else "read with a decimal point"
        alternative = AlternativeFormat(
            partial(_formatted, ",", unit, _floats),
            f"Ambiguous numbers, {outcome}: 1,234 and 1.234 can each be a thousand or about one. "
            'Pin decimal="." or decimal="," in the layout.',
            keep_as_text=is_ambiguous,
        )
    for mark in {None: ".,", ".": ".", ",": ",."}[layout.decimal]:
        parse, other = partial(_formatted, mark, unit), alternative if mark == "." else None
        yield TextFormat("integer", partial(parse, _integers), note, other)
        for found in _fraction_formats(parse, places):
            yield replace(found, note=note, alternative=other)


def _formatted(mark: str, unit: str, cast: Convert, text: pa.Array) -> pa.Array:
    text = normalise(text)
    if unit == "%":  # beside 25%, a bare 0.5 may be 50% or 0.5%
        require(pc.match_substring_regex(text, r"%|^[0.,]+$"))
    if unit:
        text = pc.replace_substring_regex(
            text, f"{_GAP}{re.escape(unit)}{_GAP}", "", max_replacements=1
        )
    separators = ("," if mark == "." else ".") + SPACES + APOSTROPHES
    # Groups of two are how lakhs and crores are written.
    grouped = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+|[1-9]\d?(?:[{separators}]\d\d)+,\d{{3}}"
    digits = rf"(?:{grouped}|\d*)(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?"
    require(pc.match_substring_regex(text, rf"^(?:{_SIGN}?{digits}|\({digits}\)|{digits}-)$"))
    negative = pc.match_substring_regex(text, f"^[-({MINUS}]|-$")
    bare = pc.replace_substring_regex(text, f"^[-({MINUS}]|[-)]$|[{separators}]", "")
    values = cast(pc.replace_substring(bare, mark, "."))
    return pc.if_else(negative, pc.negate(values), values)


def _integers(text: pa.Array) -> pa.Array:
    return _unsigned(text, b"0123456789+-").cast(pa.int64())


def _floats(text: pa.Array) -> pa.Array:
    text = _unsigned(text, b"0123456789+-.eEinftyINFTY")
    values, data = text.cast(pa.float64()), text_buffers(text)[1]
    if data.max(initial=0) > ord("9"):
        require(pc.invert(pc.match_substring_regex(text, CODE_WITH_E)))
        require(pc.equal(pc.is_inf(values), pc.match_substring(text, "inf", ignore_case=True)))
    if (pc.max(pc.abs(values)).as_py() or 0) >= EXACT_FLOATS:
        require(pc.invert(pc.match_substring_regex(text, r"^-?\d{16,}$")))
    if not fit_floats(text):
        raise ValueError("a value has more digits than a float holds")
    return values


def fit_floats(text: pa.Array) -> bool:
    """Whether a float keeps every digit of each number. Those with exponents are not checked."""
    if not (long := _long(text)):
        return True
    shortest = long.cast(pa.float64()).cast(pa.string())
    differ = pc.not_equal(long, shortest)
    pairs = zip(long.filter(differ).to_pylist(), shortest.filter(differ).to_pylist(), strict=True)
    return all("e" in a.lower() or Decimal(a) == Decimal(b) for a, b in pairs)


def _long(text: pa.Array) -> pa.Array:
    return text.filter(pc.greater(pc.binary_length(text), FLOAT_DIGITS))


def _decimals(places: int, text: pa.Array) -> pa.Array:
    return _unsigned(text, b"0123456789+-.eE").cast(pa.decimal128(DECIMAL_DIGITS, places))


def _unsigned(text: pa.Array, alphabet: bytes) -> pa.Array:
    """`text` without plus signs. Raises ValueError for a code, such as 007 or +15550100."""
    offsets, data = text_buffers(text.drop_null())
    # Two more bytes let the look at each value's start run past the last one.
    joined = data.tobytes() + b"00"
    if joined.translate(None, alphabet):
        raise ValueError("a value is not a number")
    codes, starts = np.frombuffer(joined, np.uint8), offsets[:-1]
    second = codes[starts + 1]
    second_is_digit = (second >= ord("0")) & (second <= ord("9")) & (np.diff(offsets) > 1)
    if (second_is_digit & (codes[starts] == ord("0"))).any():
        raise ValueError("a value has a leading zero")
    if b"+" not in joined:
        return text
    require(pc.invert(pc.match_substring_regex(text, r"^\+(?:\d{7,}$|0\d|[-+])")))
    return pc.utf8_ltrim(text, "+")


def _plain(cast: Convert, text: pa.Array) -> pa.Array:
    try:
        return cast(text)  # most columns have no spaces or null markers, which are slow to find
    except ValueError:
        return cast(normalise(text))
