"""Nested rows to flat tables: a column for each path, and a table for each array or map.

Each collection is inflated on its own, so two siblings never multiply.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.tables.nested.to_arrow import POINT_LENGTHS
from ground.tables.nested.values import (
    Indices,
    inflate,
    is_collection,
    is_mixed,
    member_types,
    members,
    mix,
)

# The keys that lead to a value, and the place within a point. Ground's own columns start with
# None, so that no key can be mistaken for one.
Path = tuple[str | int | None, ...]
Piece = dict[Path, pa.Array]

ROW: Path = (None, "_row")
PARENT: Path = (None, "_parent")
PARENT_ID: Path = (None, "_parent_id")
PARENT_NODE: Path = (None, "_parent_node")
DEPTH: Path = (None, "_depth")
INDEX: Path = (None, "_index")
KEY: Path = (None, "key")

# A lone object of objects that has this many paths is a set of records, and not one record.
TOO_WIDE = 200


@dataclass(frozen=True, slots=True)
class _Target:
    """The table that some rows belong in."""

    table: Path
    branches: frozenset[str | int | None] = frozenset()
    """The keys under which these rows hold more of their own kind."""
    depth: int = 0
    lone: bool = False
    """There is just one such row in the whole file."""


class Flattener:
    """Flattens batch after batch, numbering each table's rows as it goes."""

    def __init__(self, lone: bool, only: Path | None = None) -> None:
        """`only` names the one table that is wanted, so that the others may be skipped."""
        self._lone, self._only = lone, only
        self._counts: Counter[Path] = Counter()
        self._pieces: dict[Path, list[Piece]] = {}
        self.parents: set[Path] = set()
        """The tables that others refer to."""

    def flatten(self, batch: pa.RecordBatch) -> dict[Path, list[Piece]]:
        """The rows that `batch` adds to each table, in pieces whose columns may differ."""
        self._pieces = defaultdict(list)
        rows = batch.to_struct_array()
        branches = _branches(rows.type) if self._lone else frozenset()
        self._add(_Target((), branches, lone=self._lone and not branches), {}, rows)
        return dict(self._pieces)

    def _add(self, target: _Target, links: Piece, rows: pa.Array) -> None:
        table = target.table
        if self._only is not None and table != self._only[: len(table)]:
            return
        first = self._counts[table] + 1
        self._counts[table] += len(rows)
        piece = {ROW: pa.array(np.arange(first, first + len(rows))), **links}
        self._pieces[table].append(piece)
        inner = []
        for path, values in _leaves(rows, (), target.lone):
            if pa.types.is_nested(values.type) and not is_mixed(values.type):
                inner.append((path, values))
            elif not (path and path[-1] in target.branches and pa.types.is_null(values.type)):
                piece[path] = values
        for path, values in inner:
            if target.lone and _is_set_of_records(values.type):
                self._add_each(table + path, values)
            else:
                self._add_items(target, piece, path, values, rows.type)

    def _add_items(
        self, target: _Target, piece: Piece, path: Path, values: pa.Array, row_type: pa.DataType
    ) -> None:
        for parents, positions, items in _items(values):
            if path and path[-1] in target.branches and _alike(row_type, items.type):
                below = replace(target, depth=target.depth + 1)
                links = _take(piece, parents, {PARENT: PARENT, PARENT_ID: PARENT_ID})
                links[PARENT_NODE] = piece[ROW].take(parents)
                links[DEPTH] = pa.array(np.full(len(items), below.depth))
                piece.setdefault(DEPTH, pa.array(np.full(len(piece[ROW]), target.depth)))
            else:
                below = _Target(target.table + (path or ("items",)), _branches(items.type))
                below = replace(below, branches=below.branches | set(path[-1:]))
                identifier = KEY if KEY in piece else ("id",)
                wanted = {} if target.lone else {PARENT: ROW, PARENT_ID: identifier}
                links = _take(piece, parents, wanted)
            if not target.lone:
                self.parents.add(target.table)
            self._add(below, links | positions, items)

    def _add_each(self, table: Path, records: pa.Array) -> None:
        """Give each of many unlike records a table, and list them with the fields most share."""
        listed = []
        for member, record in zip(records.type, records.flatten(), strict=True):
            own = (*table, member.name)
            self._add(_Target(own, lone=True), {}, record)
            listed.append({KEY: pa.array([member.name]), **self._pieces[own][0]})
        counts = Counter(path for piece in listed for path in piece)
        self._pieces[table] = [
            {path: values for path, values in piece.items() if 2 * counts[path] >= len(listed)}
            for piece in listed
        ]


