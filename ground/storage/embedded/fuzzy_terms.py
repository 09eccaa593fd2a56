"""The terms within two typing slips of a word, found without reading them all.

Each term is filed under three pieces of itself, a letter apart. One slip spoils at most one piece,
even where it swaps two letters, so two slips leave one whole. What is more, some whole piece has no
more slips before it than pieces, which bounds how far out of place it can be.
"""

import sqlite3
from collections.abc import Iterable
from functools import cache

from ground.model.search import LONGEST_SLIPPED, MAX_EDITS
from ground.storage.embedded.database import SqliteDatabase, as_array

PIECES = MAX_EDITS + 1

# A term stays when its last document goes, and then matches nothing.
SCHEMA = (
    "CREATE TABLE spellings (piece TEXT, term TEXT, PRIMARY KEY (piece, term)) WITHOUT ROWID",
)
INSERT = "INSERT OR IGNORE INTO spellings VALUES (?, ?)"
WITH_PIECES = "SELECT term FROM spellings WHERE piece IN (SELECT value FROM json_each(?))"


def learn(db: sqlite3.Connection, terms: Iterable[str]) -> None:
    """File terms, unless they are too long to be taken for any slip."""
    rows = [
        (label + term[start:stop], term)
        for term in terms
        if len(term) <= LONGEST_SLIPPED + MAX_EDITS
        for label, start, stop in _pieces(len(term))
    ]
    db.executemany(INSERT, rows)


def near(db: SqliteDatabase, word: str, edits: int) -> list[str]:
    """The filed terms that are at most `edits` slips from a word."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    shifts = range(-edits, edits + 1)
    pieces = {
        label + word[start + shift : stop + shift]
        for longer in shifts
        for before, (label, start, stop) in enumerate(_pieces(len(word) + longer))
        for shift in shifts
        if start + shift >= 0 and abs(shift) <= before and abs(shift + longer) <= edits - before
    }
    terms = list({term for (term,) in db.rows(WITH_PIECES, as_array(pieces))})
    found = process.extract(word, terms, scorer=OSA.distance, score_cutoff=edits, limit=None)
    return [term for term, _, _ in found]


@cache
def _pieces(length: int) -> list[tuple[str, int, int]]:
    """The label, start and stop of each piece of a term of this length. A piece may be empty."""
    starts = [(length + 1) * number // PIECES for number in range(PIECES + 1)]
    return [
        (f"{length}.{number}.", starts[number], max(starts[number], starts[number + 1] - 1))
        for number in range(PIECES)
    ]
