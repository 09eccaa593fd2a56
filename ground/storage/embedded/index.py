"""The index on SQLite's FTS5, with sketches in sorted arrays beside it."""

import shutil
import sqlite3
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ground.model.codec import decoder, encode
from ground.model.errors import Unavailable
from ground.model.search import (
    HEADERS,
    Candidate,
    Hit,
    IndexDocument,
    IndexQuery,
    QueryTerm,
    RankQuery,
    TermCounts,
)
from ground.storage.embedded import bitmaps, fts_queries, fuzzy_terms, rank_rowids
from ground.storage.embedded.database import SqliteDatabase
from ground.storage.ports import Overlap

if TYPE_CHECKING:
    from ground.storage.embedded.postings import Postings
    from ground.storage.embedded.vectors import Vectors

LAYOUT = 6  # raise it when documents or tables change, and the index is built again from the log
LARGE_UPDATE = 20  # documents replaced; smaller updates never cause an optimize
OPTIMIZE_SHARE = 0.05  # of the documents may be replaced before FTS5 is optimized again
SCHEMA = (
    "CREATE TABLE progress AS SELECT 0 AS position",
    "CREATE TABLE tags (id TEXT NOT NULL, key TEXT NOT NULL, value NOT NULL)",
    "CREATE INDEX tags_by_value ON tags (key, value, id)",
    "CREATE INDEX tags_by_document ON tags (id)",
    *bitmaps.SCHEMA,
    *rank_rowids.SCHEMA,
    *fuzzy_terms.SCHEMA,
)

POSITION = "SELECT position FROM progress"
ADVANCE = "UPDATE progress SET position = ?"
DELETE_TAGS = "DELETE FROM tags WHERE id = ?"
INSERT_TAG = "INSERT INTO tags VALUES (?, ?, ?)"
COUNT = "SELECT count(*) FROM documents"
INDEXED = "SELECT id, version FROM documents"

_hit = decoder(Hit)


class SqliteIndex:
    """Implements Index. Each build has a folder, and a small file names the one in use."""

    def __init__(self, folder: Path, variant: str = "", pointer: str | None = None) -> None:
        """Each `variant` is an index of its own."""
        self._layout = f"{LAYOUT}{variant}"
        self._folder = folder
        self._pointer = folder / (pointer or f"current-{self._layout}")
        self._build: _Build | None = None

    def position(self) -> int:
        [(position,)] = self._current().db.rows(POSITION)
        return int(position)

    def update(
        self, documents: Sequence[IndexDocument], gone: Collection[str], position: int, last: bool
    ) -> None:
        build = self._current()
        with build.db.writing() as db:
            if db.execute(POSITION).fetchone()[0] >= position:
                return
            if last:
                db.execute(ADVANCE, (position,))
            old = _delete(db, [*gone, *(document.hit.id for document in documents)])
            _insert(db, documents)
            bitmaps.update(db, documents, gone)
            build.optimize_if_due(db, len(old), last)
            sketched = [row.id for row in old if row.sketched]
            entries = {d.hit.id: (d.hit.name, d.postings) for d in documents if d.postings}
            if entries or sketched:  # before the commit, so a crash only repeats work
                with _disk_errors(build.folder):
                    build.postings.update(entries, gone=sketched)

    def search(self, query: IndexQuery, limit: int) -> list[Hit]:
        db = self._current().db
        sql, parameters = fts_queries.statement(db, query)
        return [_hit(hit) for (hit,) in db.rows(sql, *parameters, limit)]

    def counts(self, groups: Sequence[Sequence[QueryTerm]]) -> TermCounts:
        return bitmaps.counts(self._current().db, groups)

    def rank(self, query: RankQuery, limit: int) -> list[Candidate]:
        db = self._current().db
        with db.reading():
            return bitmaps.rank(db, query, limit)

    def nearest(self, vector: bytes, scope: IndexQuery, limit: int) -> list[tuple[str, float]]:
        build = self._current()
        with build.db.reading():
            allowed = bitmaps.in_scope(build.db, scope)
            slots = bitmaps.every_slot(build.db) if allowed is None else allowed
            return build.vectors.nearest(build.db, vector, slots, limit)

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[Overlap]]:
        build = self._current()
        with _disk_errors(build.folder):
            return build.postings.overlaps(queries, limit)

    def indexed(self) -> Iterator[tuple[str, str]]:
        return iter(self._current().db.rows(INDEXED))

    @contextmanager
    def rebuild(self) -> Iterator["SqliteIndex"]:
        name = uuid.uuid4().hex
        with (
            closing(SqliteIndex(self._folder, pointer=f"{name}.next")) as fresh,
            _disk_errors(self._folder),
        ):
            self._folder.mkdir(exist_ok=True)
            fresh._pointer.write_text(name)
            try:
                yield fresh
                fresh._pointer.replace(self._pointer)
            except BaseException:  # or it would look like a build in progress, and stay for ever
                fresh.close()
                shutil.rmtree(self._folder / name, ignore_errors=True)
                fresh._pointer.unlink(missing_ok=True)
                raise
        for path in self._folder.iterdir():
            if path.is_dir() and path.name != name and not path.with_suffix(".next").exists():
                shutil.rmtree(path, ignore_errors=True)

    def close(self) -> None:
        if self._build:
            self._build.db.close()

    def _current(self) -> "_Build":
        """Read the pointer every time, since another process may have rebuilt the index."""
        name = f"first-{self._layout}"
        with _disk_errors(self._folder), suppress(FileNotFoundError):
            name = self._pointer.read_text()
        if self._build is None or self._build.folder.name != name:
            self._build = _Build(self._folder / name)
        return self._build


