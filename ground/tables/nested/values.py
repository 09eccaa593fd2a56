"""Nested values in Arrow, and the two operations that reach into them: `field` and `inflate`.

A place that holds values of several kinds is a *mixed* array: a struct with one member for each
kind, of which at most one is set in any row. Asking for a kind that a value is not gives null,
which the algebra calls undefined.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Kind = Literal["null", "boolean", "number", "string", "time", "array", "object", "other"]
Indices = NDArray[np.int64]

# Starts the name of each member of a mixed array. Unicode reserves it for a program's own use.
_MEMBER = "\ufdd0"
LARGEST_EXACT_FLOAT = 2**53
JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
"""Writes any cell that Arrow gives to Python."""


def is_mixed(data_type: pa.DataType) -> bool:
    return bool(
        pa.types.is_struct(data_type)
        and data_type.num_fields
        and data_type.field(0).name.startswith(_MEMBER)
    )


def is_collection(data_type: pa.DataType) -> bool:
    """Whether values of this type have items to inflate: an array or a map."""
    return pa.types.is_map(data_type) or hasattr(data_type, "value_field")


def kind_of(data_type: pa.DataType) -> Kind:
    """The kind of a type that is not mixed."""
    if pa.types.is_string(data_type) or pa.types.is_large_string(data_type):
        return "string"
    if pa.types.is_integer(data_type) or pa.types.is_floating(data_type):
        return "number"
    if pa.types.is_struct(data_type) or pa.types.is_map(data_type):
        return "object"
    if pa.types.is_boolean(data_type):
        return "boolean"
    if pa.types.is_null(data_type):
        return "null"
    if pa.types.is_decimal(data_type):
        return "number"
    if pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
        return "time"
    return "array" if is_collection(data_type) else "other"


def member_types(data_type: pa.DataType) -> dict[Kind, pa.DataType]:
    """The type of each kind of value that `data_type` admits."""
    if is_mixed(data_type):
        return {kind_of(member.type): member.type for member in data_type}
    return {} if pa.types.is_null(data_type) else {kind_of(data_type): data_type}


def members(values: pa.Array) -> dict[Kind, pa.Array]:
    """The values of each kind, aligned with `values`, and null where a value is of another."""
    arrays = values.flatten() if is_mixed(values.type) else [values]
    return {kind_of(array.type): array for array in arrays if not pa.types.is_null(array.type)}


def mix(arrays: Mapping[Kind, pa.Array]) -> pa.Array:
    """The inverse of `members`, for one kind or more."""
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    kinds = sorted(arrays)
    absent = np.logical_and.reduce([np.asarray(array.is_null()) for array in arrays.values()])
    return pa.StructArray.from_arrays(
        [arrays[kind] for kind in kinds], [_MEMBER + kind for kind in kinds], mask=pa.array(absent)
    )


def field(values: pa.Array, key: str) -> pa.Array | None:
    """The value under `key` in each object, or None if no value of this type can have one."""
    objects = members(values).get("object")
    if objects is None:
        return None
    if pa.types.is_map(objects.type):
        return pc.map_lookup(
            objects.cast(pa.map_(pa.string(), objects.type.item_type)), key, "last"
        )
    index = objects.type.get_field_index(key)
    return None if index < 0 else pc.struct_field(objects, [index])


@dataclass(frozen=True, slots=True)
class Inflated:
    """The items of many collections, laid end to end, each with the place that it came from."""

    items: pa.Array
    parents: Indices
    """For each item, the position of its collection."""
    keys: pa.Array
    """For each item, its index in its array (from 0) or its key in its map."""


def inflate(collections: pa.Array) -> Inflated:
    """Turn the items of arrays or maps into rows. A null collection has no items."""
    keyed = pa.types.is_map(collections.type)
    if keyed:
        collections = collections.cast(pa.list_(collections.type.field(0)))
    lengths = np.asarray(pc.list_value_length(collections).fill_null(0), dtype=np.int64)
    parents = np.repeat(np.arange(len(lengths)), lengths)
    items = collections.flatten()
    if keyed:
        keys, items = items.flatten()
        return Inflated(items, parents, keys)
    starts = np.cumsum(lengths) - lengths
    return Inflated(items, parents, pa.array(np.arange(len(parents)) - starts[parents]))


def to_text(values: pa.Array) -> pa.Array:
    """Each value as text, with no digit lost. Arrays and objects are written as JSON."""
    if is_mixed(values.type):
        return pc.coalesce(*map(to_text, values.flatten()))
    if pa.types.is_nested(values.type):
        texts = (_json(value) for value in values.to_pylist(maps_as_pydicts="lossy"))
        return pa.array(texts, pa.string(), size=len(values))
    if pa.types.is_binary(values.type) or pa.types.is_fixed_size_binary(values.type):
        return pa.array([None if v is None else v.hex() for v in values.to_pylist()], pa.string())
    if pa.types.is_float64(values.type):
        # Arrow would write a whole number of eleven digits with an exponent.
        exact = pc.less_equal(pc.abs(values), float(LARGEST_EXACT_FLOAT))
        whole = pc.if_else(pc.and_(exact, pc.equal(pc.floor(values), values)), values, None)
        rest = pc.if_else(whole.is_null(), values, None)
        return pc.coalesce(whole.cast(pa.int64()).cast(pa.string()), rest.cast(pa.string()))
    return values.cast(pa.string())


def _json(value: Any) -> str | None:
    return None if value is None else JSON.encode(_unmixed(value)).decode()


def _unmixed(value: Any) -> Any:
    if isinstance(value, list):
        return [_unmixed(item) for item in value]
    if not isinstance(value, dict):
        return value
    if str(next(iter(value), "")).startswith(_MEMBER):
        return next((_unmixed(member) for member in value.values() if member is not None), None)
    return {key: _unmixed(item) for key, item in value.items()}


def holds_mixed(data_type: pa.DataType) -> bool:
    """Whether there is a mixed place anywhere within `data_type`."""
    inner = (data_type.field(index).type for index in range(data_type.num_fields))
    return is_mixed(data_type) or any(map(holds_mixed, inner))
