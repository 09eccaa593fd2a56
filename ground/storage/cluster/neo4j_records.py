"""Records in Neo4j, as they are now or as they were when a snapshot began.

Neo4j has no snapshots of its own. While one of ours is open, a writer first saves the old value of
each record that it changes, in a `Former` node. The snapshot reads those values instead.
"""

from collections.abc import Collection, Mapping

from ground.model.graph import RecordKey
from ground.storage.cluster import cypher
from ground.storage.cluster.neo4j_connection import LogHead, Neo4jConnection

SEPARATOR = "\t"  # between the space and the key in an id; it sorts before any name's characters
MAX_KEY = chr(0x10FFFF) * 2  # after every key

Found = dict[str, bytes | None]


def record_id(place: RecordKey) -> str:
    return SEPARATOR.join(place)


def write_records(
    bolt: Neo4jConnection, head: LogHead, records: Mapping[RecordKey, bytes | None]
) -> None:
    """Put and delete records, in a transaction that holds the lock."""
    values = {record_id(place): value for place, value in records.items()}
    if values and head.snapshot_open:
        bolt.run(cypher.KEEP_RECORDS, ids=list(values), epoch=head.epoch)
    if gone := [id for id, value in values.items() if value is None]:
        bolt.run(cypher.DELETE_RECORDS, rows=gone)
    if rows := [[id, value] for id, value in values.items() if value is not None]:
        bolt.run(cypher.PUT_RECORDS, rows=rows)


class RecordReader:
    """Reads current records or, given an `epoch`, those of the snapshot with that epoch."""

    def __init__(self, bolt: Neo4jConnection, epoch: int | None) -> None:
        self._bolt = bolt
        self._epoch = epoch

    def get(self, space: str, keys: Collection[str]) -> dict[str, bytes]:
        ids = [record_id((space, key)) for key in keys]
        found: Found = dict(self._bolt.run(cypher.RECORDS, ids=ids))
        found |= self._former(cypher.FORMER, ids=ids)
        return {_key(id): value for id, value in found.items() if value is not None}

    def scan(self, space: str, prefix: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        start = record_id((space, max(prefix, after and after + "\0")))
        found = self._between(start, record_id((space, prefix + MAX_KEY)), limit)
        return [(_key(id), value) for id, value in found]

    def spaces(self) -> list[str]:
        names: list[str] = []
        while first := self._between(record_id((names[-1], MAX_KEY)) if names else "", MAX_KEY, 1):
            names.append(first[0][0].partition(SEPARATOR)[0])
        return names

    def _between(self, start: str, end: str, limit: int) -> list[tuple[str, bytes]]:
        kept: list[tuple[str, bytes]] = []
        while start < end and len(kept) < limit:
            page = self._bolt.run(cypher.SCAN_RECORDS, start=start, end=end, limit=limit)
            reached = page[-1][0] + "\0" if len(page) == limit else end
            found = dict(page) | self._former(cypher.SCAN_FORMER, start=start, end=reached)
            kept += sorted((id, value) for id, value in found.items() if value is not None)
            start = reached
        return kept[:limit]

    def _former(self, query: str, **parameters: str | list[str]) -> Found:
        if self._epoch is None:
            return {}
        with self._bolt.locked():
            return dict(self._bolt.run(query, None, epoch=self._epoch, **parameters))


def _key(id: str) -> str:
    return id.partition(SEPARATOR)[2]
