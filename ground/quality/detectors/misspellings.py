"""A rare value that is a typo away from a common one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ground.model.column_names import is_identifier
from ground.model.shapes import shape_of
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.lists import is_word
from ground.tables.buffers import Integers

# A value is common from this many rows, and must be this many times as common as its misspelling.
DOMINANCE = 3
# If the misspelling could be a real word or code, the common value must be this many times as
# common, and TYPO_SHARE of the very rare values must be close to a common one.
STRONG_DOMINANCE = 15
TYPO_SHARE = 0.7
# If this share of the rare values are one edit from a common one, the column has many typos.
MANY_TYPOS = 0.06
# If this share of the common values are one edit apart, they are codes, and a rare one may be too.
CROWDED = 0.2
LONG = 8
# Among so many names, real ones differ by a letter, as Milwaukie and Milwaukee do.
MANY_NAMES = 1000
# Every rare value is compared with every common one, so both are bounded.
MAX_COMMON = 300
MAX_RARE = 3000
MAX_EDITS = 8
LETTERS_PER_EDIT = 5
# Shorter than this, most strings are some word or other.
MIN_WORD = 4
_WORD = re.compile(r"[^\W\d_]+")
_DIGITS = re.compile("[0-9]+")

_MISSPELT = DiscrepancyReason(
    "misspelling", "value", "Looks like a misspelling of a commoner value.", 0.85
)
_PERHAPS_MISSPELT = replace(_MISSPELT, confidence=0.55)


@dataclass(frozen=True, slots=True)
class _Pair:
    index: int
    rare: str
    common: str
    edits: int
    dominance: float


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    counts = column.counts
    if column.data_type != "string" or column.has_many_codes:
        return
    if counts.max() < DOMINANCE * counts.min():
        return
    order = np.argsort(-counts, kind="stable")
    order = order[~column.blank[order]]
    if len(order) < 2:
        return
    common = order[counts[order] >= DOMINANCE][:MAX_COMMON]
    rare = order[counts[order] * DOMINANCE <= counts[order[0]]][-MAX_RARE:]
    if not len(rare) or not (pairs := _neighbours(column, rare, common)):
        return
    classifier = _TypoClassifier(column, pairs, rare, common)
    typos = [pair for pair in pairs if classifier.is_typo(pair)]
    indices = np.array([pair.index for pair in typos], np.int64)
    cause = _MISSPELT if len(counts) <= MANY_NAMES or classifier.error_prone else _PERHAPS_MISSPELT
    yield from flag_values(column, indices, cause, [pair.common for pair in typos])


def _neighbours(column: DistinctValues, rare: Integers, common: Integers) -> list[_Pair]:
    """Each rare value with the nearest much commoner value, if that is near enough."""
    rare_text, common_text = (column.text.take(indices).to_pylist() for indices in (rare, common))
    allowed = np.array([len(text) // LETTERS_PER_EDIT for text in common_text]).clip(1, MAX_EDITS)
    edits = process.cdist(
        rare_text, common_text, scorer=OSA.distance, score_cutoff=int(allowed.max()), dtype=np.int8
    )
    rare_counts, common_counts = column.counts[rare], column.counts[common]
    near = (edits <= allowed) & (rare_counts[:, None] * DOMINANCE <= common_counts)
    found = np.flatnonzero(near.any(axis=1))
    nearest = np.where(near[found], edits[found], MAX_EDITS + 1).argmin(axis=1)
    dominance = common_counts[nearest] / rare_counts[found]
    return [
        _Pair(int(rare[at]), rare_text[at], common_text[to], int(edits[at, to]), times)
        for at, to, times in zip(found.tolist(), nearest.tolist(), dominance.tolist(), strict=True)
    ]


class _TypoClassifier:
    """Separates typos from values that only happen to look alike, using the rest of the column."""

    def __init__(
        self, column: DistinctValues, pairs: list[_Pair], rare: Integers, common: Integers
    ):
        usual = column.text.take(np.setdiff1d(common, [pair.index for pair in pairs])).to_pylist()
        self._holds_ids = is_identifier(column.whole.name)
        self._shapes = {(shape_of(text), len(text)) for text in usual}
        self._words = {word for text in usual for word in _words(text)}
        edits = process.cdist(usual, usual, scorer=OSA.distance, score_cutoff=1, dtype=np.int8)
        self._crowded = (edits == 1).any(axis=1).mean() > CROWDED
        very_rare = (column.counts[rare] * STRONG_DOMINANCE <= column.counts[common[0]]).sum()
        dominated = sum(pair.dominance >= STRONG_DOMINANCE for pair in pairs)
        self._mostly_typos = dominated >= max(2, TYPO_SHARE * very_rare)
        self.error_prone = sum(pair.edits == 1 for pair in pairs) >= MANY_TYPOS * len(rare)

    def is_typo(self, pair: _Pair) -> bool:
        if len(pair.common) < 2 or _DIGITS.sub("9", pair.rare) == _DIGITS.sub("9", pair.common):
            return False
        if self._crowded and (shape_of(pair.rare), len(pair.rare)) in self._shapes:
            return False
        if self._mostly_typos and pair.dominance >= STRONG_DOMINANCE and pair.edits == 1:
            return True
        if self._holds_ids:
            return False
        lost = _words(pair.common) - _words(pair.rare)
        if max(map(len, lost), default=0) < MIN_WORD:
            return False
        if all(map(is_word, _words(pair.rare) - self._words)):
            return False
        if pair.edits > 1:
            return self.error_prone and 3 * pair.edits <= sum(map(len, lost)) and _are_words(lost)
        if self.error_prone:
            return _are_words(lost) or pair.dominance >= 2 * DOMINANCE
        # Among many names, some differ by one letter. Seldom is that letter dropped or doubled.
        replaced = sorted(pair.rare) != sorted(pair.common) and len(pair.rare) == len(pair.common)
        return pair.dominance >= STRONG_DOMINANCE or (len(pair.common) >= LONG and not replaced)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _are_words(words: set[str]) -> bool:
    return all(map(is_word, words))
