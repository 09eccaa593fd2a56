"""The terms that relevance is scored on. Documents and questions are both reduced to them here."""

import re
from functools import lru_cache
from itertools import pairwise

from snowballstemmer import stemmer
from xxhash import xxh3_64_hexdigest

from ground.model.english import ABBREVIATIONS, FILLER_WORDS, IRREGULAR_FORMS, JOINED_ENDINGS
from ground.model.search_terms import indexed_words

_JOINED = re.compile(f"([a-z]{{3,}}?)({'|'.join(JOINED_ENDINGS)})s?")


@lru_cache(maxsize=1 << 15)
def word_stem(word: str) -> str:
    """What the forms of a word have in common.

    >>> word_stem("refunded") == word_stem("refunds"), word_stem("people") == word_stem("person")
    (True, True)
    """
    # A stemmer cannot be shared between threads, and costs next to nothing to make.
    return str(stemmer("english").stemWord(IRREGULAR_FORMS.get(word, word)))


def meanings(word: str) -> tuple[str, ...]:
    """A word's stem and, if it is an abbreviation, the stem of what it stands for."""
    full = ABBREVIATIONS.get(word)
    return (word_stem(word), word_stem(full)) if full else (word_stem(word),)


@lru_cache(maxsize=1 << 15)
def name_terms(name: str) -> frozenset[str]:
    """The terms of a table's or a column's name.

    Each two neighbouring words are also one term, so "first name" finds both `first_name` and
    `firstname`. The words are kept as written too, for prefixes and typos.
    """
    written = indexed_words(name)
    parts = [part for word in written if (m := _JOINED.fullmatch(word)) for part in m.groups()]
    stems = (stem for word in (*written, *parts) for stem in meanings(word))
    pairs = (pair_term(*pair) for pair in pairwise(written) if "".join(pair).isascii())
    return frozenset((*written, *stems, *pairs))


def pair_term(first: str, second: str) -> str:
    return word_stem(first + second)


def prose_terms(text: str) -> set[str]:
    written = set(indexed_words(text)) - FILLER_WORDS
    return written | {stem for word in written for stem in meanings(word)}


@lru_cache(maxsize=1 << 15)
def value_terms(value: str) -> tuple[str, ...]:
    """The terms of a data value. A lone ASCII letter and a number say too little to count."""
    written = (word for word in indexed_words(value) if len(word) > 1 or not word.isascii())
    return tuple(value_term(w) for w in written if not w.isdigit() and w not in FILLER_WORDS)


def value_term(word: str) -> str:
    """A hash, so that no file of the index holds a value that may be masked later."""
    return hashed_term(word_stem(word))


def hashed_term(*parts: str) -> str:
    return xxh3_64_hexdigest("\n".join(parts).encode(errors="replace"))[:12]
