"""From a driver's Python values to Arrow, with none lost."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import NoneType
from typing import Any

import pyarrow as pa
import sqlalchemy as sql

from ground.model.layout import Layout
from ground.tables import Table
from ground_crawlers.drivers import spooled_table

# The first that fits. Any other type, such as an array or a JSON document, is read as text.
ARROW_TYPES = (
    (sql.Boolean, pa.bool_()),
    (sql.Integer, pa.int64()),
    (sql.Float, pa.float64()),
    (sql.DateTime, pa.timestamp("us")),
    (sql.Date, pa.date32()),
    ((sql.LargeBinary, sql.BINARY, sql.VARBINARY), pa.binary()),
)
# These are read as text and their type is inferred, since a value may not fit the declared type.
UNTYPED = (sql.Numeric, sql.Time, sql.types.NullType)


@contextmanager
def as_table(
    types: Mapping[str, Any], chunks: Iterable[Sequence[Sequence[Any]]], *, loosely_typed: bool
) -> Iterator[Table]:
    """The rows as a Table. In a `loosely_typed` database, any column may hold any value."""
    schema = pa.schema((name, _arrow_type(kind, loosely_typed)) for name, kind in types.items())
    batches = (
        pa.record_batch([*map(_column, zip(*rows, strict=True), schema.types)], schema=schema)
        for rows in chunks
    )
    with spooled_table(schema, batches) as table:
        table.untyped = frozenset(
            field.name
            for field, kind in zip(table.schema, types.values(), strict=True)
            if field.type == pa.string() and _is_untyped(kind)
        )
        table.layout = Layout(decimal=".")
        yield table


def _arrow_type(kind: Any, loosely_typed: bool) -> pa.DataType:
    if loosely_typed or getattr(kind, "unsigned", False):
        return pa.binary() if isinstance(kind, sql.LargeBinary) else pa.string()
    if isinstance(kind, sql.DateTime) and kind.timezone:
        return pa.timestamp("us", "UTC")
    return next((arrow for family, arrow in ARROW_TYPES if isinstance(kind, family)), pa.string())


def _is_untyped(kind: Any) -> bool:
    return isinstance(kind, UNTYPED) or any(isinstance(kind, family) for family, _ in ARROW_TYPES)


def _column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        if set(map(type, values)) <= {int, NoneType}:
            with suppress(OverflowError):
                return pa.array(values, pa.int64()).cast(kind)
        values = [v if v is None or type(v) is str else _as_text(v) for v in values]
    elif pa.types.is_temporal(kind):
        values = [None if type(v) is str else v for v in values]  # MySQL's 0000-00-00
    return pa.array(values, kind)


def _as_text(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.hex() if isinstance(value, bytes | memoryview) else str(value)
