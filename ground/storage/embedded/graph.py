"""The graph store on SQLite."""

import sqlite3
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any

from ground.model.codec import decode, decoder, encode
from ground.model.errors import Conflict, StaleHead
from ground.model.format_version import FORMAT_VERSION, check_format
from ground.model.graph import (
    Change,
    Commit,
    End,
    Item,
    Kind,
    Version,
)
from ground.model.times import from_micros, to_micros
from ground.storage.embedded.database import SqliteDatabase, as_array
from ground.storage.embedded.mounts import warn_if_on_network

SCHEMA = (
    """CREATE TABLE commits (
        number INTEGER PRIMARY KEY, micros INTEGER NOT NULL UNIQUE, body BLOB NOT NULL)""",
    """CREATE TABLE items (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, type TEXT,
        source TEXT, target TEXT, heads TEXT NOT NULL, created INTEGER NOT NULL,
        UNIQUE (kind, key)) WITHOUT ROWID""",
    "CREATE INDEX items_by_type ON items (kind, type, key) WHERE type NOT NULL",
    "CREATE INDEX items_by_source ON items (source) WHERE source NOT NULL",
    "CREATE INDEX items_by_target ON items (target) WHERE target NOT NULL",
    """CREATE TABLE versions (
        place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, item TEXT NOT NULL,
        number INTEGER NOT NULL, source TEXT, target TEXT, body BLOB NOT NULL)""",
    "CREATE INDEX versions_by_item ON versions (item, number)",
    "CREATE INDEX versions_by_source ON versions (source) WHERE source NOT NULL",
    "CREATE INDEX versions_by_target ON versions (target) WHERE target NOT NULL",
    """CREATE TABLE records (
        space TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (space, key))""",
)

ITEM = "items.id, kind, items.key, items.type, items.source, items.target, heads"
GIVEN = "(SELECT value FROM json_each(?))"
NEWEST = "SELECT place FROM versions WHERE item = {} ORDER BY number DESC, place DESC LIMIT 1"

INSERT_COMMIT = "INSERT INTO commits VALUES (?, ?, ?)"
INSERT_ITEM = "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
INSERT_VERSION = "INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?)"
REWRITE = "UPDATE versions SET body = ? WHERE id = ?"
MOVE_HEADS = "UPDATE items SET heads = ? WHERE id = ? AND heads = ?"
PUT_RECORD = "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value"
DELETE_RECORD = "DELETE FROM records WHERE space = ? AND key = ?"
GET_RECORD = "SELECT value FROM records WHERE space = ? AND key = ?"

ITEMS = f"SELECT {ITEM} FROM items WHERE id IN {GIVEN}"
FIND = f"SELECT {ITEM} FROM items WHERE kind = ? AND key IN {GIVEN}"
SCAN = f"SELECT {ITEM} FROM items WHERE kind = ? AND key > ? AND created <= ? ORDER BY key LIMIT ?"
SCAN_TYPE = SCAN.replace("WHERE", "WHERE type = ? AND")
VERSIONS = f"SELECT id, body FROM versions WHERE id IN {GIVEN}"
LATEST = f"""SELECT item, body FROM json_each(?1) AS given
    JOIN versions ON place = ({NEWEST.format("given.value AND number <= ?2")})"""
PLACE = "SELECT number, place FROM versions WHERE id = ?"
HISTORY = """SELECT body FROM versions WHERE item = ? AND number <= ? AND place < ?
    ORDER BY number DESC, place DESC LIMIT ?"""
EDGES = {  # "+" keeps the planner off the index by kind, which would read every edge
    end: f"""SELECT {ITEM}, body FROM items JOIN versions ON place = ({NEWEST.format("items.id")})
        WHERE +kind = ? AND items.{end} IN {GIVEN}"""
    for end in ("source", "target")
}
EDGE_VERSIONS = {
    end: f"SELECT body FROM versions WHERE {end} IN {GIVEN} ORDER BY +place"
    for end in ("source", "target")
}
LOG = "SELECT body FROM commits WHERE number > ? ORDER BY number LIMIT ?"
LAST_ENTRY = "SELECT number, micros FROM commits WHERE micros <= ? ORDER BY micros DESC LIMIT 1"
RECORDS = f"SELECT key, value FROM records WHERE space = ? AND key IN {GIVEN}"
SCAN_RECORDS = """SELECT key, value FROM records WHERE space = ? AND key >= ? AND key < ?
    ORDER BY key LIMIT ?"""
SPACES = "SELECT DISTINCT space FROM records ORDER BY space"

NO_BOUND = 2**63 - 1
LAST_CHARACTER = chr(0x10FFFF)

_version = decoder(Version)


