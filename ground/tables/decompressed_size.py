"""How much memory a piece of a Parquet or ORC file would take, known before it is unpacked."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ground.tables import limits

VALUE_BYTES = 8  # of a number, or a text's offset, which a run of equal values stores only once
# Fields of ORC's footer, by their numbers in its protocol buffers.
FOOTER, STATISTICS, VALUE_COUNT = 2, 7, 1
TOTAL_LENGTHS = ((4, 3), (8, 1))  # of strings and of binaries
VARINT, DELIMITED, FIXED_BYTES = 0, 2, {1: 8, 5: 4}


def chunks_of(group: Any) -> list[Any]:
    """The column chunks of a Parquet row group."""
    return [group.column(index) for index in range(group.num_columns)]


def row_group_bytes(group: Any) -> int:
    """Its pages, and the items of its lists, which may all be in one row."""
    return sum(
        chunk.total_uncompressed_size + VALUE_BYTES * max(0, chunk.num_values - group.num_rows)
        for chunk in chunks_of(group)
    )


def oversized_columns(stream: Any, metadata: Any, skipped: list[str], batch_rows: int) -> list[str]:
    """Parquet columns with so long a value in a dictionary that a batch of it could be too much."""
    from pyarrow import parquet

    found: set[str] = set()
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        for chunk in chunks_of(group):
            path, values = chunk.path_in_schema, chunk.num_values
            if not chunk.has_dictionary_page or chunk.physical_type != "BYTE_ARRAY":
                continue
            at_once = min(values, batch_rows) if values == group.num_rows else values
            most = limits.PIECE_ALLOWANCE // max(1, at_once)
            if path in skipped or path in found or chunk.total_uncompressed_size <= most:
                continue
            opened = parquet.ParquetFile(
                stream, metadata=metadata, read_dictionary=[path], pre_buffer=False
            )
            first = next(opened.iter_batches(1, [index], [path], use_threads=False))
            longest = [pc.max(_lengths(words)).as_py() for words in _dictionaries(first.columns)]
            # A first row that is null may come without the dictionary.
            if not longest or None in longest or max(longest) > most:
                found.add(path)
    return sorted(found)


def decoded_bytes(batch: pa.RecordBatch) -> int:
    """What the text in a batch's dictionaries takes once it is repeated for each use."""
    total = 0
    for words in _dictionaries(batch.columns):
        if words.dictionary.nbytes * len(words) > limits.PIECE_ALLOWANCE:
            total += pc.sum(_lengths(words).take(words.indices)).as_py() or 0
    return total


def _lengths(words: pa.DictionaryArray) -> pa.Array:
    return pc.binary_length(words.dictionary)


def _dictionaries(columns: list[pa.Array]) -> Iterator[pa.DictionaryArray]:
    """The dictionaries of text or bytes among `columns`, however deep."""
    for values in columns:
        if isinstance(values, pa.DictionaryArray):
            if values.dictionary.type.num_buffers == 3:  # validity, offsets and bytes
                yield values
        elif isinstance(values, pa.StructArray):
            yield from _dictionaries(values.flatten())
        elif pa.types.is_nested(values.type) and hasattr(values, "values"):
            yield from _dictionaries([values.values])


def stripe_bytes(opened: Any) -> int:
    """The size of an ORC file's average stripe, by the statistics in its footer."""
    footer = dict(_fields(opened.reader.serialized_file_tail()))[FOOTER]
    total = 0
    for column in (dict(_fields(field)) for n, field in _fields(footer) if n == STATISTICS):
        total += VALUE_BYTES * max(column.get(VALUE_COUNT, 0), opened.nrows)
        for kind, length in TOTAL_LENGTHS:
            total += dict(_fields(column.get(kind, b""))).get(length, 0) // 2  # it is zigzagged
    return int(total // max(1, opened.nstripes))


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Each field of a protocol buffer, by its number. Arrow offers ORC's footer only as one."""
    position = 0
    while position < len(message):
        key, position = varint(message, position)
        number, wire = divmod(key, 8)
        size = FIXED_BYTES.get(wire, 0)
        if wire in (VARINT, DELIMITED):
            size, position = varint(message, position)
        if wire == VARINT:
            yield number, size
        else:
            yield number, message[position : position + size]
            position += size


def varint(data: bytes, position: int = 0) -> tuple[int, int]:
    """The number at `position`, written seven bits to a byte, and the position after it."""
    number = 0
    for count, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise ValueError("it is damaged")