def _take(piece: Piece, rows: Indices, columns: dict[Path, Path]) -> Piece:
    return {new: piece[old].take(rows) for new, old in columns.items() if old in piece}


def _leaves(values: pa.Array, path: Path, lone: bool) -> Iterator[tuple[Path, pa.Array]]:
    """Follow the fields of records down to plain values, or to what needs a table of its own."""
    kinds = members(values)
    nested = [kinds.pop(kind) for kind in ("object", "array") if kind in kinds]
    if kinds or not nested:
        yield path, mix(kinds) if kinds else values
    for array in nested:
        if _is_point(array.type):
            for index in range(array.type.list_size):
                yield (*path, index), pc.list_element(array, index)
        elif _is_empty_type(array.type):
            if not kinds:
                yield path, pa.nulls(len(array))
        elif is_collection(array.type) or (
            path and (_branches(array.type) or (lone and _is_set_of_records(array.type)))
        ):
            yield path, array
        else:
            for member, inner in zip(array.type, array.flatten(), strict=True):
                yield from _leaves(inner, (*path, member.name), lone)


def _items(values: pa.Array, level: int = 1) -> Iterator[tuple[Indices, Piece, pa.Array]]:
    """The innermost items of collections of collections: their rows, positions and values."""
    if not is_collection(values.type):  # the root of a tree
        present = np.flatnonzero(values.is_valid())
        yield present, {}, values.take(present)
        return
    inflated = inflate(values)
    _, name = KEY if pa.types.is_map(values.type) else INDEX
    position: Path = (None, name if level == 1 else f"{name}_{level}")
    for rows, inner in _by_depth(inflated.items):
        places = {position: inflated.keys.take(rows)}
        if not is_collection(inner.type) or _is_point(inner.type) or _is_empty_type(inner.type):
            yield inflated.parents[rows], places, inner
            continue
        for parents, deeper, items in _items(inner, level + 1):
            outer = {position: places[position].take(parents)}
            yield inflated.parents[rows[parents]], outer | deeper, items


def _by_depth(items: pa.Array) -> Iterator[tuple[Indices, pa.Array]]:
    """Separate points from arrays of points, as when polygons and multipolygons are mixed.

    Any other items stay together. Yields the positions of each part, and its items.
    """
    kinds = member_types(items.type.value_type) if pa.types.is_list(items.type) else {}
    if kinds.keys() != {"number", "array"} or not _is_point(kinds["array"]):
        yield np.arange(len(items)), items
        return
    inflated = inflate(items)
    numbers, points = (members(inflated.items)[kind] for kind in ("number", "array"))
    size = points.type.list_size
    lengths = np.bincount(inflated.parents, minlength=len(items))
    counts = np.bincount(inflated.parents, numbers.is_valid(), minlength=len(items))
    is_point = (lengths == size) & (counts == size)
    coordinates = numbers.filter(is_point[inflated.parents])
    yield np.flatnonzero(is_point), pa.FixedSizeListArray.from_arrays(coordinates, size)
    yield np.flatnonzero(~is_point), items.filter(~is_point)


def _is_point(data_type: pa.DataType) -> bool:
    return (
        pa.types.is_fixed_size_list(data_type)
        and data_type.list_size in POINT_LENGTHS
        and not pa.types.is_nested(data_type.value_type)
    )


def _is_empty_type(data_type: pa.DataType) -> bool:
    """Whether this is the type of `{}` or `[]`."""
    return bool(not data_type.num_fields or data_type == pa.list_(pa.null()))


def _fields(data_type: pa.DataType) -> dict[str, pa.DataType]:
    record = member_types(data_type).get("object")
    if record is None or is_collection(record):
        return {}
    return {member.name: member.type for member in record}


def _alike(one: pa.DataType, other: pa.DataType) -> bool:
    """Whether two records share most of the keys of the smaller."""
    ours, theirs = _fields(one).keys(), _fields(other).keys()
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _branches(record: pa.DataType) -> frozenset[str | int | None]:
    """The keys under which a record holds an array of records like itself."""
    return frozenset(
        key
        for key, data_type in _fields(record).items()
        if pa.types.is_list(data_type)
        and key in _fields(data_type.value_type)
        and _alike(record, data_type.value_type)
    )


def _is_set_of_records(data_type: pa.DataType) -> bool:
    fields = _fields(data_type).values()
    return len(fields) > 1 and all(map(_fields, fields)) and _width(data_type) > TOO_WIDE


def _width(data_type: pa.DataType) -> int:
    return sum(map(_width, _fields(data_type).values())) or 1
