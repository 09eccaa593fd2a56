"""The files of a partitioned dataset, read as one table."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa

from ground.catalog.ingest.row_names import FileRows
from ground.tables import Table
from ground.tables.limits import MEGABYTE
from ground.tables.table import BATCH_ROWS

# Partitions stay open between passes up to this size. The rest are opened again when read.
KEPT_BYTES = 64 * MEGABYTE
NOTES_SHOWN = 20  # thousands of partitions may each bring a note


@dataclass(slots=True)
class Partition(FileRows):
    table: Table
    values: Mapping[str, str | None]
    """What its path says of each partition column."""


class TableCache:
    """Bounds the memory of many open tables, each of which may hold its rows."""

    def __init__(self) -> None:
        self._size = 0

    def keep(self, table: Table, reopen: Callable[[], Table]) -> Table:
        """The table itself, or past KEPT_BYTES one that opens its file again for each pass."""
        self._size += table.size
        if self._size <= KEPT_BYTES:
            return table

        def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            opened = reopen()
            yield from opened.scan(columns)
            closed.notes = opened.notes

        closed = replace(table, scan=scan)
        return closed


def partitioned_table(partitions: Sequence[Partition]) -> Table:
    """Every row of the partitions, in every column that any has, then the partition columns.

    A column whose type differs between partitions takes one that holds all its values, or is text.
    """
    tables = [partition.table for partition in partitions]
    types: dict[str, set[pa.DataType]] = {}
    for own in dict.fromkeys(table.schema for table in tables):
        for field in own:
            types.setdefault(field.name, set()).add(field.type)
    keys = dict.fromkeys(key for each in partitions for key in each.values if key not in types)
    schema = pa.schema(
        {name: _common_type(name, kinds, tables) for name, kinds in types.items()}
        | dict.fromkeys(keys, pa.string())
    )
    mixed = {name for name, kinds in types.items() if len(kinds) > 1}
    needs_typing = mixed.union(keys, *(table.untyped for table in tables))
    untyped = frozenset(name for name in needs_typing if schema.field(name).type == pa.string())

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema(map(schema.field, columns))
        yield from _coalesced(batch for each in partitions for batch in _conformed(each, wanted))
        if whole := reference():
            whole.notes = _notes(tables)  # a pass over a large file adds to its notes

    marks = {table.layout.decimal for table in tables} - {None}
    layout = replace(tables[0].layout, decimal=marks.pop() if len(marks) == 1 else None)
    result = Table(schema, scan, sum(each.size for each in tables), untyped, _notes(tables), layout)
    reference = weakref.ref(result)  # a cycle would hold the rows until collected
    return result


def _notes(tables: Sequence[Table]) -> tuple[str, ...]:
    files = Counter(note for table in tables for note in table.notes)
    notes = [f"In each of {n:,} files: {note}" if n > 1 else note for note, n in files.items()]
    more = len(notes) - NOTES_SHOWN
    return (*notes[:NOTES_SHOWN], *([f"Its files have {more:,} more notes."] if more > 0 else []))


def _common_type(name: str, kinds: set[pa.DataType], tables: Sequence[Table]) -> pa.DataType:
    """The type to which the column's values in all the tables can be cast, with no digit lost."""
    if len(kinds) == 1:
        return next(iter(kinds))
    if any(map(pa.types.is_decimal, kinds)) and any(map(pa.types.is_floating, kinds)):
        return pa.string()  # Arrow would round the decimals, and not say so
    try:
        schemas = [pa.schema([("", kind)]) for kind in kinds]
        widest = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()
    # Nanoseconds are the finest unit, but hold the fewest years.
    for kind in (widest, *sorted(filter(pa.types.is_timestamp, kinds - {widest}), key=str)):
        others = (t for t in tables if name in t.schema.names and t.schema.field(name).type != kind)
        with suppress(pa.ArrowException):
            for table in others:
                for batch in table.batches([name]):
                    batch[name].cast(kind)
            return kind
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
