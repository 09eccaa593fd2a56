"""Writing changes as Neo4j nodes and relationships, one at a time or as a bulk import."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from ground.model.codec import encode
from ground.model.dataset import NAME
from ground.model.errors import StaleHead, Unavailable
from ground.model.graph import Change, Commit, Draft, RecordKey
from ground.model.times import from_micros, to_micros
from ground.storage.cluster import cypher
from ground.storage.cluster.neo4j_connection import LogHead, Neo4jConnection
from ground.storage.cluster.neo4j_records import record_id, write_records

PLACE_BITS = 28  # a version's place is its commit's number, then its own number in that commit

Row = dict[str, Any]


def first_place(commit: int) -> int:
    return commit << PLACE_BITS


class ChangeWriter:
    """Applies changes in a transaction that holds the lock, and gathers their log entries."""

    def __init__(self, bolt: Neo4jConnection, head: LogHead) -> None:
        self._bolt = bolt
        self._head = head
        self._commits: list[Commit] = []

    def apply(self, change: Change) -> None:
        """Raises StaleHead."""
        moves = [{"id": id, "before": move.before} for id, move in change.moves.items()]
        expected = [[record_id(place), value] for place, value in change.expected.items()]
        if (moves or expected) and self._bolt.run(cypher.STALE, moves=moves, expected=expected):
            raise StaleHead("Another writer changed what this one had read.")
        write_records(self._bolt, self._head, change.records)
        if change.logged:
            commit = change.entry(self._head.number, from_micros(self._head.micros))
            self._write_graph(change, commit)
            self._head = replace(self._head, number=commit.number, micros=to_micros(commit.time))
            self._commits.append(commit)

    def finish(self) -> list[Commit]:
        """Write the log's entries, and return them."""
        rows = [
            {
                "number": commit.number,
                "micros": to_micros(commit.time),
                "body": encode(commit).decode(),
            }
            for commit in self._commits
        ]
        if rows:
            self._bolt.run(cypher.APPEND, rows=rows)
        return self._commits

    def _write_graph(self, change: Change, commit: Commit) -> None:
        bodies = [body.decode() for body in change.bodies(commit)]
        created, moved = _items(change, commit, bodies)
        links = [
            [item.source, cypher.EDGE_TYPES[item.kind], item.target, item.id, item.type]
            for item in change.items
            if item.kind in cypher.EDGE_TYPES
        ]
        for query, rows in (
            (cypher.CREATE_ITEMS, created),
            (cypher.UPDATE_ITEMS, moved),
            (cypher.LINK_ITEMS, links),
            (cypher.CREATE_VERSIONS, _versions(change, commit, bodies)),
            (cypher.LINK_VERSIONS, [link for draft in change.drafts for link in _links(draft)]),
        ):
            if rows:
                self._bolt.run(query, rows=rows)


def _items(change: Change, commit: Commit, bodies: list[str]) -> tuple[list[Row], list[Row]]:
    """The properties of new items, and the changed ones of older items.

    Each holds a copy of its newest version, so that reading the present takes one lookup, and a
    `name` for people who explore the graph.
    """
    created: dict[str, Row] = {
        item.id: {
            "id": item.id,
            "kind": item.kind,
            "key": item.key,
            "type": item.type,
            "source": item.source,
            "target": item.target,
            "heads": item.heads,
            "created": commit.number,
            "changed": commit.number,
        }
        for item in change.items
    }
    moved: dict[str, Row] = {
        id: {"id": id, "heads": move.after, "changed": commit.number}
        for id, move in change.moves.items()
    }
    for draft, body in zip(change.drafts, bodies, strict=True):
        row = created.get(draft.item) or moved[draft.item]
        row.update(newest=body, name=draft.tags.get(NAME), removed=draft.removed)
    return list(created.values()), list(moved.values())


def _versions(change: Change, commit: Commit, bodies: list[str]) -> list[Row]:
    shared = {"commit": commit.number, "time": commit.time.isoformat(), "author": commit.author}
    return [
        {"id": draft.id, "item": draft.item, "place": place, "body": body, **shared}
        for place, (draft, body) in enumerate(
            zip(change.drafts, bodies, strict=True), first_place(commit.number)
        )
    ]


def _links(draft: Draft) -> Iterator[list[str]]:
    yield from ([parent, "SUCCEEDED_BY", draft.id] for parent in draft.parents)
    yield from ([draft.id, "HAS_MEMBER", member] for member in draft.members)
    for end, span in (("source", draft.source), ("target", draft.target)):
        if span:
            yield [draft.id, cypher.SPAN_TYPES[end], span.first]


BATCH_KILOBYTES = 8000  # the most in one transaction; an item or a version counts as one


def import_in_batches(
    bolt: Neo4jConnection, writer: ChangeWriter, changes: Iterable[Change]
) -> None:
    """Atomically apply more changes than one transaction can hold to an empty graph.

    The caller's transaction holds the write lock throughout, and writes the log at the end. The
    graph and the new records are committed in smaller transactions, while a `Filling` node marks
    the import as unfinished. A writer that gets the lock and finds that node undoes the import.
    """
    id = uuid.uuid4().hex
    with bolt.side_transaction():
        existing = set(bolt.run(cypher.BEGIN_IMPORT, id=id))
    replaced: dict[RecordKey, bytes | None] = {}  # written last, since they cannot be undone

    for first in (rest := iter(changes)):
        with bolt.side_transaction():
            if not bolt.run(cypher.LOCK_IMPORT, id=id):
                raise Unavailable(
                    bolt.server.error_message("the import lost its lock, and was undone")
                )
            for change in _batch(chain([first], rest)):
                new = {
                    at: value
                    for at, value in change.records.items()
                    if record_id(at) not in existing
                }
                replaced |= {at: value for at, value in change.records.items() if at not in new}
                writer.apply(replace(change, records=new))
    writer.apply(Change("import", records=replaced))
    bolt.run(cypher.END_IMPORT)


def _batch(changes: Iterator[Change]) -> Iterator[Change]:
    """The changes for one transaction. Each is read only after the one before it is applied."""
    kilobytes = 0.0
    for change in changes:
        yield change
        kilobytes += len(change.items) + len(change.drafts)
        kilobytes += sum(len(value or b"") for value in change.records.values()) / 1000
        if kilobytes > BATCH_KILOBYTES:
            return
