"""A table that is parsed once, however often it is read."""

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from ground.tables import Table

# What the rows may take in memory, beside all that counting them takes.
REMEMBERED_BYTES = 64 << 20


def cached(table: Table) -> Table:
    """The same table, which keeps its rows after one whole pass if they are few enough."""
    if table.size > REMEMBERED_BYTES:
        return table
    kept: list[pa.RecordBatch] = []

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if kept:
            yield from (batch.select(columns) for batch in kept)
            return
        batches: list[pa.RecordBatch] = []
        room = REMEMBERED_BYTES if columns == table.schema.names else 0
        for batch in table.scan(columns):
            room -= batch.get_total_buffer_size()
            batches = [*batches, batch] if room >= 0 else []
            yield batch
        kept.extend(batches)
        if owner := weakly():
            owner.notes = table.notes

    same = replace(table, scan=scan)
    weakly = weakref.ref(same)  # a cycle would hold the rows until the collector next ran
    return same
