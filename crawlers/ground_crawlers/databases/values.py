"""From a column's declared type, and a driver's Python values, to Arrow with none lost."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from types import NoneType
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sql

from ground.model.layout import Layout
from ground.tables import Table
from ground.tables.types.inference import type_name
from ground_crawlers.drivers import spooled_table

# The first that fits, with the type that it is declared to have. Those that are read as text have
# their type inferred, since Arrow's own would not hold every value.
TYPES = (
    (sql.Boolean, pa.bool_(), "boolean"),
    (sql.Float, pa.float64(), "float"),
    (sql.Numeric, pa.string(), "decimal"),  # before Integer, since Oracle's NUMBER is both
    (sql.Integer, pa.int64(), "integer"),
    (sql.DateTime, pa.timestamp("us"), "timestamp"),
    (sql.Date, pa.date32(), "date"),
    (sql.Time, pa.string(), "time"),
    (sql.types._Binary, pa.binary(), "binary"),
)
# Types that their dialects derive from none of the above, or do not mark as having a zone.
NUMBERS = {"MONEY", "SMALLMONEY", "YEAR", "DECFLOAT"}
ZONED = {"DATETIMEOFFSET", "TIMESTAMP_TZ", "TIMESTAMP_LTZ"}
ZONED_IN = {("bigquery", "TIMESTAMP"), ("databricks", "TIMESTAMP")}
NESTED = {"ARRAY", "JSON", "MAP", "OBJECT", "ROW", "STRUCT", "SUPER", "VARIANT"}
WIDE_INTEGERS = {"oracle", "clickhouse", "clickhousedb"}  # theirs may pass 64 bits


@dataclass(frozen=True, slots=True)
class SelectedColumn:
    """A column, the SQL that selects it, and the type in which it arrives.

    An `untyped` one arrives as text, and is declared to be of `data_type`. Of those that are read
    as strings, `form` tells real text and nested values from others, such as a UUID.
    """

    name: str
    quoted: str
    sql: str
    arrow: pa.DataType
    data_type: str
    untyped: bool = False
    form: Literal["text", "nested", ""] = ""


def selected_column(name: str, quoted: str, kind: Any, engine: str) -> SelectedColumn:
    """A column of this SQLAlchemy type. Any other than the plain ones is read as text."""
    is_zoned = type(kind).__name__ in ZONED or (engine, type(kind).__name__) in ZONED_IN
    kind = getattr(kind, "nested_type", None) or getattr(kind, "impl_instance", kind)
    arrow, data_type = next(
        ((arrow, data_type) for family, arrow, data_type in TYPES if isinstance(kind, family)),
        (pa.string(), "decimal" if type(kind).__name__ in NUMBERS else "string"),
    )
    if data_type == "decimal" and getattr(kind, "scale", None) == 0:
        data_type = "integer"  # as are all of Snowflake's
    is_wide = data_type == "integer" and (
        getattr(kind, "unsigned", False) or engine in WIDE_INTEGERS
    )
    if is_wide or (engine == "sqlite" and data_type != "binary"):  # any column holds any value
        arrow = pa.string()
    elif is_zoned or (data_type == "timestamp" and kind.timezone):
        arrow, data_type = pa.timestamp("us", "UTC"), "timestamp"
    elif type(kind).__name__ == "TIMESTAMP_NTZ":
        arrow, data_type = pa.timestamp("us"), "timestamp"
    untyped = type_name(arrow) != data_type or isinstance(kind, sql.types.NullType)
    column = SelectedColumn(name, quoted, quoted, arrow, data_type, untyped)
    if type(kind).__name__ in NESTED:
        return replace(column, form="nested")
    return replace(column, form="text") if isinstance(kind, sql.String) else column


def schema_of(columns: Sequence[SelectedColumn]) -> pa.Schema:
    return pa.schema((column.name, column.arrow) for column in columns)


@contextmanager
def as_table(
    columns: Sequence[SelectedColumn], batches: Iterable[pa.RecordBatch]
) -> Iterator[Table]:
    with spooled_table(schema_of(columns), batches) as table:
        names = zip(table.schema.names, columns, strict=True)
        table.untyped = frozenset(name for name, column in names if column.untyped)
        table.layout = Layout(decimal=".")
        yield table


def as_batch(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([*map(as_array, zip(*rows, strict=True), schema.types)], schema=schema)


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A driver's own Arrow batch, with the values that `as_batch` would give for its rows."""
    return pa.record_batch([*map(_conformed, batch.columns, schema.types)], schema=schema)


def _conformed(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_timestamp(kind):
        return cells.cast(kind, safe=False)  # to microseconds
    if kind != pa.string() or kind == cells.type:
        return cells.cast(kind)
    if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
        text = cells.cast(kind)
        if not pc.match_substring(text, "E").true_count:
            return text
    return as_array(cells.to_pylist(), kind)


def as_array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Raises ArrowInvalid rather than round a value."""
    if kind == pa.string():
        if set(map(type, values)) <= {int, NoneType}:
            with suppress(OverflowError):
                return pa.array(values, pa.int64()).cast(kind)
        values = [v if v is None or type(v) is str else _as_text(v) for v in values]
    elif pa.types.is_temporal(kind):
        values = [None if type(v) is str else v for v in values]  # MySQL's 2026-02-31
    elif kind != pa.binary():
        return pa.array(values).cast(kind)
    return pa.array(values, kind)


def _as_text(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, timedelta):  # which is how MySQL's TIME arrives
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours:02}{str(rest).removeprefix('0')}"
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.hex() if isinstance(value, bytes | memoryview) else str(value)
