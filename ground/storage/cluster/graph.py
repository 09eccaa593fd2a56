"""The graph store on Neo4j."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from ground.model.codec import decode, decoder, encode
from ground.model.errors import Conflict, Unavailable
from ground.model.graph import Change, Commit, End, Item, Kind, Version, heads_of
from ground.model.times import to_micros
from ground.storage.cluster import cypher
from ground.storage.cluster.neo4j_connection import Neo4jConnection
from ground.storage.cluster.neo4j_records import RecordReader
from ground.storage.cluster.neo4j_writer import (
    PLACE_BITS,
    ChangeWriter,
    first_place,
    import_in_batches,
)
from ground.storage.cluster.settings import Neo4jServer

NO_BOUND = 2**63 - 1
NO_LIMIT = 2**31 - 1
LAST_NUMBER = (NO_BOUND >> PLACE_BITS) - 1
MAX_FAULTS = 1000  # of each kind that `verify` lists

_version: Callable[[Any], Version] = decoder(Version)


class _ThreadView(threading.local):
    """The last commit that this thread sees, and the epoch of its snapshot if it is in one."""

    number = LAST_NUMBER
    epoch: int | None = None


class Neo4jStore:
    """Implements GraphStore. Commits run one at a time, and a snapshot never blocks them."""

    def __init__(self, server: Neo4jServer) -> None:
        self._server = server
        self._bolt = Neo4jConnection(server)
        self._view = _ThreadView()

    def commit(self, changes: Iterable[Change]) -> list[Commit]:
        streamed = not isinstance(changes, Sequence)
        timeout = self._server.long_timeout if streamed else self._server.timeout
        try:
            with self._bolt.writing(timeout) as head:
                writer = ChangeWriter(self._bolt, head)
                if streamed and not head.number:
                    import_in_batches(self._bolt, writer, changes)
                else:
                    for change in changes:
                        writer.apply(change)
                return writer.finish()
        finally:
            if streamed:
                with suppress(Unavailable):  # otherwise the next writer cleans up
                    self._bolt.await_writer()

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        return {item.id: item for item in self._items(self._run_for(cypher.ITEMS, ids))}

    def find(self, kind: Kind, keys: Collection[str]) -> dict[str, Item]:
        rows = self._run_for(cypher.FIND, keys, kind=kind)
        return {item.key: item for item in self._items(rows)}

    def scan(
        self, kind: Kind, type: str | None, after: str, limit: int, at: int | None = None
    ) -> list[Item]:
        query = cypher.SCAN if type is None else cypher.SCAN_TYPE
        return self._items(
            self._bolt.run(query, kind=kind, type=type, after=after, at=self._at(at), limit=limit)
        )

    def versions(self, ids: Collection[str]) -> dict[str, Version]:
        bodies = self._run_for(cypher.VERSIONS, ids)
        if len(bodies) < len(set(ids)):  # new heads are visible just before their versions
            self._bolt.await_writer()
            bodies = self._run_for(cypher.VERSIONS, ids)
        return {v.id: v for v in map(_version, bodies) if v.commit <= self._view.number}

    def latest(self, items: Collection[str], at: int | None = None) -> dict[str, Version]:
        return self._newest(self._run_for(cypher.NEWEST, items), self._at(at))

    def history(
        self, item: str, before: str | None = None, limit: int | None = None, at: int | None = None
    ) -> list[Version]:
        below = first_place(self._at(at) + 1)
        if before:
            below = min(below, *self._run_for(cypher.PLACES, [before]) or [0])
        limit = NO_LIMIT if limit is None else limit
        return list(
            map(_version, self._run_for(cypher.HISTORIES, [item], below=below, limit=limit))
        )

    def histories(self, items: Collection[str], limit: int) -> dict[str, list[Version]]:
        below = first_place(self._view.number + 1)
        found: dict[str, list[Version]] = {}
        for body in self._run_for(cypher.HISTORIES, items, below=below, limit=limit):
            version = _version(body)
            found.setdefault(version.item, []).append(version)
        return found

    def edges(self, kind: Kind, end: End, items: Collection[str]) -> list[tuple[Item, Version]]:
        rows = self._run_for(cypher.EDGES[kind, end], items) if kind in cypher.EDGE_TYPES else []
        newest = self._newest([body for _, body in rows if body], self._view.number)
        edges = sorted(self._items(row for row, _ in rows), key=lambda e: (getattr(e, end), e.id))
        return [(edge, newest[edge.id]) for edge in edges if edge.id in newest]

    def edge_versions(self, end: End, versions: Collection[str]) -> list[Version]:
        below = first_place(self._view.number + 1)
        return list(map(_version, self._run_for(cypher.EDGE_VERSIONS[end], versions, below=below)))

    def log(self, after: int, limit: int, *, no_wait: bool = False) -> list[Commit]:
        after = min(after, LAST_NUMBER)
        bodies = self._bolt.run(cypher.LOG, after=after, at=self._view.number, limit=limit)
        if bodies and not no_wait:  # the caller will read the versions that they name
            self._bolt.await_writer()
        return [decode(body, Commit) for body in bodies]

    def last_commit(self, time: datetime | None = None) -> int:
        found = self._bolt.run(cypher.LAST_COMMIT, micros=to_micros(time) if time else NO_BOUND)
        return self._at(found or 0)

    def records(self, space: str, keys: Collection[str]) -> dict[str, bytes]:
        return self._records.get(space, keys)

    def scan_records(
        self, space: str, prefix: str, after: str, limit: int
    ) -> list[tuple[str, bytes]]:
        return self._records.scan(space, prefix, after, limit)

    def spaces(self) -> list[str]:
        return self._records.spaces()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """The graph is append-only, so a snapshot of it just ignores later commits."""
        view, seconds = self._view, self._server.long_timeout
        if view.epoch is not None:
            yield
            return
        number, epoch = self._bolt.run(cypher.BEGIN_SNAPSHOT, millis=int(1000 * seconds))
        view.number, view.epoch = number, epoch
        try:
            yield
        finally:
            view.number, view.epoch = LAST_NUMBER, None
            with self._bolt.writing(seconds):
                unexpired = self._bolt.run(cypher.END_SNAPSHOT, epoch=epoch)
                self._bolt.run(cypher.FORGET_FORMER)
        if not unexpired:
            raise Conflict(f"This took over {seconds:g} seconds. Raise long_timeout in [neo4j].")

    def rewrite(self, versions: Collection[Version]) -> None:
        rows = [{"id": version.id, "body": encode(version).decode()} for version in versions]
        with self._bolt.writing(self._server.long_timeout):
            self._bolt.run(cypher.REWRITE_VERSIONS, rows=rows)

    def compact(self) -> None:
        """A client cannot compact Neo4j; only its operator can."""

    def faults(self) -> list[str]:
        checks = {
            cypher.WRONG_NEWEST: "In Neo4j, item {} holds a wrong copy of its newest version.",
            cypher.UNLINKED_EDGES: "In Neo4j, edge {} has no relationship between its ends.",
        }
        at, timeout = self.last_commit(), self._server.long_timeout
        return [
            message.format(id)
            for query, message in checks.items()
            for id in self._bolt.run(query, timeout, at=at, limit=MAX_FAULTS)
        ]

    def close(self) -> None:
        self._bolt.close()

    @property
    def _records(self) -> RecordReader:
        return RecordReader(self._bolt, self._view.epoch)

    def _at(self, at: int | None) -> int:
        return self._view.number if at is None else min(at, self._view.number)

    def _run_for(self, query: str, ids: Collection[str], **parameters: Any) -> list[Any]:
        return self._bolt.run(query, ids=list(dict.fromkeys(ids)), **parameters) if ids else []

    def _items(self, rows: Iterable[list[Any]]) -> list[Item]:
        """The items that this thread's snapshot includes, with their heads as of that snapshot."""
        seen, items = self._view.number, []
        for id, kind, key, type, source, target, heads, created, changed in rows:
            if created <= seen:
                heads = tuple(heads) if changed <= seen else heads_of(self.history(id)[::-1])
                items.append(Item(id, kind, key, type, source, target, heads))
        return items

    def _newest(self, bodies: Iterable[str], at: int) -> dict[str, Version]:
        """Each item's newest version as of commit `at`, given its newest version now."""
        newest = list(map(_version, bodies))
        later = [version.item for version in newest if version.commit > at]
        earlier = self._run_for(cypher.HISTORIES, later, below=first_place(at + 1), limit=1)
        return {v.item: v for v in (*newest, *map(_version, earlier)) if v.commit <= at}
