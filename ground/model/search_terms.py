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
# Thai, Lao, Japanese, Chinese and Korean, in which a name is written with no spaces. It is slow
# to compile, so that is left until it is needed.
_UNSPACED = "([\u0e01-\u0eff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3]+)"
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


def query_words(text: str) -> tuple[str, ...]:
    """`words`, except that where a script leaves no spaces, every two characters are a word.

    >>> query_words("维修记录 log")
    ('维修', '修记', '记录', 'log')
    """
    if text.isascii():
        return words(text)
    found: list[str] = []
    for at, run in enumerate(re.split(_UNSPACED, unicodedata.normalize("NFKC", text))):
        found += [run[n : n + 2] for n in range(len(run) - 1 or 1)] if at % 2 else words(run)
    return tuple(found)


def indexed_words(text: str) -> tuple[str, ...]:
    """`query_words`, and each character of an unspaced script, which may be a word by itself."""
    if text.isascii():
        return words(text)
    return (
        *query_words(text),
        *"".join(re.findall(_UNSPACED, unicodedata.normalize("NFKC", text))),
    )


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
