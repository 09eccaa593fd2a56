"""Finding the terms within two typos of a word, without scanning them all.

Each term is indexed under three pieces of itself, with a letter skipped between them. One typo
changes at most one piece, even if it swaps two letters, so two typos leave a piece intact. Some
intact piece also has no more typos before it than pieces before it, which limits how far it shifts.
"""

import sqlite3
from collections.abc import Iterable
from functools import cache

from ground.model.search import MAX_EDITS, MAX_FUZZY_LENGTH
from ground.storage.embedded.database import SqliteDatabase, as_array

PIECES = MAX_EDITS + 1

# A term stays when its last document goes, and then matches nothing.
SCHEMA = (
    "CREATE TABLE spellings (piece TEXT, term TEXT, PRIMARY KEY (piece, term)) WITHOUT ROWID",
)
INSERT = "INSERT OR IGNORE INTO spellings VALUES (?, ?)"
WITH_PIECES = "SELECT term FROM spellings WHERE piece IN (SELECT value FROM json_each(?))"


def add_terms(db: sqlite3.Connection, terms: Iterable[str]) -> None:
    """Index terms, except those too long to match any word that is searched with typos."""
    rows = [
        (label + term[start:stop], term)
        for term in terms
        if len(term) <= MAX_FUZZY_LENGTH + MAX_EDITS
        for label, start, stop in _pieces(len(term))
    ]
    db.executemany(INSERT, rows)


def similar_terms(db: SqliteDatabase, word: str, edits: int) -> list[str]:
    """The indexed terms that are at most `edits` typos from a word."""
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
