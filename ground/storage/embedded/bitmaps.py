"""Ranking by weighted terms, on one compressed bitmap of documents for each term.

FTS5 would score each matching document in turn, which is slow for a common word. Here all of them
are scored at once: bitmap n holds bit n of every document's score.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pyroaring import BitMap

from ground.model.codec import decoder, encode
from ground.model.search import (
    Alternatives,
    Candidate,
    Features,
    Hit,
    IndexDocument,
    IndexQuery,
    QueryTerm,
    RankQuery,
    TermCounts,
    ranking_token,
)
from ground.storage.embedded import fts_queries
from ground.storage.embedded.database import SqliteDatabase, as_array
from ground.storage.embedded.fuzzy_terms import similar_terms

EVERY = "*"  # the token that all documents have

# A document's slot is its number in the bitmaps. `slots` is narrow, so that ties sort quickly.
SCHEMA = (
    "CREATE TABLE slots (slot INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, place TEXT NOT NULL)",
    "CREATE TABLE entries (slot INTEGER PRIMARY KEY, entry BLOB NOT NULL, tokens TEXT NOT NULL)",
    "CREATE TABLE bitmaps (token TEXT PRIMARY KEY, slots BLOB NOT NULL)",
    """CREATE TABLE vectors (
        number INTEGER PRIMARY KEY AUTOINCREMENT, slot INTEGER NOT NULL UNIQUE, vector BLOB)""",
)

_GIVEN = "(SELECT value FROM json_each(?))"
STORED = f"SELECT id, slot, tokens FROM slots JOIN entries USING (slot) WHERE id IN {_GIVEN}"
INSERT_SLOT = "INSERT INTO slots VALUES (?, ?, ?)"
INSERT_ENTRY = "INSERT INTO entries VALUES (?, ?, ?)"
INSERT_VECTOR = "INSERT INTO vectors (slot, vector) VALUES (?, ?)"
DELETES = [f"DELETE FROM {table} WHERE slot = ?" for table in ("slots", "entries", "vectors")]
NEXT_SLOT = "SELECT coalesce(max(slot) + 1, 0) FROM slots"
BITMAPS = f"SELECT token, slots FROM bitmaps WHERE token IN {_GIVEN}"
WITH_PREFIX = "SELECT slots FROM bitmaps WHERE token >= ?1 AND token < ?1 || char(1114111)"
PUT_BITMAP = "INSERT OR REPLACE INTO bitmaps VALUES (?, ?)"
DELETE_BITMAP = "DELETE FROM bitmaps WHERE token = ?"
SLOTS_OF = "SELECT slot FROM slots WHERE id IN ({})"
FIRST_BY_PLACE = f"SELECT slot FROM slots WHERE slot IN {_GIVEN} ORDER BY place LIMIT ?"
ENTRIES = f"SELECT slot, entry FROM slots JOIN entries USING (slot) WHERE slot IN {_GIVEN}"
ENTRIES += " ORDER BY place"

_entry = decoder(tuple[Hit, Features])


def update(
    db: sqlite3.Connection, documents: Sequence[IndexDocument], gone: Collection[str]
) -> None:
    """Replace and delete documents. Only the bitmaps of the terms that changed are rewritten."""
    ids = as_array([*gone, *(document.hit.id for document in documents)])
    old = {id: (slot, set(tokens.split())) for id, slot, tokens in db.execute(STORED, (ids,))}
    (free,) = db.execute(NEXT_SLOT).fetchone()
    for delete in DELETES:
        db.executemany(delete, [(slot,) for slot, _ in old.values()])
    toggled: dict[str, list[int]] = defaultdict(list)
    slots, entries, vectors = [], [], []
    for document in documents:
        tokens = {EVERY, *document.ranking_tokens(), *fts_queries.scope_tokens(document)}
        slot, before = old.pop(document.hit.id, (free, set()))
        free += slot == free
        slots.append((slot, document.hit.id, document.place))
        entries.append((slot, encode((document.hit, document.features)), " ".join(tokens)))
        if document.vector:
            vectors.append((slot, document.vector))
        for token in tokens ^ before:
            toggled[token].append(slot)
    for slot, before in old.values():
        for token in before:
            toggled[token].append(slot)
    db.executemany(INSERT_SLOT, slots)
    db.executemany(INSERT_ENTRY, entries)
    db.executemany(INSERT_VECTOR, vectors)
    _toggle(db, toggled)


def counts(db: SqliteDatabase, groups: Sequence[Sequence[QueryTerm]]) -> TermCounts:
    found = _load(db, [term for group in groups for term in group])
    unions = (_union(found[term] for term in group if term in found) for group in groups)
    return TermCounts(len(every_slot(db)), tuple(map(len, unions)))


def rank(db: SqliteDatabase, query: RankQuery, limit: int) -> list[Candidate]:
    found = _load(db, [*query.among, *(term for group in query.groups for term, _ in group)])
    if not found:
        return []
    allowed = in_scope(db, query.scope)
    if query.among:
        among = _union(found[term] for term in query.among if term in found)
        allowed = among if allowed is None else among & allowed
    parts = [
        (number, *part)
        for number, group in enumerate(query.groups)
        for part in _by_best_term(group, found, allowed)
    ]
    bits: list[BitMap] = []
    for _, _, weight, slots in parts:
        _add(bits, slots, weight)
    best = _best(db, bits, allowed if query.among and allowed is not None else _union(bits), limit)
    scores = dict.fromkeys(best, 0)
    matched: dict[int, dict[int, QueryTerm]] = {slot: {} for slot in best}
    for number, term, weight, slots in parts:
        for slot in slots & best:
            scores[slot] += weight
            matched[slot][number] = term
    rows = sorted(db.rows(ENTRIES, _as_array(best)), key=lambda row: -scores[row[0]])
    return [Candidate._make((*_entry(entry), matched[slot])) for slot, entry in rows]


def _toggle(db: sqlite3.Connection, toggled: dict[str, list[int]]) -> None:
    stored = dict(db.execute(BITMAPS, (as_array(toggled),)))
    kept, emptied = [], []
    for token in sorted(toggled):
        slots = BitMap(toggled[token])
        if token in stored:
            slots ^= BitMap.deserialize(stored[token])
        if slots:
            kept.append((token, slots.serialize()))
        else:
            emptied.append((token,))
    db.executemany(PUT_BITMAP, kept)
    db.executemany(DELETE_BITMAP, emptied)


def _load(db: SqliteDatabase, terms: Sequence[QueryTerm]) -> dict[QueryTerm, BitMap]:
    """The documents of each term that has any."""
    tokens = {ranking_token(t.field, t.text): t for t in terms if not (t.prefix or t.edits)}
    rows = db.rows(BITMAPS, as_array(tokens))
    found = {tokens[token]: BitMap.deserialize(slots) for token, slots in rows}
    similar = {
        typo: similar_terms(db, *typo) for typo in {(t.text, t.edits) for t in terms if t.edits}
    }
    for term in terms:
        rows = db.rows(WITH_PREFIX, ranking_token(term.field, term.text)) if term.prefix else []
        if near := similar.get((term.text, term.edits)):
            rows += db.rows(BITMAPS, as_array(ranking_token(term.field, text) for text in near))
        if rows:
            found[term] = _stored_union(rows)
    return found


def every_slot(db: SqliteDatabase) -> BitMap:
    return _stored_union(db.rows(BITMAPS, as_array([EVERY])))


def in_scope(db: SqliteDatabase, scope: IndexQuery) -> BitMap | None:
    """The slots of the documents that a query without terms allows. None stands for all."""
    required, subqueries = fts_queries.scope_filters(scope)
    each = [_stored_union(db.rows(BITMAPS, as_array(tokens))) for tokens in required]
    each += [
        BitMap(slot for (slot,) in db.rows(SLOTS_OF.format(ids), *parameters))
        for ids, parameters in subqueries
    ]
    return BitMap.intersection(*each) if each else None


def _by_best_term(
    group: Alternatives, found: dict[QueryTerm, BitMap], allowed: BitMap | None
) -> Iterable[tuple[QueryTerm, int, BitMap]]:
    """Each term with its weight, and with the documents that have no earlier term of the group."""
    taken = BitMap()
    for term, weight in group:
        if term in found:
            slots = (found[term] if allowed is None else found[term] & allowed) - taken
            taken |= slots
            yield term, weight, slots


def _add(bits: list[BitMap], slots: BitMap, weight: int) -> None:
    """Add a weight to the scores of some documents, in binary."""
    for start in range(weight.bit_length()):
        carry, bit = slots, start
        while weight >> start & 1 and carry:
            while len(bits) <= bit:
                bits.append(BitMap())
            bits[bit], carry = bits[bit] ^ carry, bits[bit] & carry
            bit += 1


def _best(db: SqliteDatabase, bits: list[BitMap], tied: BitMap, limit: int) -> BitMap:
    """The `limit` highest scores among `tied`, which is narrowed from the highest bit down."""
    best = BitMap()
    for bit in reversed(bits):
        higher = tied & bit
        if len(best) + len(higher) > limit:
            tied = higher
        else:
            best |= higher
            tied = tied - higher
    if len(best) + len(tied) <= limit:
        return best | tied
    rows = db.rows(FIRST_BY_PLACE, _as_array(tied), limit - len(best))
    return best | BitMap(slot for (slot,) in rows)


def _union(bitmaps: Iterable[BitMap]) -> BitMap:
    return BitMap.union(BitMap(), *bitmaps)


def _stored_union(rows: list[Any]) -> BitMap:
    return _union(BitMap.deserialize(row[-1]) for row in rows)


def _as_array(slots: BitMap) -> str:
    return encode(list(slots)).decode()
