"""Importing more than one transaction can hold into an empty catalog, atomically.

One transaction holds the write lock throughout, and writes the log at the end. The graph and the
new records are committed in smaller transactions, while a `Filling` node marks the import as
unfinished. A writer that gets the lock and finds that node deletes what the dead import wrote.
"""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from ground.model.errors import Unavailable
from ground.model.graph import Change, RecordKey
from ground.storage.cluster import cypher
from ground.storage.cluster.neo4j_connection import Neo4jConnection
from ground.storage.cluster.neo4j_records import record_id
from ground.storage.cluster.neo4j_writer import ChangeWriter

BATCH_KILOBYTES = 8000  # the most in one transaction; an item or a version counts as one


def import_in_batches(
    bolt: Neo4jConnection, writer: ChangeWriter, changes: Iterable[Change]
) -> None:
    """Apply changes to an empty graph, in a transaction that holds the lock."""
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
