"""The tables worth comparing with a query, from an index that can only count shared hashes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Protocol

from ground.model.sketch import HASH_BYTES, TABLE_SLOT
from ground.model.words import hash_terms
from ground.related.sketch_view import ColumnView, TableView
from ground.related.sketching import partial_term

Hit = tuple[str, int, int]  # table id, slot, shared hashes

# These bound the work of a search, whatever the size of the lake.
TABLES_BY_TERMS, TABLES_BY_VALUES = 300, 40
COLUMNS_PROBED, COLUMNS_FOUND, LEAST_FOUND_PER_COLUMN = 12, 300, 40
HASHES_PROBED, TERMS_PROBED = 256, 1000
ENOUGH_ALIKE = 32

_BY_NAME = attrgetter("name")


class SketchIndex(Protocol):
    """The tables that a search may see."""

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[Hit]]:
        """For each list of hashes, the `limit` indexed lists that share most with it."""

    def tables(self, ids: Sequence[str]) -> Sequence[TableView]:
        """Those of the tables that are current, and that the caller may see."""


def candidate_tables(query: TableView, lake: SketchIndex, limit: int) -> list[TableView]:
    """Tables that share the query's words or the values of many of its columns, sorted by name."""
    enough = max(ENOUGH_ALIKE, limit)
    terms = query.sketch.terms()[: TERMS_PROBED * HASH_BYTES]
    hits = _search(query, lake, [terms], max(TABLES_BY_TERMS, limit + 1), enough)
    hits = [hit for hit in hits if hit[1] == TABLE_SLOT]
    distinctive = _most_distinctive([c for c in query.columns if not c.sketch.numbers_rows])
    hits += _search(query, lake, [*map(_probe, distinctive)], TABLES_BY_VALUES, enough=0)
    shared: Counter[str] = Counter()
    for id, _, count in hits:
        shared[id] += count
    # The partitions of one table all score about the same, so only a few of them are kept.
    alike = defaultdict(list)
    for table in sorted(_load(lake, shared), key=lambda table: -shared[table.id]):
        alike[table.headers or table.id].append(table)
    return sorted((t for tables in alike.values() for t in tables[:enough]), key=_BY_NAME)


def candidate_columns(
    query: TableView,
    columns: Sequence[ColumnView],
    lake: SketchIndex,
    limit: int,
    known: Collection[str] = (),
) -> list[ColumnView]:
    """Columns that share values or labels with any of `columns`, in order of table name.

    Many columns hold 1, 2 and 3, so a search by values may miss the right one. For that reason all
    columns are taken from the tables most like the query, and from those with the `known` ids.
    """
    probes = [*map(_probe, columns)]
    probes += [column.labels + large_column_label(column) for column in columns]
    each = max(COLUMNS_FOUND // max(1, len(columns)), LEAST_FOUND_PER_COLUMN, limit + 1)
    hits = _search(query, lake, probes, each, max(ENOUGH_ALIKE, limit))
    found = {(id, slot - 1) for id, slot, _ in hits if slot != TABLE_SLOT}
    terms = query.sketch.terms()[: TERMS_PROBED * HASH_BYTES]
    alike = {id for id, _, _ in _search(query, lake, [terms], TABLES_BY_VALUES, enough=0)}
    whole = alike.union(known) - {query.id}
    return [
        column
        for table in _load(lake, whole.union(id for id, _ in found))
        for column in table.columns
        if table.id in known
        or (column.joinable and (table.id in whole or (table.id, column.index) in found))
        or (column.joinable and column.identifies)
    ]


def join_columns(query: TableView, known: Collection[str] = ()) -> list[ColumnView]:
    """The columns that a table is likeliest to be joined on, and those with the `known` names."""
    likeliest = _most_distinctive([column for column in query.columns if column.joinable])
    return list(dict.fromkeys(likeliest + [c for c in query.columns if c.name.casefold() in known]))


def large_column_label(column: ColumnView) -> bytes:
    """The label of columns so large that their sketches may show none of this one's values."""
    return hash_terms([partial_term(column.sketch.kind)]) if column.sketch.complete else b""


def _probe(column: ColumnView) -> bytes:
    return column.sketch.hashes[: HASHES_PROBED * HASH_BYTES] + column.labels


def _most_distinctive(columns: Sequence[ColumnView]) -> list[ColumnView]:
    def sort_key(column: ColumnView) -> tuple[bool, bool, bool, int]:
        sketch = column.sketch
        return (
            sketch.distinct > 1,
            column.named_as_key or column.index == 0,
            sketch.kind in ("text", "moment"),
            sketch.distinct,
        )

    return sorted(columns, key=sort_key, reverse=True)[:COLUMNS_PROBED]


def _search(
    query: TableView, lake: SketchIndex, probes: Sequence[bytes], limit: int, enough: int
) -> list[Hit]:
    """The hits in other tables.

    Hits tied at the limit share only what many tables have, so they only fill up to `enough`.
    """
    found = []
    for answer in lake.overlaps(probes, limit):
        hits = [hit for hit in answer if hit[0] != query.id]
        untied = sum(len(answer) < limit or shared > answer[-1][2] for _, _, shared in hits)
        found += hits[: max(untied, enough)]
    return found


def _load(lake: SketchIndex, ids: Iterable[str]) -> list[TableView]:
    tables = lake.tables(sorted(set(ids)))
    return sorted((table for table in tables if table.sketch.columns), key=_BY_NAME)
