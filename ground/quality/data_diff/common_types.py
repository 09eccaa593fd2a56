"""Giving one column of two tables a common type, so that `1.50` in a CSV file equals 1.5."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import Layout
from ground.profiling.cells import as_text, countable
from ground.tables import TextFormat, infer_format, type_name
from ground.tables.types.formats import Chunks, Convert
from ground.tables.types.inference import TEXT

NUMBERS, TIMES = {"integer", "float", "decimal"}, {"date", "timestamp", "time", "duration"}
WIDEST_DECIMAL = 76
_SPARE_ZEROS = r"^(.*\d)\.0+(Z?)$|^(.*\d\.\d*[1-9])0+(Z?)$"


@dataclass(frozen=True, slots=True)
class ColumnToCompare:
    """One table's column: its type, its values, and whether they are still raw text."""

    kind: pa.DataType
    chunks: Chunks
    untyped: bool
    layout: Layout


def converters(before: ColumnToCompare, after: ColumnToCompare) -> list[Convert]:
    """For each of the two, what makes its cells comparable with the other's."""
    sides, has_raw_text = (before, after), before.untyped or after.untyped
    formats = [
        infer_format(side.chunks, side.layout) if has_raw_text and _is_text(side) else None
        for side in sides
    ]
    readers = [_reader(found, has_raw_text) for found in formats]
    kinds = [read(pa.nulls(0, side.kind)).type for read, side in zip(readers, sides, strict=True)]
    # A note names a unit that was dropped, and $5 is not €5.
    are_written_alike = len({found.note for found in formats if found}) < 2
    if are_written_alike and not all(kind == pa.string() for kind in kinds):
        with suppress(pa.ArrowTypeError, pa.ArrowInvalid):
            cast = _common_cast(*kinds)
            return [partial(_then, read, cast) for read in readers]
    # One stray word makes a column text. Its other cells still equal the numbers that they were.
    is_typed = not (NUMBERS | TIMES).isdisjoint(map(type_name, kinds))
    return [partial(_as_written, has_raw_text, is_typed)] * 2


def _is_text(column: ColumnToCompare) -> bool:
    return bool(column.kind == pa.string())


def _reader(text_format: TextFormat | None, has_raw_text: bool) -> Convert:
    def read(cells: pa.Array) -> pa.Array:
        cells = text_format.convert(cells) if text_format else countable(cells)
        if not pa.types.is_floating(cells.type):
            return cells
        # NaN has many bit patterns, and in a text file it is a way to write null.
        nan = pa.scalar(None if has_raw_text else float("nan"), cells.type)
        return pc.if_else(pc.is_nan(cells), nan, cells)

    return read


def _common_cast(one: pa.DataType, other: pa.DataType) -> Convert:
    """Raises ArrowTypeError if the two types have no values in common."""
    names = {type_name(one), type_name(other)}
    if one == other:
        return lambda cells: cells
    if names <= NUMBERS and "float" in names:
        return _as_float
    if names <= NUMBERS:
        scale = max(0, *(getattr(kind, "scale", 0) for kind in (one, other)))
        is_exact = names == {"integer"} and pa.uint64() not in (one, other)
        common = pa.int64() if is_exact else pa.decimal256(WIDEST_DECIMAL, scale)
        return lambda cells: cells.cast(common)
    if not names <= TIMES:
        raise pa.ArrowTypeError
    schemas = [pa.schema({"cell": _without_zone(kind)}) for kind in (one, other)]
    finest = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return lambda cells: cells.cast(finest, safe=False)


def _as_float(cells: pa.Array) -> pa.Array:
    """Integers stay exact. The rest go through text, so that a 32-bit 0.1 is still 0.1."""
    if pa.types.is_integer(cells.type) or cells.type == pa.float64():
        return cells
    return cells.cast(pa.string()).cast(pa.float64())


def _without_zone(kind: pa.DataType) -> pa.DataType:
    """A time with no zone is taken to be in UTC, and a date to be its midnight."""
    if pa.types.is_date(kind):
        return pa.timestamp("s")
    return pa.timestamp(kind.unit) if pa.types.is_timestamp(kind) else kind


def _as_written(has_raw_text: bool, is_typed: bool, cells: pa.Array) -> pa.Array:
    text = TEXT.convert(as_text(cells)) if has_raw_text else as_text(cells)
    if not is_typed:
        return text
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d)T", r"\1 ")
    return pc.replace_substring_regex(text, _SPARE_ZEROS, r"\1\2\3\4")


def _then(first: Convert, second: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    return second(first(cells))
