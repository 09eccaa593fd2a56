"""Table: the stream of Arrow batches in which every source reaches the analysis."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from ground.model.layout import UNPINNED, Layout

# Large enough that the cost of a call vanishes, small enough for a few to be in flight at once.
BATCH_ROWS = 1 << 16

Item = TypeVar("Item")
Scan = Callable[[Sequence[str]], Iterable[pa.RecordBatch]]


@dataclass(slots=True, weakref_slot=True, eq=False)
class Table:
    """Rows that can be streamed any number of times. It holds no file open between passes."""

    schema: pa.Schema
    scan: Scan
    """Yields the named columns, in that order. Strings may come in a dictionary."""
    size: int
    """Roughly how many bytes the rows take."""
    untyped: frozenset[str] = frozenset()
    """The columns that arrive as raw text, and still need `infer_type`."""
    notes: tuple[str, ...] = ()
    """What was skipped or is ambiguous. A pass over a large file may add to these."""
    layout: Layout = UNPINNED
    """What was pinned or found about how values are written. `infer_type` takes it."""

    def batches(
        self, columns: Sequence[str] | None = None, *, coded: bool = False
    ) -> Iterator[pa.RecordBatch]:
        """Stream the rows in order, in batches of bounded size, none of them empty.

        With `coded`, dictionary-encoded strings stay encoded. Raises Unreadable if damage is found
        part of the way through.
        """
        for batch in self.scan(self.schema.names if columns is None else list(columns)):
            if batch.num_rows:
                yield batch if coded else _decoded(batch)

    def to_arrow(self) -> pa.Table:
        """All the rows in memory, as `batches` gives them."""
        return pa.Table.from_batches(self.batches(), self.schema)


def _decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with each dictionary column as plain values."""
    for place, kind in enumerate(batch.schema.types):
        if isinstance(kind, pa.DictionaryType):
            name = batch.schema.field(place).name
            batch = batch.set_column(place, name, batch[place].dictionary_decode())
    return batch


def in_memory(
    rows: pa.Table,
    untyped: Iterable[str] = (),
    notes: Iterable[str] = (),
    layout: Layout = UNPINNED,
) -> Table:
    """A Table over rows that are already loaded."""
    return Table(
        rows.schema,
        lambda columns: rows.select(columns).to_batches(BATCH_ROWS),
        rows.get_total_buffer_size(),
        frozenset(untyped),
        tuple(notes),
        layout,
    )


def with_names(table: Table, names: Sequence[str]) -> Table:
    """The table with its first columns renamed. Any after those keep their names."""
    old = table.schema.names
    new = column_names([*names, *old[len(names) :]][: len(old)])
    was = dict(zip(new, old, strict=True))

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in table.scan([was[name] for name in columns]):
            yield batch.rename_columns(columns)

    schema = pa.schema(zip(new, table.schema.types, strict=True))
    untyped = frozenset(name for name in new if was[name] in table.untyped)
    return Table(schema, scan, table.size, untyped, (), table.layout)


def chunked_by_size(
    items: Iterable[Item], size_of: Callable[[Item], int], size: int
) -> Iterator[list[Item]]:
    """The items in groups, each of which ends with the item that brings it to `size`."""
    group, total = [], 0
    for item in items:
        group.append(item)
        total += size_of(item)
        if total >= size:
            yield group
            group, total = [], 0
    if group:
        yield group


def column_names(header: Sequence[str], width: int = 0) -> list[str]:
    """Unique names for at least `width` columns: `column_3` for a blank, `id_2` for a repeat."""
    given = [name.strip() for name in header] + [""] * (width - len(header))
    taken = set(given)
    repeats: dict[str, int] = {}
    names = []
    for position, text in enumerate(given, 1):
        name = stem = text or f"column_{position}"
        if not text or text in repeats:
            while name in taken:
                repeats[stem] = repeats.get(stem, 1) + 1
                name = f"{stem}_{repeats[stem]}"
        repeats.setdefault(stem, 1)
        taken.add(name)
        names.append(name)
    return names
