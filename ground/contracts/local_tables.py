"""Files and dataframes as tables of a private DuckDB database, which can read no other file."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.contracts.checked_table import ACCEPTED_TYPES, CheckedTable
from ground.model.errors import Unavailable
from ground.model.layout import Layout
from ground.tables import Table, infer_format, type_name
from ground.tables.databases import SqlTable, interrupted_after
from ground.tables.threads import in_parallel
from ground.tables.types.formats import normalise, null_out

IN_MEMORY_BYTES = 256 << 20  # a larger table is mapped from a temporary file
SETUP = (
    "SET TimeZone = 'UTC'",
    "SET autoinstall_known_extensions = false",
    "SET autoload_known_extensions = false",
    "SET enable_external_access = false",
    "SET lock_configuration = true",
)
PLAIN_TYPES = {"integer": pa.int64(), "number": pa.float64(), "date": pa.date32()}
# Each gives null for a value that is not of the type.
LENIENT_CASTS = {
    "integer": "CASE WHEN TRY_CAST(v AS DOUBLE) % 1 = 0 THEN TRY_CAST(v AS BIGINT) END",
    "number": "TRY_CAST(v AS DOUBLE)",
    "boolean": "TRY_CAST(v AS BOOLEAN)",
    "date": "TRY_CAST(v AS TIMESTAMPTZ)",
    "timestamp": "TRY_CAST(v AS TIMESTAMPTZ)",
    "time": "TRY_CAST(v AS TIME)",
}
TEMPORAL = ("date", "timestamp", "time")
ROW = "ground row"
_EMPTY = pa.array([""])


class LocalDatabase:
    def __init__(self, stack: ExitStack) -> None:
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ground-")))
        config: dict[str, Any] = {"temp_directory": str(self._folder / "spill")}
        self._connection = stack.enter_context(duckdb.connect(config=config))
        for statement in SETUP:
            self._connection.execute(statement)
        self._numbers = count()

    def load(self, table: Table, types: Mapping[str, str], columns: Sequence[str]) -> CheckedTable:
        """Read these columns once. Text gets the logical type that `types` gives its column.

        A column whose type is "" gets the type that its values have, and any other stays text.
        """
        name = f"table_{next(self._numbers)}"
        rows = self._rows(table, columns or table.schema.names[:1], name)
        values = dict(zip(rows.column_names, rows.columns, strict=True))
        written, doubts = {}, {}
        is_text = {field.name for field in rows.schema if type_name(field.type) == "string"}
        texts = [c for c in values if c in table.untyped or types.get(c) in TEMPORAL]
        texts = [column for column in texts if column in is_text]
        typed = in_parallel(lambda c: _typed(values[c], types.get(c), table.layout), texts)
        for column, (text, value, doubt) in zip(texts, typed, strict=True):
            if value is None:
                value = self._leniently(text, types[column])
            values[column] = value
            if value is not text:
                written[column] = text
            if doubt:
                doubts[column] = doubt
        own = pa.table(values)
        whole = own.append_column(ROW, [np.arange(1, len(own) + 1)])
        for column, text in written.items():
            whole = whole.append_column(f"{column} as written", text)
        self._connection.register(name, own)
        self._connection.register(f"{name}_whole", whole)
        declared = {field.name: type_name(field.type) for field in (*table.schema, *own.schema)}
        sql = SqlTable("", "duckdb", (name,), declared, self._query)
        return CheckedTable(
            sql,
            replace(sql, names=(f"{name}_whole",)),
            {column: f"{column} as written" for column in written},
            ROW,
            doubts,
        )

    def _rows(self, table: Table, columns: Collection[str], name: str) -> pa.Table:
        batches = table.batches(list(columns))
        schema = pa.schema(map(table.schema.field, columns))
        if table.size <= IN_MEMORY_BYTES:
            return pa.Table.from_batches(batches, schema)
        with pa.ipc.new_stream(path := str(self._folder / name), schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return pa.ipc.open_stream(pa.memory_map(path)).read_all()

    def _leniently(self, text: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
        relation: Any = self._connection.from_arrow(pa.table({"v": text}))
        return relation.project(LENIENT_CASTS[kind]).to_arrow_table()[0]

    def _query(self, text: str, seconds: int | None) -> list[Any]:
        try:
            with interrupted_after(seconds, self._connection.interrupt):
                return self._connection.execute(text).fetchall()
        except duckdb.Error as error:
            raise Unavailable(str(error).partition("\n")[0]) from None


def _typed(
    text: pa.ChunkedArray, kind: str | None, layout: Layout
) -> tuple[pa.ChunkedArray, pa.ChunkedArray | None, str | None]:
    """The text with its nulls, its values if all are of the type, and any doubt about them."""
    if kind in (None, "string"):  # here "N/A" is a value, which a contract may call missing
        text = pa.chunked_array([null_out(chunk, _EMPTY) for chunk in text.chunks], text.type)
        return text, text, None
    is_plain = kind in PLAIN_TYPES and (kind == "date" or layout.decimal in (None, "."))
    if is_plain and (values := _plainly(text, kind)) is not None:
        return text, values, None
    trimmed = pa.chunked_array(map(normalise, text.chunks), text.type)
    if is_plain and (values := _plainly(trimmed, kind)) is not None:
        return trimmed, values, None
    found = infer_format(lambda: text.chunks, layout)
    if not kind and found.data_type == "string":
        return _typed(text, "string", layout)
    if not kind or found.data_type in ACCEPTED_TYPES[kind]:
        return trimmed, pa.chunked_array(map(found.convert, text.chunks)), None
    return trimmed, None, found.note if (found.note or "").startswith("Ambiguous") else None


def _plainly(text: pa.ChunkedArray, kind: str) -> pa.ChunkedArray | None:
    """The values, if all are written as programs write them. "NaN" is left to stand for null."""
    with suppress(pa.ArrowInvalid):
        text.slice(0, 1000).cast(PLAIN_TYPES[kind])  # a cast that fails is slow to say so
        values = text.cast(PLAIN_TYPES[kind])
        if kind != "number" or not pc.any(pc.is_nan(values)).as_py():
            return values
    return None
