"""Cells of any Arrow type, in a form that can be counted, and as text."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_UNIT_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_SPARE_ZEROS = re.compile(r"(?:(\.\d*[1-9])|\.)0+(?!\d)")
_DATE_END = re.compile(r"(?<=\d) ")
_COUNTED_AS = {
    pa.null(): pa.string(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_COUNTABLE = {kind.id for kind in (pa.string(), pa.int64(), pa.float64())}


def countable(cells: pa.Array) -> pa.Array:
    """The same cells in a flat type that Arrow can hash. Nested ones become JSON text."""
    kind = cells.type
    if kind.id in _COUNTABLE:
        return cells
    if pa.types.is_dictionary(kind):
        return countable(cells.dictionary).take(cells.indices)
    if pa.types.is_nested(kind):
        return _map_to_text(cells, partial(json.dumps, ensure_ascii=False, default=str))
    if kind in (pa.uuid(), pa.month_day_nano_interval()):
        return _map_to_text(cells, str)
    if isinstance(kind, pa.BaseExtensionType):
        return countable(cells.storage)
    return cells.cast(_COUNTED_AS[kind], safe=False) if kind in _COUNTED_AS else cells


def is_dictionary_encoded(cells: pa.Array) -> bool:
    """Whether these are strings in a dictionary, which are fastest to count as they are."""
    if not isinstance(cells, pa.DictionaryArray):
        return False
    return bool(cells.type.value_type == pa.string() and not cells.dictionary.null_count)


def countable_type(kind: pa.DataType) -> pa.DataType:
    """The type that `countable` gives to cells of this type."""
    return kind if kind.id in _COUNTABLE else countable(pa.nulls(0, kind)).type


def dictionary_encoded(cells: pa.ChunkedArray) -> pa.DictionaryArray:
    """The cells, dictionary-encoded, with null as one of the dictionary's values."""
    whole = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return countable(whole).dictionary_encode(null_encoding="encode")


def as_text(cells: pa.Array) -> pa.Array:
    """Each cell as a string, written as in `Counts.text`. Nulls stay null."""
    cells = countable(cells)
    if pa.types.is_binary(cells.type) or pa.types.is_fixed_size_binary(cells.type):
        return _map_to_text(cells, bytes.hex)
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        # Written in UTC, because Arrow takes ten times as long to format a time with any zone.
        in_utc = cells.view(pa.timestamp(cells.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(in_utc, "Z", "")
    return cells if cells.type == pa.string() else cells.cast(pa.string())


def iso_text(times: pa.Array) -> list[str | None]:
    """Dates, times or durations in ISO 8601. Python's types hold no nanoseconds or year 10000."""
    if pa.types.is_duration(times.type):
        to_text = partial(_iso_duration, _UNIT_DIGITS[times.type.unit])
        return list(_map_to_text(times.view(pa.int64()), to_text).to_pylist())
    texts = as_text(times).to_pylist()
    return [text and _DATE_END.sub("T", _SPARE_ZEROS.sub(r"\1", text)) for text in texts]


def _iso_duration(digits: int, ticks: int) -> str:
    return f"{'-' * (ticks < 0)}PT{Decimal(abs(ticks)).scaleb(-digits).normalize():f}S"


def _map_to_text(cells: pa.Array, to_text: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if c is None else to_text(c) for c in cells.to_pylist()], pa.string())
