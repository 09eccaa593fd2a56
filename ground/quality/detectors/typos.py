"""A misspelt word inside a value, such as STRET in a column of addresses."""

import re
from collections.abc import Iterable, Iterator
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, suspect
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import mask
from ground.structure.domains.basic import LETTER
from ground.structure.domains.lists import ENGLISH_WORD, NAME, is_word
from ground.tables.buffers import Integers

MIN_VALUES = 30
# More text than this would take longer to split into words than the rest of a crawl.
MAX_BYTES = 1 << 20
MIN_LETTERS = 3
# Most shorter strings are next to some word or other.
TELLING_LETTERS = 5
# In a careful column, a near miss of a name or of a shorter word is more likely another name.
LONG_WORD = 7
# A word is common if this many distinct values hold it, and this many times as many as its typo.
DOMINANCE = 4
MAX_COMMON = 300
MAX_RARE = 5000
# A column was typed carelessly if this many of its rare words, and this share, are typos of its
# common ones, or if so many of its unknown words are words with two letters swapped.
CARELESS_TYPOS = 8, 0.03
CARELESS_SWAPS = 4, 0.05
# If so many of the typos only lack a first or last letter, the values are cut from longer text.
EXCERPTS = 4, 0.5
# Notes of this many words are full of abbreviations, which are a slip away from each other.
PROSE_WORDS = 10

_TYPO = DiscrepancyReason(
    "misspelling", "word", "Holds a misspelling of a word that others hold.", 0.75
)
_UNKNOWN = DiscrepancyReason(
    "misspelling", "unknown_word", "Holds an unknown word, in a column with many typos.", 0.5
)

Fixes = dict[str, str]


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type != "string" or len(column.counts) < MIN_VALUES:
        return
    if column.forms[0].is_rigid or column.text.nbytes > MAX_BYTES:
        return
    lists = pc.split_pattern_regex(pc.utf8_lower(column.text), f"[^{LETTER}]+")
    encoded = lists.flatten().dictionary_encode()
    codes, holders = encoded.indices.to_numpy(), pc.list_parent_indices(lists).to_numpy()
    words = encoded.dictionary
    is_prose = len(codes) >= PROSE_WORDS * len(lists)
    rows = np.bincount(codes, column.counts[holders])
    found = _fixes(words, np.bincount(codes), rows, is_prose=is_prose)
    for fixes, cause in zip(found, (_TYPO, _UNKNOWN), strict=True):
        if fixes:
            places = np.unique(holders[mask(pc.is_in(words, pa.array(list(fixes))))[codes]])
            mended = [_mend(text, fixes) for text in column.text.take(places).to_pylist()]
            yield from suspect(column, places, cause, mended)


def _fixes(
    words: pa.Array, values: Integers, rows: Integers, *, is_prose: bool
) -> tuple[Fixes, Fixes]:
    """Typos of the column's own words, then of others, by how many values and rows hold each."""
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
    unknown = [text for text in once if len(text) >= TELLING_LETTERS and not is_word(text)]
    if _is_many(len(sure), len(rare), CARELESS_TYPOS) or _has_many_swaps(unknown):
        others = {typo: word for typo in unknown if (word := _first_word(_slips(typo)))}
        return sure if is_prose else typos, others
    long = {typo: word for typo, word in sure.items() if len(word) >= LONG_WORD}
    return {typo: word for typo, word in long.items() if not NAME.match(word)}, {}


def _typos(rare: list[str], common: list[str], dominated: np.ndarray) -> Fixes:
    """Each rare word that is no word, and is one slip from a common word that dominates it."""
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
    return len(word) >= TELLING_LETTERS and ENGLISH_WORD.match(word) and not other_ending


def _has_many_swaps(unknown: list[str]) -> bool:
    swapped = [_first_word(_swaps(text)) is not None for text in unknown]
    return _is_many(sum(swapped), len(swapped), CARELESS_SWAPS)


def _is_many(count: int, among: int, bar: tuple[int, float]) -> bool:
    least, share = bar
    return count >= max(least, share * among)


def _first_word(candidates: Iterable[str]) -> str | None:
    return next(filter(ENGLISH_WORD.values.__contains__, candidates), None)


def _swaps(text: str) -> Iterator[str]:
    return (text[:at] + text[at + 1] + text[at] + text[at + 2 :] for at in range(len(text) - 1))


def _slips(text: str) -> Iterator[str]:
    """What was meant if two letters were swapped, or one was added or dropped."""
    yield from _swaps(text)
    yield from (text[:at] + text[at + 1 :] for at in range(len(text)))
    for at in range(len(text) + 1):
        yield from (text[:at] + letter + text[at:] for letter in ascii_lowercase)


def _mend(text: str, fixes: Fixes) -> str:
    def mended(found: re.Match[str]) -> str:
        typo = found[0]
        if (word := fixes.get(typo.lower())) is None:
            return typo
        capitals = sum(map(str.isupper, typo))
        return word.upper() if capitals > len(typo) / 2 else word.title() if capitals else word

    return re.sub(f"[{LETTER}]+", mended, text)
