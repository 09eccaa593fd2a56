"""The domains into which any value can be split: words, numbers, punctuation and plain text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from ground.structure.domains.base import LONGEST, Domain, fits
from ground.structure.sorted_sample import OPEN, Fences, SortedSample, fences, numbers_of
from ground.tables.buffers import Floats, Integers

# Ranges, because `re` has no Unicode classes and RE2 is slow to compile them.
UPPER = "A-Z\u00c0-\u00de"
LOWER = "a-z\u00df-\u00ff"
LETTER = "A-Za-z\u00c0-\u1fff\u3040-\ud7ff"


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenDomain(Domain):
    """A domain that can be found inside a longer value, by a pattern that `re` and RE2 share.

    The pattern has no capturing group.
    """

    pattern: str
    alphabet: float
    """The number of choices for each character."""
    unit: str | None = None
    """The pattern of one character, if it makes sense to fix the length."""
    valid: str | None = None
    """A stricter pattern: a value that fits only `pattern` is of this domain, but impossible."""

    @cached_property
    def find(self) -> Callable[[str, int], re.Match[str] | None]:
        """Matches it at a given position in a text."""
        return re.compile(self.pattern).match

    @cached_property
    def search(self) -> Callable[[str], re.Match[str] | None]:
        """Its first match anywhere in a text."""
        return re.compile(self.pattern).search

    @cached_property
    def _whole(self) -> Callable[[str], re.Match[str] | None]:
        return re.compile(self.valid or self.pattern).fullmatch

    def match(self, text: str) -> bool:
        return self._whole(text) is not None

    def cardinality(self, length: int) -> float:
        return float(self.alphabet ** min(length, LONGEST))

    def match_with_confidence(self, values: pa.Array) -> Floats:
        return fits(values, self.valid or self.pattern).astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Letters(TokenDomain):
    """A run of letters, which is never followed at once by another."""

    def redundant_after(self, other: Domain) -> bool:
        return isinstance(other, Letters)


@dataclass(frozen=True, eq=False, kw_only=True)
class Number(TokenDomain):
    """Numbers. Once fitted to a column, it rejects those outside the column's fences."""

    bounds: Fences = OPEN

    def update_stats(self, values: pa.Array, counts: Integers) -> Self:
        distinct, indices = np.unique(_numbers(values), return_inverse=True)
        rows = np.bincount(indices, counts).astype(np.int64)
        return replace(self, bounds=fences(SortedSample.of(distinct, rows)))

    def match_with_confidence(self, values: pa.Array) -> Floats:
        numbers = _numbers(values)
        return np.asarray((numbers >= self.bounds.low) & (numbers <= self.bounds.high), float)

    def redundant_after(self, other: Domain) -> bool:
        return isinstance(other, Number)


def _numbers(values: pa.Array) -> Floats:
    return numbers_of(values.cast(pa.float64()))


def _letters(name: str, letters: str, alphabet: int) -> Letters:
    return Letters(name, pattern=f"[{letters}]+", unit=f"[{letters}]", alphabet=alphabet)


TEXT = TokenDomain("Text", pattern=r"(?s:.*)", alphabet=95)
PUNCTUATION = TokenDomain("Punctuation", pattern=f"[^0-9{LETTER}]", alphabet=33)
INTEGER = Number("Integer", pattern="-?[0-9]+", unit="[0-9]", alphabet=10)
DECIMAL = Number(
    "Decimal", pattern=r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+][0-9]+)?", alphabet=11
)
WORD = _letters("Word", LETTER, 52)
UPPER_WORD = _letters("UpperWord", UPPER, 26)
LOWER_WORD = _letters("LowerWord", LOWER, 26)
CAPITAL_WORD = Letters("CapitalWord", pattern=f"[{UPPER}][{LOWER}]*", alphabet=26.5)
CASED_WORDS = (UPPER_WORD, LOWER_WORD, CAPITAL_WORD)
WORDS = Letters("Words", pattern=f"[{LETTER}]+(?:[-.,'\u2019&/() ]+[{LETTER}]+)*[.)]?", alphabet=56)
IDENTIFIER = TokenDomain("Identifier", pattern="[0-9A-Za-z_]+", unit="[0-9A-Za-z_]", alphabet=63)
GROUPED_NUMBER = TokenDomain(
    "GroupedNumber", pattern=r"-?[0-9]{1,3}(?:,[0-9]{3})*(?:\.[0-9]+)?", alphabet=10.5
)
_WORDS = (WORD, *CASED_WORDS, WORDS)
BASIC = (TEXT, PUNCTUATION, INTEGER, DECIMAL, *_WORDS, IDENTIFIER, GROUPED_NUMBER)