class SqliteStore:
    """Implements GraphStore. A commit is on disk before it returns."""

    def __init__(self, path: Path) -> None:
        warn_if_on_network(path)
        self._db = SqliteDatabase(path, SCHEMA, FORMAT_VERSION, sync="FULL")
        try:
            check_format(self._db.version, path)
        except Conflict:
            self.close()
            raise

    def commit(self, changes: Iterable[Change]) -> list[Commit]:
        commits = []
        with self._db.writing() as db:
            if self._db.version < FORMAT_VERSION:
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            for change in changes:
                _write_records(db, change)
                if change.logged:
                    commits.append(change.entry(*self._last_entry(NO_BOUND)))
                    _write_graph(db, change, commits[-1])
        return commits

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        return {row[0]: _item(*row) for row in self._db.rows(ITEMS, as_array(ids))}

    def find(self, kind: Kind, keys: Collection[str]) -> dict[str, Item]:
        return {row[2]: _item(*row) for row in self._db.rows(FIND, kind, as_array(keys))}

    def scan(
        self, kind: Kind, type: str | None, after: str, limit: int, at: int | None = None
    ) -> list[Item]:
        query = (SCAN,) if type is None else (SCAN_TYPE, type)
        return [_item(*row) for row in self._db.rows(*query, kind, after, _bound(at), limit)]

    def versions(self, ids: Collection[str]) -> dict[str, Version]:
        return {id: _version(body) for id, body in self._db.rows(VERSIONS, as_array(ids))}

    def latest(self, items: Collection[str], at: int | None = None) -> dict[str, Version]:
        rows = self._db.rows(LATEST, as_array(items), _bound(at))
        return {item: _version(body) for item, body in rows}

    def history(
        self, item: str, before: str | None = None, limit: int | None = None, at: int | None = None
    ) -> list[Version]:
        start = self._db.rows(PLACE, before) if before else [(NO_BOUND, NO_BOUND)]
        if not start:
            return []
        [(number, place)] = start
        rows = self._db.rows(HISTORY, item, min(number, _bound(at)), place, _bound(limit))
        return [_version(body) for (body,) in rows]

    def histories(self, items: Collection[str], limit: int) -> dict[str, list[Version]]:
        return {item: found for item in items if (found := self.history(item, limit=limit))}

    def edges(self, kind: Kind, end: End, items: Collection[str]) -> list[tuple[Item, Version]]:
        rows = self._db.rows(EDGES[end], kind, as_array(items))
        return [(_item(*row), _version(body)) for *row, body in rows]

    def edge_versions(self, end: End, versions: Collection[str]) -> list[Version]:
        return [_version(body) for (body,) in self._db.rows(EDGE_VERSIONS[end], as_array(versions))]

    def log(self, after: int, limit: int, *, no_wait: bool = False) -> list[Commit]:
        return [decode(body, Commit) for (body,) in self._db.rows(LOG, after, limit)]

    def last_commit(self, time: datetime | None = None) -> int:
        return self._last_entry(NO_BOUND if time is None else to_micros(time))[0]

    def records(self, space: str, keys: Collection[str]) -> dict[str, bytes]:
        return dict(self._db.rows(RECORDS, space, as_array(keys)))

    def scan_records(
        self, space: str, prefix: str, after: str, limit: int
    ) -> list[tuple[str, bytes]]:
        start = max(prefix, after and after + "\0")
        return self._db.rows(SCAN_RECORDS, space, start, prefix + LAST_CHARACTER * 2, limit)

    def spaces(self) -> list[str]:
        return [space for (space,) in self._db.rows(SPACES)]

    def rewrite(self, versions: Collection[Version]) -> None:
        with self._db.writing() as db:
            db.executemany(REWRITE, [(encode(version), version.id) for version in versions])

    def compact(self) -> None:
        self._db.compact()

    def snapshot(self) -> AbstractContextManager[None]:
        return self._db.reading()

    def faults(self) -> list[str]:
        lines = [line for (line,) in self._db.rows("PRAGMA integrity_check")]
        return [f"{self._db.path} is damaged: {line}" for line in lines if line != "ok"]

    def close(self) -> None:
        self._db.close()

    def _last_entry(self, by_micros: int) -> tuple[int, datetime]:
        [(number, micros)] = self._db.rows(LAST_ENTRY, by_micros) or [(0, 0)]
        return number, from_micros(micros)


def _write_records(db: sqlite3.Connection, change: Change) -> None:
    for key, expected in change.expected.items():
        if (db.execute(GET_RECORD, key).fetchone() or (None,)) != (expected,):
            raise StaleHead("Another writer changed what this one had read.")
    records = change.records.items()
    db.executemany(DELETE_RECORD, [key for key, value in records if value is None])
    db.executemany(PUT_RECORD, [(*key, value) for key, value in records if value is not None])


def _write_graph(db: sqlite3.Connection, change: Change, commit: Commit) -> None:
    moves = [(" ".join(m.after), id, " ".join(m.before)) for id, m in change.moves.items()]
    if moves and db.executemany(MOVE_HEADS, moves).rowcount != len(moves):
        raise StaleHead("Another writer added a version first.")
    items = [
        (i.id, i.kind, i.key, i.type, i.source, i.target, " ".join(i.heads), commit.number)
        for i in change.items
    ]
    versions = [
        (d.id, d.item, commit.number, d.source and d.source.first, d.target and d.target.first, b)
        for d, b in zip(change.drafts, change.bodies(commit), strict=True)
    ]
    try:
        db.executemany(INSERT_ITEM, items)
        db.executemany(INSERT_VERSION, versions)
    except sqlite3.IntegrityError as error:
        raise StaleHead("Another writer took the same key first.") from error
    db.execute(INSERT_COMMIT, (commit.number, to_micros(commit.time), encode(commit)))


def _item(id: str, kind: Kind, key: str, type: Any, source: Any, target: Any, heads: str) -> Item:
    return Item(id, kind, key, type, source, target, tuple(heads.split()))


def _bound(value: int | None) -> int:
    return NO_BOUND if value is None else value
