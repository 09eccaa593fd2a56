"""Sources that carry their own types: Parquet, ORC, Arrow, Avro and dataframes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from more_itertools import sliced

from ground.model.errors import Invalid, Unreadable
from ground.tables import decompressed_size
from ground.tables.files import File, seekable
from ground.tables.limits import MEGABYTE, check_grid, check_piece
from ground.tables.table import BATCH_ROWS, Table, column_names
from ground.tables.threads import has_thread_pool

BATCH_BYTES = 8 * MEGABYTE
CELL_BYTES = 16  # what a cell may take in memory, however small the file makes it
# Checking for ASCII costs a tenth of validating UTF-8, unless the batch is a slice of far more
# text.
ASCII_CHECK_BYTES, FIRST_BEYOND_ASCII = 2 * BATCH_BYTES, 128
CODED_CELL_BYTES = 3  # a plain cell takes four for its length alone
# Checking a file's dictionaries adds a fifth to its reading time, so only small files are checked.
SMALL_BYTES = 16 * MEGABYTE

# Yields the columns at these positions, in that order.
ScanByPosition = Callable[[list[int]], Iterable[pa.RecordBatch]]


def typed_table(schema: pa.Schema, scan: ScanByPosition, size: int) -> Table:
    """A Table with unique names, and one Arrow type for each kind of value."""
    check_grid(1, len(schema))
    names = column_names(schema.names)
    plain = pa.schema(zip(names, map(_plain_type, schema.types), strict=True))
    positions = {name: position for position, name in enumerate(names)}

    def scan_plain(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema(map(plain.field, columns))
        for batch in scan([positions[name] for name in columns]):
            for rows in sliced(batch, 2 * BATCH_ROWS):
                arrays = [*map(_cast, rows.columns, wanted.types)]
                for name, values in zip(columns, arrays, strict=True):
                    _check_text(name, values)
                yield pa.record_batch(arrays, names=columns)

    return Table(plain, scan_plain, size)


def _check_text(name: str, values: pa.Array) -> None:
    """Raise Unreadable unless strings are UTF-8. Old writers may use any encoding."""
    if isinstance(values, pa.DictionaryArray):
        values = values.dictionary
    if values.type == pa.string():
        text = np.frombuffer(values.buffers()[2] or b"", np.uint8)
        if len(text) <= ASCII_CHECK_BYTES and text.max(initial=0) < FIRST_BEYOND_ASCII:
            return
    elif not pa.types.is_nested(values.type):
        return
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        raise Unreadable(
            f"the column {name} holds text that is not UTF-8. Save it as UTF-8, or as binary"
        ) from None


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if kind == pa.uuid() or kind in (pa.large_string(), pa.string_view(), pa.null()):
        return pa.string()
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if kind in (pa.large_binary(), pa.binary_view()):
        return pa.binary()
    return pa.float32() if kind == pa.float16() else kind


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if values.type == pa.uuid():
        return pa.array([value and str(value) for value in values.to_pylist()], kind)
    if pa.types.is_dictionary(values.type):
        words = _cast(values.dictionary, kind)
        if kind == pa.string() and len(words) < len(values):
            return pa.DictionaryArray.from_arrays(values.indices, words, safe=False)
        return words.take(values.indices)
    return values.cast(kind)


def from_dataframe(frame: Any) -> Table:
    """A Table over an Arrow, pandas or Polars table. Raises Invalid for anything else."""
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        rows = _from_pandas(frame)
    elif hasattr(frame, "__arrow_c_stream__"):
        rows = frame if isinstance(frame, pa.Table) else pa.table(frame)
    else:
        raise Invalid(
            f"A {type(frame).__name__} is not a table. "
            "Give a path, a URL, or an Arrow, pandas or Polars table."
        )
    return typed_table(
        rows.schema, lambda wanted: rows.select(wanted).to_batches(), rows.get_total_buffer_size()
    )


def _from_pandas(frame: Any) -> pa.Table:
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, cells in frame.items():  # noqa: PERF102  a dataframe has no values()
        try:
            columns.append(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # objects of mixed types
            columns.append(pa.array(cells.map(str, na_action="ignore"), from_pandas=True))
    return pa.table(columns, [str(name) for name in frame.columns])


@contextmanager
def _random_access(file: File) -> Iterator[Any]:
    with pa.OSFile(file.path) if file.path else seekable(file) as stream:
        yield stream


def open_parquet(file: File) -> Table:
    from pyarrow import parquet

    with _random_access(file) as stream:
        opened = parquet.ParquetFile(stream)
        metadata, unit = opened.metadata, _int96_unit(stream, opened)
        reopen = partial(parquet.ParquetFile, metadata=metadata, coerce_int96_timestamp_unit=unit)
        schema = (opened if unit == "ns" else reopen(stream)).schema_arrow
        groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
        for group in groups:
            packed = sum(
                chunk.total_compressed_size for chunk in decompressed_size.chunks_of(group)
            )
            check_piece("row group", packed, decompressed_size.row_group_bytes(group))
        size = sum(group.total_byte_size for group in groups)
        row_bytes = max(1, CELL_BYTES * len(schema), size // max(1, metadata.num_rows))
        batch_rows = max(1, min(BATCH_ROWS, BATCH_BYTES // row_bytes))
        coded = _coded_columns(metadata)
        if file.size <= SMALL_BYTES:
            coded += decompressed_size.oversized_columns(stream, metadata, coded, batch_rows)

    def scan(wanted: list[int]) -> Iterator[pa.RecordBatch]:
        names = [schema.names[position] for position in wanted]
        # Parquet finds columns by name, and takes a dot for a step into a struct.
        by_name = len(set(schema.names)) == len(schema) and not any("." in n for n in names)
        with _random_access(file) as stream:
            opened = reopen(stream, read_dictionary=coded, pre_buffer=False, buffer_size=MEGABYTE)
            chosen = names if by_name else None
            for batch in opened.iter_batches(
                batch_rows, None, chosen, use_threads=not has_thread_pool()
            ):
                check_piece("row group", file.size, decompressed_size.decoded_bytes(batch))
                yield batch.select(names if by_name else wanted)

    return typed_table(schema, scan, size)


def _int96_unit(stream: Any, opened: Any) -> str:
    """Spark's timestamps are nanoseconds, unless Arrow would wrap a year such as 9999 in those."""
    if paths := [column.path for column in opened.schema if column.physical_type == "INT96"]:
        coarse = type(opened)(stream, coerce_int96_timestamp_unit="us")
        try:
            for batch in coarse.iter_batches(columns=paths):
                batch.cast(opened.read_row_groups([], paths).schema)
        except pa.ArrowInvalid:
            return "us"
    return "ns"


