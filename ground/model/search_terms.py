"""Cutting names and prose into terms. Every index gets the same ones, since this is done here."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from ground.model.tags import Scalar

MAX_TERM_LENGTH = 200
MAX_TAG_LENGTH = 1000  # a longer value is found by its words, and compared by its start

_RUN = re.compile(r"[^\W_]+")
_SEAM = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_MARKS = re.compile(r"[\u0300-\u036f]")


@lru_cache(maxsize=4096)
def _short_words(text: str) -> tuple[str, ...]:
    plain = text if text.isascii() else _MARKS.sub("", unicodedata.normalize("NFKD", text))
    runs = _RUN.findall(plain)
    return tuple(word.casefold()[:MAX_TERM_LENGTH] for run in runs for word in _SEAM.split(run))


def words(text: str) -> tuple[str, ...]:
    """The words of a name or a sentence, folded.

    >>> words("SalesRegion") == words("sales_région") == ("sales", "region")
    True
    """
    cut = _short_words if len(text) <= MAX_TERM_LENGTH else _short_words.__wrapped__
    return cut(text)


def joined(text: str) -> str:
    """A name as one term, however its words were set apart."""
    return "".join(words(text))[:MAX_TERM_LENGTH]


def comparable(value: Scalar) -> str | int | float:
    """A tag's value as the index compares it. Timestamps become text that sorts by time."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    return value[:MAX_TAG_LENGTH] if isinstance(value, str) else value
