"""A table that is parsed once, however often it is read."""

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from ground.tables import Table

# The most memory that cached rows may take. It is in addition to the memory for counting.
CACHE_BYTES = 64 << 20


def cached(table: Table) -> Table:
    """The same table, which keeps its rows after one whole pass if they are few enough."""
    if table.size > CACHE_BYTES:
        return table
    kept: list[pa.RecordBatch] = []

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if kept:
            yield from (batch.select(columns) for batch in kept)
            return
        batches: list[pa.RecordBatch] = []
        free_bytes = CACHE_BYTES if columns == table.schema.names else -1
        for batch in table.scan(columns):
            free_bytes -= batch.get_total_buffer_size()
            batches = [*batches, batch] if free_bytes >= 0 else []
            yield batch
        if not kept:  # another pass may have ended while this one was under way
            kept.extend(batches)
        if owner := weak_reference():
            owner.notes = table.notes

    cached_table = replace(table, scan=scan)
    weak_reference = weakref.ref(cached_table)  # a cycle would hold the rows until collected
    return cached_table
