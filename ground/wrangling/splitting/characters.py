"""Classes of characters, and the tokens that runs of them make."""

from collections.abc import Sequence
from itertools import takewhile

from ground.model.shapes import DIGIT, LOWER, UPPER

ALPHANUMERIC = frozenset((DIGIT, UPPER, LOWER))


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