def _coded_columns(metadata: Any) -> list[str]:
    """Flat string columns of few values. Reading any other as a dictionary is twice as slow."""
    if not metadata.num_row_groups:
        return []
    return [
        chunk.path_in_schema
        for chunk in decompressed_size.chunks_of(metadata.row_group(0))
        if chunk.physical_type == "BYTE_ARRAY"
        and "." not in chunk.path_in_schema
        and chunk.total_uncompressed_size < CODED_CELL_BYTES * chunk.num_values
    ]


def open_orc(file: File) -> Table:
    from pyarrow import orc

    def scan(wanted: list[int]) -> Iterator[pa.RecordBatch]:
        with _random_access(file) as stream:
            opened = orc.ORCFile(stream)
            for stripe in range(opened.nstripes):
                yield opened.read_stripe(stripe).select(wanted)

    with _random_access(file) as stream:
        opened = orc.ORCFile(stream)
        if "union<" in str(opened.schema):
            raise Unreadable("a column has ORC's union type, which Ground does not read")
        packed = opened.content_length // max(1, opened.nstripes)
        check_piece("stripe", packed, decompressed_size.stripe_bytes(opened))
        return typed_table(opened.schema, scan, file.size)


def open_arrow(file: File) -> Table:
    """An Arrow IPC file, which is also Feather, or an Arrow IPC stream."""
    is_stream = file.start(6) != b"ARROW1"
    open_reader = pa.ipc.open_stream if is_stream else pa.ipc.open_file

    def scan(wanted: list[int]) -> Iterator[pa.RecordBatch]:
        with _random_access(file) as stream:
            reader = open_reader(stream)
            batches = (
                reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
            )
            for batch in batches:
                batch.validate(full=True)  # IPC is trusted as it is, and damage would crash us
                check_piece("batch", file.size, decompressed_size.decoded_bytes(batch))
                yield batch.select(wanted)

    with _random_access(file) as stream:
        return typed_table(open_reader(stream).schema, scan, file.size)
