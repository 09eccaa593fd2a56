"""What headers say about the things that their columns identify."""

import re
from functools import lru_cache
from typing import Literal

from rapidfuzz.distance import Indel, LCSseq

from ground.model.column_names import KEY_WORDS, strip_key_word
from ground.model.words import skeleton

Style = Literal["snake_case", "SNAKE_CASE", "Snake_Case", "camelCase", "PascalCase", "with spaces"]
Case = Literal["lower", "UPPER", "Title"]
Words = tuple[str, ...]

# Two spellings of one word, such as "product" and "produkt", share this much.
COGNATES = 0.75
SHORTENED = 0.85

_STYLES: dict[Style, re.Pattern[str]] = {
    "snake_case": re.compile(r"[a-z\d]+(_[a-z\d]+)+"),
    "SNAKE_CASE": re.compile(r"[A-Z\d]+(_[A-Z\d]+)+"),
    "Snake_Case": re.compile(r"\w+_\w+"),
    "camelCase": re.compile(r"[a-z]+[A-Z]\w*"),
    "PascalCase": re.compile(r"[A-Z][a-z]+[A-Z]\w*"),
    "with spaces": re.compile(r".+ .+"),
}


@lru_cache(maxsize=1 << 14)
def style_of(header: str) -> Style | None:
    """How a header joins its words. One word alone shows no style."""
    return next((style for style, form in _STYLES.items() if form.fullmatch(header)), None)


def case_of(header: str) -> Case:
    """A header's letter case, which even a single word shows."""
    return "UPPER" if header.isupper() else "Title" if header[:1].isupper() else "lower"


@lru_cache(maxsize=1 << 14)
def subject(words: Words) -> Words:
    """What a header identifies: "customer" of `CustomerID`, and nothing of `id`."""
    kept = [word for word in words if word not in KEY_WORDS and len(word.encode()) > 1]
    return tuple(map(strip_key_word, kept))


@lru_cache(maxsize=1 << 16)
def name_similarity(one: Words, other: Words) -> float:
    """From 0 to 1, allowing for shortened words, cognates and words that only one name has."""
    if not one or not other:
        return 0.0
    if "".join(one) == "".join(other):
        return 1.0
    if skeleton(one) == skeleton(other):
        return SHORTENED
    few, many = sorted((one, other), key=lambda words: (len(words), words))
    shared = sum(max(_word_similarity(word, other_word) for other_word in many) for word in few)
    return shared / (len(few) + (len(many) - len(few)) / 3)


@lru_cache(maxsize=1 << 16)
def _word_similarity(one: str, other: str) -> float:
    if one == other:
        return 1.0
    short, long = sorted((one, other), key=len)
    if len(short.encode()) < 3 or short.isdigit():  # in bytes, since one ideograph is a word
        return 0.0
    if long.startswith(short):
        return SHORTENED
    if len(short.encode()) > 3 and long.endswith(short):  # as in `citingpaper` and `Stammkunde`
        return COGNATES
    if short[0] == long[0] and LCSseq.similarity(short, long) == len(short):
        return COGNATES
    return COGNATES if Indel.normalized_similarity(one, other) >= COGNATES else 0.0
