"""Classes of characters, and the tokens that runs of them make."""

import re
from collections.abc import Sequence
from itertools import takewhile

DIGIT, UPPER, LOWER = "9", "A", "a"
ALPHANUMERIC = frozenset((DIGIT, UPPER, LOWER))

_RUN = re.compile(r"([9Aa ])\1+")


class _Classes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isdigit():
            character = DIGIT
        elif character.isalpha():
            character = UPPER if character.isupper() else LOWER
        self[code] = character
        return character


_CLASSES = _Classes()


def classes(text: str) -> str:
    """The class of each character: `Ab-12` gives `Aa-99`. Punctuation stands for itself."""
    return text.translate(_CLASSES)


def tokens(shape: str) -> str:
    """Classes with each run cut to one: `Aaa-99` gives `Aa-9`."""
    return _RUN.sub(r"\1", shape)


def inside_token(shape: str, at: int) -> bool:
    """Whether cutting before `at` would break a number, a word or a run of spaces."""
    if not 0 < at < len(shape):
        return False
    pair = shape[at - 1 : at + 1]
    if pair == "AA":
        return shape[at + 1 : at + 2] != LOWER  # HTTP|Server
    return pair in ("99", "aa", "Aa", "  ")


def shared_start(texts: Sequence[str]) -> str:
    same = takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in same)


def has_alphanumeric(text: str) -> bool:
    return any(map(str.isalnum, text))
