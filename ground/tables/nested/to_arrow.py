"""Decoded JSON to Arrow, a column at a time, with no value dropped or rounded."""

from itertools import accumulate, chain
from types import NoneType
from typing import Any

import pyarrow as pa

from ground.model.errors import LimitExceeded
from ground.tables.nested.maps import MAX_RECORD_KEYS, are_maps
from ground.tables.nested.values import LARGEST_EXACT_FLOAT, Kind, member_types, mix

MAX_DEPTH = 100
# Arrays of floats that all have one of these lengths are coordinates, and get a column for each.
POINT_LENGTHS = range(2, 5)
NOTHING = pa.null()

_KINDS: dict[type, Kind] = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def too_deep() -> LimitExceeded:
    return LimitExceeded(f"it nests more than {MAX_DEPTH} levels deep, which is the limit")


def build(values: list[Any], known: pa.DataType = NOTHING, depth: int = 0) -> pa.Array:
    """The values as an array whose type is `known`, widened as far as they need.

    Raises LimitExceeded if they nest too deeply.
    """
    if depth > MAX_DEPTH:
        raise too_deep()
    types = set(map(type, values)) - {NoneType}
    if not types:
        return pa.nulls(len(values), known)
    before = member_types(known)
    kinds = {_KINDS[found] for found in types} | before.keys()
    arrays: dict[Kind, pa.Array] = {}
    for kind in kinds:
        own = values if len(kinds) == 1 else _only(values, kind)
        so_far = before.get(kind, NOTHING)
        if kind == "array":
            arrays[kind] = _arrays(own, so_far, depth + 1)
        elif kind == "object":
            arrays[kind] = _objects(own, so_far, depth + 1)
        elif kind == "number":
            fractions = float in types or so_far == pa.float64()
            try:
                arrays[kind] = pa.array(own, pa.float64() if fractions else pa.int64())
            except (OverflowError, pa.ArrowInvalid):
                return build(_large_integers_as_text(values), known, depth)
        else:
            arrays[kind] = pa.array(own, pa.string() if kind == "string" else pa.bool_())
    return mix(arrays)


def _only(values: list[Any], kind: Kind) -> list[Any]:
    return [value if _KINDS.get(type(value)) == kind else None for value in values]


def _large_integers_as_text(values: list[Any]) -> list[Any]:
    """Keep as text the whole numbers that the column's type would round."""
    return [
        str(value) if type(value) is int and abs(value) > LARGEST_EXACT_FLOAT else value
        for value in values
    ]


def _arrays(values: list[Any], known: pa.DataType, depth: int) -> pa.Array:
    arrays = [value or () for value in values]
    item_type = NOTHING if known == NOTHING else known.value_type
    items = build(list(chain.from_iterable(arrays)), item_type, depth)
    built = pa.ListArray.from_arrays(_offsets(arrays), items, mask=_absent(values))
    if items.type != pa.float64() or pa.types.is_list(known):
        return built
    lengths = {len(value) for value in values if value is not None}
    if known != NOTHING:
        lengths.add(known.list_size)
    if len(lengths) == 1 and (length := lengths.pop()) in POINT_LENGTHS:
        return built.cast(pa.list_(pa.float64(), length))
    return built


def _objects(values: list[Any], known: pa.DataType, depth: int) -> pa.Array:
    if pa.types.is_map(known):
        return _maps(values, known.item_type, depth)
    fields = {} if known == NOTHING else {member.name: member.type for member in known}
    objects = [value or {} for value in values]
    keys = list(dict.fromkeys(chain(fields, chain.from_iterable(objects))))
    undecided = not fields or len(keys) > MAX_RECORD_KEYS
    if undecided and are_maps([value for value in values if value is not None], keys):
        return _maps(values, NOTHING, depth)
    columns = [
        build([entry.get(key) for entry in objects], fields.get(key, NOTHING), depth)
        for key in keys
    ]
    return pa.StructArray.from_arrays(columns, keys, mask=_absent(values))


def _maps(values: list[Any], known: pa.DataType, depth: int) -> pa.Array:
    maps = [value or {} for value in values]
    keys = pa.array(list(chain.from_iterable(maps)), pa.string())
    items = build(list(chain.from_iterable(map(dict.values, maps))), known, depth)
    return pa.MapArray.from_arrays(_offsets(maps), keys, items, mask=_absent(values))


def _offsets(collections: list[Any]) -> pa.Array:
    return pa.array(list(accumulate(map(len, collections), initial=0)), pa.int32())


def _absent(values: list[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())
