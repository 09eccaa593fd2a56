"""Filling an empty catalog with more than one transaction can hold: all of it, or none.

One transaction keeps the lock throughout, and writes the log at the end. The graph and the new
records go in smaller ones beside it, under a `Filling` node. Whoever gets the lock and finds that
node knows that the import died, and sweeps up after it.
"""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from ground.model.errors import Unavailable
from ground.model.graph import Change, RecordKey
from ground.storage.cluster import cypher
from ground.storage.cluster.neo4j_connection import Neo4jConnection
from ground.storage.cluster.neo4j_writer import Writer
from ground.storage.cluster.records import record_id

BATCH_KILOBYTES = 8000  # an item or a version is taken to weigh one


def fill(bolt: Neo4jConnection, writer: Writer, changes: Iterable[Change]) -> None:
    """Apply changes to an empty graph, in a transaction that holds the lock."""
    id = uuid.uuid4().hex
    with bolt.beside():
        kept = set(bolt.run(cypher.BEGIN_FILLING, id=id))
    replaced: dict[RecordKey, bytes | None] = {}  # which no sweep could put back

    for first in (rest := iter(changes)):
        with bolt.beside():
            if not bolt.run(cypher.HOLD_FILLING, id=id):
                raise Unavailable(bolt.server.fault("the import lost its lock, and was undone"))
            for change in _batch(chain([first], rest)):
                new = {
                    at: value for at, value in change.records.items() if record_id(at) not in kept
                }
                replaced |= {at: value for at, value in change.records.items() if at not in new}
                writer.apply(replace(change, records=new))
    writer.apply(Change("import", records=replaced))
    bolt.run(cypher.END_FILLING)


def _batch(changes: Iterator[Change]) -> Iterator[Change]:
    """As many as suit one transaction. None is asked for until the one before it is applied."""
    kilobytes = 0.0
    for change in changes:
        yield change
        kilobytes += len(change.items) + len(change.drafts)
        kilobytes += sum(len(value or b"") for value in change.records.values()) / 1000
        if kilobytes > BATCH_KILOBYTES:
            return
