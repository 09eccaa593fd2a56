"""The words of headers and values, in any alphabet, and their hashes."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from xxhash import xxh3_64_digest

from ground.model.names import PART, stem

# A word's first letters stand for it, which stems most languages tolerably and needs no word list.
STEM = 6

_SMALL, _CAPITAL = "[a-zß-ÿά-ώа-џ]", "[A-ZÀ-ÞΆ-ΩЀ-Я]"
_UNSPACED = "[\u3040-\u9fff\uac00-\ud7a3]"  # Japanese, Chinese and Korean
_WORD_BREAK = re.compile(
    f"(?<={_SMALL})(?={_CAPITAL})|(?<={_CAPITAL})(?={_CAPITAL}{_SMALL}{{2}})"
    f"|(?<={_UNSPACED})(?=[A-Za-z])"
)
_IDEOGRAPH_PAIRS = re.compile("(?=([\u3040-\u9fff]{2}))")
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
_STEM = re.compile(rf"([^\W\d_]{{2,{STEM}}})[^\W\d_]*")
_WITH_DIGITS = re.compile(r"[^\W_]*\d[^\W_]*")
_LATER_VOWELS = re.compile(r"(?<=.)[aeiou]")
# The names that programs give to a column that had none, and to row numbers.
_NO_HEADER = re.compile(
    r"(column|col|unnamed|field|var|[cfvx]|index|idx|row(_?(name|number|num|id)s?)?)?[\W_]*\d{0,3}",
    re.IGNORECASE,
)


def stems(text: str) -> list[str]:
    """The stems of the words in running text, without case or accents.

    Where a script leaves no spaces, every two characters count as a word too.
    """
    pairs = [] if text.isascii() else _IDEOGRAPH_PAIRS.findall(text)
    return _STEM.findall(_fold(text)) + pairs


@lru_cache(maxsize=1 << 14)
def header_words(header: str) -> tuple[str, ...]:
    """`split_words` of a header, or none if a program made it up, as with `Unnamed: 0`."""
    return () if _NO_HEADER.fullmatch(header) else split_words(header)


def split_words(name: str) -> tuple[str, ...]:
    """A name's words and numbers, in lower case and the singular: `OrderLines` is order, line."""
    return tuple(map(_singular, _WORD_OR_NUMBER.findall(_fold(_WORD_BREAK.sub(" ", name)))))


def table_words(name: str) -> tuple[str, ...]:
    """The words of a table's own name, less the parts with digits: dates, versions and hashes."""
    return header_words(_WITH_DIGITS.sub("", base_name(name)))


def base_name(name: str) -> str:
    """A table's name without its folder or extensions."""
    return stem(name).rpartition("/")[2].rpartition(PART)[2]


@lru_cache(maxsize=1 << 12)
def header_labels(header: str) -> bytes:
    """The hash of a whole header, then those of its words."""
    words = header_words(header)
    return _whole(words) + hash_terms(word[:STEM] for word in words) if words else b""


def alias_label(table: str, header: str) -> bytes:
    """The hash of the header that other tables give to a bare `id`, such as `customer_id`."""
    words = header_words(header)
    return _whole(owner + words) if words == ("id",) and (owner := table_words(table)) else b""


def skeleton(words: Iterable[str]) -> str:
    """The words joined, with no vowel but a leading one: `order_date` gives `ordrdt`."""
    return _LATER_VOWELS.sub("", "".join(words))


def hash_terms(terms: Iterable[str]) -> bytes:
    """A hash for each different term. A term never hashes like a value."""
    return b"".join([xxh3_64_digest(term.encode()) for term in dict.fromkeys(terms)])


def _whole(words: Iterable[str]) -> bytes:
    return hash_terms([f"header:{skeleton(words)}"])


def _fold(text: str) -> str:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()


def _singular(word: str) -> str:
    if len(word) <= 3 or word.endswith("ss"):
        return word
    return f"{word[:-3]}y" if word.endswith("ies") else word.removesuffix("s")
