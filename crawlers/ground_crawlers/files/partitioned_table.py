"""The files of a partitioned dataset, read as one table."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import accumulate

import pyarrow as pa

from ground.tables import Table
from ground.tables.limits import MEGABYTE
from ground.tables.table import BATCH_ROWS

# Partitions stay open between passes up to this size. The rest are opened again when read.
KEPT_BYTES = 64 * MEGABYTE
NOTES_SHOWN = 20  # thousands of partitions may each bring a note


@dataclass(slots=True)
class Partition:
    path: str
    table: Table
    values: Mapping[str, str | None]
    """What its path says of each partition column."""
    rows: int = 0
    """Known once a pass has read it."""


class TableCache:
    """Bounds the memory of many open tables, each of which may hold its rows."""

    def __init__(self) -> None:
        self._size = 0

    def keep(self, table: Table, reopen: Callable[[], Table]) -> Table:
        """The table itself, or past KEPT_BYTES one that opens its file again for each pass."""
        self._size += table.size
        if self._size <= KEPT_BYTES:
            return table
        return replace(table, scan=lambda columns: reopen().scan(columns))


def partitioned_table(partitions: Sequence[Partition]) -> Table:
    """Every row of the partitions, in every column that any has, then the partition columns.

    A column whose type differs between partitions is widened or, failing that, read as text.
    """
    tables = [partition.table for partition in partitions]
    types: dict[str, set[pa.DataType]] = {}
    for own in dict.fromkeys(table.schema for table in tables):
        for field in own:
            types.setdefault(field.name, set()).add(field.type)
    keys = dict.fromkeys(key for each in partitions for key in each.values if key not in types)
    schema = pa.schema(
        {name: _widest(kinds) for name, kinds in types.items()} | dict.fromkeys(keys, pa.string())
    )
    mixed = {name for name, kinds in types.items() if len(kinds) > 1}
    needs_typing = mixed.union(keys, *(table.untyped for table in tables))
    untyped = frozenset(name for name in needs_typing if schema.field(name).type == pa.string())

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema(map(schema.field, columns))
        return _coalesced(batch for each in partitions for batch in _conformed(each, wanted))

    notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))[:NOTES_SHOWN]
    layout = next((table.layout for table in tables if table.layout.decimal), tables[0].layout)
    return Table(schema, scan, sum(table.size for table in tables), untyped, notes, layout)


def row_locations(partitions: Sequence[Partition], rows: Set[int]) -> dict[int, str]:
    """The file and row number of each of these rows. The table must have been read first."""
    before = [0, *accumulate(partition.rows for partition in partitions)]
    numbers = {row: bisect_left(before, row) - 1 for row in rows}
    return {row: f"{partitions[n].path}, row {row - before[n]:,}" for row, n in numbers.items()}


def _widest(kinds: set[pa.DataType]) -> pa.DataType:
    try:
        schemas = [pa.schema([("", kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def _conformed(partition: Partition, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
    table, names = partition.table, wanted.names
    own = set(table.schema.names)
    rows = 0
    for batch in table.batches([name for name in names if name in own] or table.schema.names[:1]):
        rows += len(batch)
        if batch.schema != wanted:
            columns = [
                batch[name]
                if name in own
                else pa.repeat(pa.scalar(partition.values.get(name), pa.string()), len(batch))
                for name in names
            ]
            batch = pa.record_batch(columns, names).cast(wanted)
        yield batch
    partition.rows = rows


def _coalesced(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small batches, since each costs the analysis about as much as a large one."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= BATCH_ROWS // 2 or size >= 2 * MEGABYTE:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)
