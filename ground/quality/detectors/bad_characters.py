"""Characters that do not belong: those of a wrong encoding, leftover escapes, and outer spaces."""

import html
from collections.abc import Iterator

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import contains
from ground.tables.buffers import is_ascii, text_buffers

# UTF-8 that was read as Windows-1252, a character lost in decoding, or a control character.
_GARBLED = "[\u00c2\u00c3][\u0080-\u00bf\u0152-\u2122]|\u00e2\u20ac|[\ufffd\\x00-\\x08\\x0e-\\x1f]"
_ESCAPED = "&(?:amp|nbsp|quot|lt|gt|#[0-9]+);|[A-Za-z]''[A-Za-z]"
_PADDED = "^[ \t\u00a0]|[ \t\u00a0]$"
# An outer space breaks a join or a filter, and nobody joins on a sentence.
_SENTENCE = r"(?:\S+\s+){11}\S"
# Past this share of rows, padding and escapes are how the column is written.
MAX_SHARE = 0.25

_ENCODING = DiscrepancyReason("characters", "encoding", "Has garbled characters.", 0.95)
_ESCAPES = DiscrepancyReason(
    "characters", "escapes", "Contains an HTML or SQL escape, unlike most values.", 0.8
)
_PADDING = DiscrepancyReason("characters", "padding", "Starts or ends with a space.", 0.8)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type != "string" or column.is_uniform:
        return
    if not contains(column.unexplained, f"{_GARBLED}|{_ESCAPED}|{_PADDED}").any():
        return
    yield from detect_garbled(column)
    for regex, cause, fix in ((_ESCAPED, _ESCAPES, _unescaped), (_PADDED, _PADDING, str.strip)):
        chosen = contains(column.text, regex)
        if cause is _PADDING and chosen.any():
            chosen = chosen & ~contains(column.text, _SENTENCE)
        if 0 < column.share(chosen) <= MAX_SHARE:
            fixed = [fix(text) for text in column.text.filter(chosen).to_pylist()]
            yield from flag_values(column, chosen, cause, fixed)


def detect_garbled(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """Quick enough for any amount of text, since printable ASCII needs no search."""
    _, data = text_buffers(column.text)
    if not is_ascii(data) or data.min(initial=ord(" ")) < ord(" "):
        chosen = contains(column.text, _GARBLED)
        fixed = [_decoded_again(text) for text in column.text.filter(chosen).to_pylist()]
        yield from flag_values(column, chosen, _ENCODING, fixed)


def _unescaped(text: str) -> str:
    return html.unescape(text).replace("''", "'")


def _decoded_again(text: str) -> str | None:
    try:
        decoded = text.encode("cp1252").decode()
    except UnicodeError:
        return None
    return None if decoded == text else decoded
