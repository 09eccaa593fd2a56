"""Splitting names and prose into search terms. It is done here, so that all indexes agree."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from ground.model.tags import Scalar

MAX_TERM_LENGTH = 200
MAX_TAG_LENGTH = 1000  # a longer value is found by its words, and compared by its start

_ALPHANUMERIC = re.compile(r"[^\W_]+")
_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_ACCENTS = re.compile(r"[\u0300-\u036f]")


@lru_cache(maxsize=4096)
def _short_words(text: str) -> tuple[str, ...]:
    plain = text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    runs = _ALPHANUMERIC.findall(plain)
    return tuple(word.casefold()[:MAX_TERM_LENGTH] for run in runs for word in _BREAK.split(run))


def words(text: str) -> tuple[str, ...]:
    """The words of a name or a sentence, in lower case and without accents.

    >>> words("SalesRegion") == words("sales_région") == ("sales", "region")
    True
    """
    split = _short_words if len(text) <= MAX_TERM_LENGTH else _short_words.__wrapped__
    return split(text)


def single_term(text: str) -> str:
    """A name as one term, however its words were separated."""
    return "".join(words(text))[:MAX_TERM_LENGTH]


def comparable_value(value: Scalar) -> str | int | float:
    """A tag's value as the index compares it. Timestamps become text that sorts by time."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    return value[:MAX_TAG_LENGTH] if isinstance(value, str) else value
