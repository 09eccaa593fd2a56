"""Choosing a column's format: a sample suggests candidates, and every value must fit one."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from more_itertools import sliced

from ground.model.layout import UNPINNED, Layout
from ground.model.null_markers import NULL_MARKERS, TEXT_NULL_MARKERS
from ground.tables.buffers import is_ascii, text_buffers
from ground.tables.types.dates import ANY_DATE_OR_TIME, date_formats, has_ambiguous_year
from ground.tables.types.formats import (
    AlternativeFormat,
    Chunks,
    TextFormat,
    normalise,
    null_out,
    require,
)
from ground.tables.types.numbers import FORMATTED, number_formats, units_in

SAMPLE = 8  # enough values to rule out most formats before Arrow is called
BOOLEANS = (("true", "false"), ("yes", "no"), ("t", "f"))
MOSTLY_CODES = 0.7  # among so many two-letter codes, NA is Namibia or North America
TWO_LETTER_CODE = re.compile("[A-Z]{2}")
COMBINING_ACCENT = r"[\x{300}-\x{36f}\x{1160}-\x{11ff}\x{3099}\x{309a}]"
TYPE_NAMES = (
    (pa.types.is_integer, "integer"),
    (pa.types.is_floating, "float"),
    (pa.types.is_decimal, "decimal"),
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_date, "date"),
    (pa.types.is_timestamp, "timestamp"),
    (pa.types.is_time, "time"),
    (pa.types.is_duration, "duration"),
    (pa.types.is_binary, "binary"),
    (pa.types.is_large_binary, "binary"),
    (pa.types.is_fixed_size_binary, "binary"),
    (pa.types.is_struct, "struct"),
    (pa.types.is_map, "map"),
    (pa.types.is_nested, "list"),
)


def _text(markers: pa.Array, text: pa.Array) -> pa.Array:
    text = null_out(text, markers)
    if not is_ascii(text_buffers(text)[1]):
        # macOS writes é as e and an accent. Arrow's own utf8_normalize does not compose them.
        apart = pc.fill_null(pc.match_substring_regex(text, COMBINING_ACCENT), False)
        composed = [unicodedata.normalize("NFC", each) for each in text.filter(apart).to_pylist()]
        return pc.replace_with_mask(text, apart, pa.array(composed, pa.string()))
    return text


TEXT = TextFormat("string", partial(_text, pa.array(sorted(TEXT_NULL_MARKERS))))
CODES = TextFormat("string", partial(_text, pa.array(sorted(TEXT_NULL_MARKERS - {"NA"}))))


@dataclass(frozen=True, slots=True)
class TypedValues:
    data_type: str
    values: pa.Array
    """Aligned with the text, and null for each null marker."""
    note: str | None = None
    """What is ambiguous, or why a column that looks typed is not."""


def infer_type(text: pa.Array, layout: Layout = UNPINNED) -> TypedValues:
    """Infer the type of a column's distinct texts. If any does not parse, it is "string"."""
    text_format, values = _choose(lambda: [text], layout)
    values = text_format.convert(text) if values is None else values
    return TypedValues(text_format.data_type, values, text_format.note)


def infer_format(chunks: Chunks, layout: Layout = UNPINNED) -> TextFormat:
    """As `infer_type`, for a column too large to hold."""
    return _choose(chunks, layout)[0]


def _choose(chunks: Chunks, layout: Layout) -> tuple[TextFormat, pa.Array | None]:
    """The first format that fits, and the last chunk's values if they were made on the way."""
    sample = list(islice(_values(chunks), SAMPLE))
    if not sample:
        return TEXT, None
    proposers = (partial(number_formats, chunks=chunks), date_formats, _boolean_formats)
    for text_format in chain.from_iterable(propose(sample, layout) for propose in proposers):
        try:
            for text in chunks():
                values = text_format.convert(text)
        except ValueError:
            continue
        other = text_format.alternative
        if other is None or not _is_ambiguous(text_format, other, chunks):
            return text_format, values
        if other.keep_as_text:
            return replace(TEXT, note=other.note), None
        return replace(text_format, note=other.note), values
    is_codes = sum(map(bool, map(TWO_LETTER_CODE.fullmatch, sample))) > len(sample) * MOSTLY_CODES
    return replace(CODES if is_codes else TEXT, note=_why_text(sample, chunks)), None


def _values(chunks: Chunks) -> Iterator[str]:
    """The column's values in Python, trimmed and without null markers. Slow: take only a few."""
    for text in chunks():
        for some in sliced(text, 2 * SAMPLE):
            for value in some.to_pylist():
                if value is not None and value.strip() not in NULL_MARKERS:
                    yield value.strip()


def _is_ambiguous(text_format: TextFormat, alternative: AlternativeFormat, chunks: Chunks) -> bool:
    differs = False
    for text in chunks():
        try:
            other = alternative.convert(text)
        except ValueError:
            return False
        differs |= not other.equals(text_format.convert(text).cast(other.type, safe=False))
    return differs


def _boolean_formats(sample: Sequence[str], layout: Layout) -> Iterator[TextFormat]:
    seen = {text.lower() for text in sample}
    for words in BOOLEANS:
        # Alone, F is more likely female and NO is Norway.
        if seen == set(words) or ("true" in words and seen < set(words)):
            yield TextFormat("boolean", partial(_booleans, *words))


def _booleans(yes: str, no: str, text: pa.Array) -> pa.Array:
    lower = pc.ascii_lower(normalise(text))
    values = pc.equal(lower, yes)
    require(pc.or_(values, pc.equal(lower, no)))
    return values


def _why_text(sample: Sequence[str], chunks: Chunks) -> str | None:
    """What a person would want to know about a column that stays text. It quotes no value."""
    if all(map(str.isdigit, sample)):
        return "Kept as text: some values start with 0, have over 18 digits, or are not numbers."
    if len(units := units_in(sample)) > 1:
        return f"Kept as text: the amounts are in different units, {' and '.join(sorted(units))}."
    if any(map(has_ambiguous_year, sample)):
        return "Kept as text: a two-digit year from 40 to 68 may be in the 1900s or the 2000s."
    for pattern, kind in ((ANY_DATE_OR_TIME, "dates or times"), (FORMATTED, "numbers")):
        if sum(map(bool, map(pattern.fullmatch, sample))) * 2 > len(sample):
            return f"Kept as text: it holds {kind}, but some are invalid or in another format."
    for text in islice(chunks(), 1):
        if pc.starts_with(text, " ").true_count or pc.ends_with(text, " ").true_count:
            return "Some values have outer spaces, which are kept."
    return None


def type_name(kind: pa.DataType) -> str:
    """An Arrow type in the words that `infer_type` uses."""
    if pa.types.is_dictionary(kind):
        return type_name(kind.value_type)
    return next((name for matches, name in TYPE_NAMES if matches(kind)), "string")