class _Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with _disk_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
        self.db = SqliteDatabase(folder / "index.db", SCHEMA, LAYOUT, sync="NORMAL")
        self._replaced = 0

    def optimize_if_due(self, db: sqlite3.Connection, replaced: int, last: bool) -> None:
        """FTS5 only marks deleted rows, which slow searches until its segments are merged.

        Only large updates count, so that a search after a small write never pays for a merge.
        """
        if replaced >= LARGE_UPDATE:
            self._replaced += replaced
            if last and self._replaced >= OPTIMIZE_SHARE * db.execute(COUNT).fetchone()[0]:
                rank_rowids.optimize(db)
                self._replaced = 0

    @cached_property
    def vectors(self) -> "Vectors":
        from ground.storage.embedded.vectors import Vectors

        return Vectors()

    @cached_property
    def postings(self) -> "Postings":
        from ground.storage.embedded.postings import Postings

        return Postings(self.folder / "postings")


@contextmanager
def _disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Cannot use the index in {folder}: {error.strerror}.") from error


def _delete(db: sqlite3.Connection, ids: list[str]) -> list[rank_rowids.Row]:
    rows = rank_rowids.delete(db, ids)
    db.executemany(DELETE_TAGS, [(row.id,) for row in rows])
    return rows


def _insert(db: sqlite3.Connection, documents: Sequence[IndexDocument]) -> None:
    rank_rowids.insert(db, map(_row, documents))
    terms = [terms for document in documents for terms in document.terms.values()]
    headers = [d.ranking_terms.get(field, ()) for d in documents for field in HEADERS]
    fuzzy_terms.add_terms(db, set().union(*terms, *headers))
    tags = [(d.hit.id, *tag) for d in documents for tag in d.tags if tag[1] is not None]
    db.executemany(INSERT_TAG, tags)


def _row(document: IndexDocument) -> rank_rowids.Row:
    hit, sketched, tokens = document.hit, bool(document.postings), fts_queries.tokens(document)
    return rank_rowids.Row(document.place, hit.id, document.version, sketched, encode(hit), tokens)
