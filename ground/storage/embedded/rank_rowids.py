"""The table of documents, with rowids assigned in the order in which hits are ranked.

FTS5 returns matches in rowid order, and stops when it has enough. So a search for a word that every
document has costs no more than one for a rare word. In return, a new document needs a rowid between
those of its neighbours, and a crowded range of rowids must sometimes be renumbered.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ground.storage.embedded.database import as_array

BITS = 62
GROWTH = 1.4  # a range of 2**n rowids is full at GROWTH**n rows: a billion for the whole range
# The prefix lengths that FTS5 indexes. Any other length is slow, so these cover most words.
PREFIXES = " ".join(map(str, range(2, 15)))

# Before SQLite 3.41, each optimize adds two levels to an FTS5 index, which is unreadable at 2,000.
MAX_OPTIMIZES = 200

SCHEMA = (
    "CREATE TABLE optimizes AS SELECT 0 AS count",
    """CREATE TABLE documents (
        number INTEGER PRIMARY KEY, place TEXT NOT NULL UNIQUE, id TEXT NOT NULL UNIQUE,
        version TEXT NOT NULL, sketched INTEGER NOT NULL, hit BLOB NOT NULL,
        tokens TEXT NOT NULL)""",
    f"""CREATE VIRTUAL TABLE terms USING fts5(
        tokens, content='', columnsize=0, detail=none, tokenize=ascii, prefix='{PREFIXES}')""",
)

BELOW = "SELECT number FROM documents WHERE place < ? ORDER BY place DESC LIMIT 1"
ABOVE = "SELECT number, place FROM documents WHERE place > ? ORDER BY place LIMIT 1"
COUNT = "SELECT count(*) FROM documents WHERE number >= ? AND number < ?"
IN_RANGE = "SELECT * FROM documents WHERE number >= ? AND number < ?"
WITH_IDS = "SELECT * FROM documents WHERE id IN (SELECT value FROM json_each(?)) ORDER BY number"
INSERT = "INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?, ?)"
INSERT_TERMS = "INSERT INTO terms (rowid, tokens) VALUES (?, ?)"
DELETE = "DELETE FROM documents WHERE number = ?"
DELETE_TERMS = "INSERT INTO terms (terms, rowid, tokens) VALUES ('delete', ?, ?)"
COUNT_OPTIMIZE = f"UPDATE optimizes SET count = (count + 1) % {MAX_OPTIMIZES}"
OPTIMIZES = "SELECT count FROM optimizes"
OPTIMIZE = "INSERT INTO terms (terms) VALUES ('optimize')"
DELETE_ALL_TERMS = "INSERT INTO terms (terms) VALUES ('delete-all')"
INSERT_ALL_TERMS = "INSERT INTO terms (rowid, tokens) SELECT number, tokens FROM documents"


class Row(NamedTuple):
    """A document as it is stored. Rows sort by `place`."""

    place: str
    id: str
    version: str
    sketched: bool
    hit: bytes
    tokens: str


def insert(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    """Add rows, a run at a time: those that fall between the same two neighbours."""
    waiting = sorted(rows)
    while waiting:
        first = waiting[0].place
        (below,) = db.execute(BELOW, (first,)).fetchone() or (-1,)
        above, bound = db.execute(ABOVE, (first,)).fetchone() or (2**BITS, None)
        count = len(waiting) if bound is None else bisect_left(waiting, (bound,))
        run, waiting = waiting[:count], waiting[count:]
        # One row halves the gap. A long run leaves most of it free, for the crawl's next batch.
        if step := (above - below) // (count * count.bit_length() + 1):
            _put(db, run, below + step, step)
        else:
            _renumber(db, run, max(below, 0))


def delete(db: sqlite3.Connection, ids: Iterable[str]) -> list[Row]:
    """Returns the deleted rows."""
    return _take(db, WITH_IDS, as_array(ids))


def optimize(db: sqlite3.Connection) -> None:
    """Merge FTS5's segments. Every MAX_OPTIMIZES times, fill it afresh first."""
    db.execute(COUNT_OPTIMIZE)
    if db.execute(OPTIMIZES).fetchone() == (0,):
        db.execute(DELETE_ALL_TERMS)
        db.execute(INSERT_ALL_TERMS)
    db.execute(OPTIMIZE)


def _renumber(db: sqlite3.Connection, run: Sequence[Row], near: int) -> None:
    """Renumber the smallest range of rowids around `near` that has room for a run.

    Wider ranges must be sparser, which keeps the moves to O(log n) a row, on average.
    """
    for bits in range(1, BITS + 1):
        start = near >> bits << bits
        (count,) = db.execute(COUNT, (start, start + 2**bits)).fetchone()
        if count + len(run) <= GROWTH**bits:
            break
    rows = sorted([*run, *_take(db, IN_RANGE, start, start + 2**bits)])
    _put(db, rows, start, 2**bits // len(rows))


def _put(db: sqlite3.Connection, rows: Sequence[Row], start: int, step: int) -> None:
    numbered = [(start + at * step, row) for at, row in enumerate(rows)]
    db.executemany(INSERT, [(number, *row) for number, row in numbered])
    db.executemany(INSERT_TERMS, [(number, row.tokens) for number, row in numbered])


def _take(db: sqlite3.Connection, query: str, *parameters: object) -> list[Row]:
    rows = {number: Row(*rest) for number, *rest in db.execute(query, parameters)}
    db.executemany(DELETE, [(number,) for number in rows])
    db.executemany(DELETE_TERMS, [(number, row.tokens) for number, row in rows.items()])
    return list(rows.values())
