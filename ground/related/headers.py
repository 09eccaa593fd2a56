"""What headers say about the things that their columns identify."""

import re
from functools import lru_cache
from typing import Literal

from rapidfuzz.distance import Indel, LCSseq

from ground.model.words import header_words, skeleton

Style = Literal["snake_case", "SNAKE_CASE", "Snake_Case", "camelCase", "PascalCase", "with spaces"]
Case = Literal["lower", "UPPER", "Title"]
Words = tuple[str, ...]

# Words that mark an identifier without saying of what, in many languages.
KEY_WORDS = frozenset(
    header_words(
        "id ids key code no nr num number ref fk pk sk uuid cd cod código codice clave chave clé "
        "numéro nro nummer numer číslo kod kode koodi kód šifra mã код ид номер کد رقم "
        "编号 编码 代码 編號 代碼 番号 コード 번호 코드"
    )
)
# Two spellings of one word, such as "product" and "produkt", share this much.
COGNATES = 0.75
SHORTENED = 0.85

# A key word that is run together with its subject, as in `deptno`, `idcliente` and `客户编号`.
_UNSPACED = "|".join(sorted(word for word in KEY_WORDS if word >= "\u1100"))
_GLUED = re.compile(
    rf"(.{{3,}}?)(?:id|key|code|num|number|no|nr|nummer)|(.+?)(?:{_UNSPACED})|(?:id|cod)(.{{4,}})"
)
_INITIAL_AND_ID = re.compile(r"[a-z]{1,2}id")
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
    """How a header starts, which even a single word shows."""
    return "UPPER" if header.isupper() else "Title" if header[:1].isupper() else "lower"


@lru_cache(maxsize=1 << 14)
def names_a_key(header: str) -> bool:
    """Whether a header starts or ends with a word such as "id"."""
    words = header_words(header)
    return any(
        word in KEY_WORDS or _GLUED.fullmatch(word) or _INITIAL_AND_ID.fullmatch(word)
        for word in words[:1] + words[-1:]
    )


@lru_cache(maxsize=1 << 14)
def subject(words: Words) -> Words:
    """What a header identifies: "customer" of `CustomerID`, and nothing of `id`."""
    kept = [word for word in words if word not in KEY_WORDS and len(word.encode()) > 1]
    return tuple(_unglued(word) for word in kept)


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
    shared = sum(max(_word_similarity(word, rival) for rival in many) for word in few)
    return shared / (len(few) + (len(many) - len(few)) / 3)


def _unglued(word: str) -> str:
    found = _GLUED.fullmatch(word)
    return "".join(found.groups("")) if found else word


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
