"""A misspelt word inside a value, such as STRET in a column of addresses."""

import re
from collections.abc import Iterable, Iterator
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import mask
from ground.structure.domains.basic import LETTER
from ground.structure.domains.lists import ENGLISH_WORD, NAME, is_word
from ground.tables.buffers import Integers

MIN_VALUES = 30
# More text than this would take longer to split into words than the rest of a crawl.
MAX_BYTES = 1 << 20
MIN_LETTERS = 3
# Most shorter strings are one edit from some word or other.
MIN_SURE_LETTERS = 5
# In a column with few typos, a near miss of a name or a shorter word is more likely another name.
LONG_WORD = 7
# A word is common if this many distinct values hold it, and this many times as many as its typo.
DOMINANCE = 4
MAX_COMMON = 300
MAX_RARE = 5000
# Each of these is a least count and a least share. A column has many typos if that many of its rare
# words are typos of its common ones, or of its unknown words have two letters swapped.
MANY_TYPOS = 8, 0.03
MANY_SWAPS = 4, 0.05
# If so many of the typos only lack a first or last letter, the values are cut from longer text.
EXCERPTS = 4, 0.5
# Notes of this many words are full of abbreviations, which are one edit from each other.
PROSE_WORDS = 10

_TYPO = DiscrepancyReason(
    "misspelling", "word", "Contains a misspelling of a word in other values.", 0.75
)
_UNKNOWN = DiscrepancyReason(
    "misspelling", "unknown_word", "Contains an unknown word, where there are many typos.", 0.5
)

Fixes = dict[str, str]


def detect(column: DistinctValues, *, error_prone: bool = False) -> Iterator[DiscrepantValues]:
    """`error_prone` says that other columns have shown the table to have many typos."""
    if column.data_type != "string" or len(column.counts) < MIN_VALUES:
        return
    if column.patterns[0].is_rigid or column.text.nbytes > MAX_BYTES:
        return
    lists = pc.split_pattern_regex(pc.utf8_lower(column.text), f"[^{LETTER}]+")
    encoded = lists.flatten().dictionary_encode()
    codes, holders = encoded.indices.to_numpy(), pc.list_parent_indices(lists).to_numpy()
    words = encoded.dictionary
    is_prose = len(codes) >= PROSE_WORDS * len(lists)
    rows = np.bincount(codes, column.counts[holders])
    found = _fixes(words, np.bincount(codes), rows, is_prose=is_prose, error_prone=error_prone)
    for fixes, cause in zip(found, (_TYPO, _UNKNOWN), strict=True):
        if fixes:
            indices = np.unique(holders[mask(pc.is_in(words, pa.array(list(fixes))))[codes]])
            fixed = [_apply_fixes(text, fixes) for text in column.text.take(indices).to_pylist()]
            yield from flag_values(column, indices, cause, fixed)


def _fixes(
    words: pa.Array, values: Integers, rows: Integers, *, is_prose: bool, error_prone: bool
) -> tuple[Fixes, Fixes]:
    """Fixes for typos of the column's own common words, and for typos of any English word."""
    order = np.argsort(-values, kind="stable")
    order = order[pc.utf8_length(words).to_numpy()[order] >= MIN_LETTERS]
    common = order[values[order] >= DOMINANCE][:MAX_COMMON]
    rare = order[rows[order] * DOMINANCE <= max(DOMINANCE, values.max())][-MAX_RARE:]
    dominated = rows[rare][:, None] * DOMINANCE <= values[common]
    typos = _typos(words.take(rare).to_pylist(), words.take(common).to_pylist(), dominated)
    sure = {typo: word for typo, word in typos.items() if _is_sure(typo, word)}
    cut = sum(word.startswith(typo) or word.endswith(typo) for typo, word in typos.items())
    if _is_many(cut, len(typos), EXCERPTS):
        return {}, {}
    once = words.take(rare[rows[rare] == 1]).to_pylist()
    unknown = [text for text in once if len(text) >= MIN_SURE_LETTERS and not is_word(text)]
    if error_prone or _is_many(len(sure), len(rare), MANY_TYPOS) or _has_many_swaps(unknown):
        others = {typo: word for typo in unknown if (word := _first_word(_corrections(typo)))}
        return sure if is_prose else typos, others
    long = {typo: word for typo, word in sure.items() if len(word) >= LONG_WORD}
    return {typo: word for typo, word in long.items() if not NAME.match(word)}, {}


def _typos(rare: list[str], common: list[str], dominated: np.ndarray) -> Fixes:
    """Each rare word that is in no dictionary and is one edit from a much commoner word."""
    edits = process.cdist(rare, common, scorer=OSA.distance, score_cutoff=1, dtype=np.int8)
    near = (edits == 1) & dominated
    pairs = ((rare[at], common[near[at].argmax()]) for at in np.flatnonzero(near.any(axis=1)))
    return {
        typo: word
        for typo, word in pairs
        if typo.isascii() and typo not in (f"{word}s", f"{word}d") and not is_word(typo)
    }


def _is_sure(typo: str, word: str) -> bool:
    """A word with another ending is often another form of it, or another language's."""
    other_ending = typo[:-1] in (word, word[:-1]) or typo[:-2] == word[:-2]
    return len(word) >= MIN_SURE_LETTERS and ENGLISH_WORD.match(word) and not other_ending


def _has_many_swaps(unknown: list[str]) -> bool:
    swapped = [_first_word(_swaps(text)) is not None for text in unknown]
    return _is_many(sum(swapped), len(swapped), MANY_SWAPS)


def _is_many(count: int, among: int, threshold: tuple[int, float]) -> bool:
    least, share = threshold
    return count >= max(least, share * among)


def _first_word(candidates: Iterable[str]) -> str | None:
    return next(filter(ENGLISH_WORD.values.__contains__, candidates), None)


def _swaps(text: str) -> Iterator[str]:
    return (text[:at] + text[at + 1] + text[at] + text[at + 2 :] for at in range(len(text) - 1))


def _corrections(text: str) -> Iterator[str]:
    """The words that may have been meant, if two letters were swapped or one added or dropped."""
    yield from _swaps(text)
    yield from (text[:at] + text[at + 1 :] for at in range(len(text)))
    for at in range(len(text) + 1):
        yield from (text[:at] + letter + text[at:] for letter in ascii_lowercase)


def _apply_fixes(text: str, fixes: Fixes) -> str:
    def fixed(found: re.Match[str]) -> str:
        typo = found[0]
        if (word := fixes.get(typo.lower())) is None:
            return typo
        capitals = sum(map(str.isupper, typo))
        return word.upper() if capitals > len(typo) / 2 else word.title() if capitals else word

    return re.sub(f"[{LETTER}]+", fixed, text)
