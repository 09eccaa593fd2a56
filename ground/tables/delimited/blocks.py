"""Cutting delimited text into blocks of whole records, and parsing one block."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ground.model.errors import LimitExceeded, Unreadable
from ground.tables.buffers import text_buffers
from ground.tables.delimited.dialect import Dialect
from ground.tables.layout.cells import (
    BLANK_NOTE,
    Row,
    as_columns,
    extent,
    filled,
    filled_mask,
    is_blank,
    is_comment,
)
from ground.tables.limits import RECORD_BYTES, ROW_TOO_LONG

# The kinds of irregular row, each named by the note that reports how many there were.
MISSING = "Blank rows in the one column, read as missing values: {:,}."
COMMENT = "Skipped comment rows within the table: {:,}."
SHORT = "Rows with too few cells, filled out with empty ones: {:,}."
LONG = "Rows with more cells than the header, kept in added columns: {:,}."
OVERFLOW = "Rows with too many cells, whose extra ones are kept in the last column: {:,}."


@dataclass(slots=True)
class Block:
    columns: list[pa.Array]
    irregular_rows: Counter[str] = field(default_factory=Counter)


def cut_blocks(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[tuple[bytes, bool]]:
    """Regroup text into blocks of whole records, each with whether it is the last.

    The last block holds at least the last two chunks' worth, so a footer is all in it.
    """
    held = following = b""
    for chunk in chunks:
        # Mostly the last line end also ends a record, and then the block is copied only here.
        lines = following.rfind(b"\n") + 1 or len(following)
        held = b"".join([held, memoryview(following)[:lines]])
        if len(chunk) >= len(following) // 2 and (end := dialect.last_record_end(held, len(held))):
            yield held[:end], False
            held = held[end:]
        elif len(held) > RECORD_BYTES:
            raise LimitExceeded(f"{ROW_TOO_LONG}, or a quote in it never closes")
        held, following = held + following[lines:], chunk
    yield held + following, True


def parse_even(text: bytes, dialect: Dialect, width: int) -> Block | None:
    """Parse records that each have `width` cells. None if some do not, or Arrow cannot tell."""
    quoted = bool(dialect.quote) and dialect.quote.encode() in text
    if dialect.padded and (quoted or dialect.delimiter == " "):
        return None
    names = [str(index) for index in range(width)]
    try:
        rows = csv.read_csv(
            pa.BufferReader(dialect.standard(text)),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=dialect.mark,
                quote_char=quoted and dialect.quote,
                escape_char=dialect.backslash and "\\",
                ignore_empty_lines=width > 1 or b"\r\r\n" in text,  # a line end written twice
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and rows.num_rows != count_lines(text):
        _check_quotes(text, dialect)
    columns = [
        chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        for chunks in rows.columns
    ]
    if dialect.padded:
        columns = [pc.ascii_ltrim(cells, " ") for cells in columns]
    return _without_blank_rows(columns)


def parse_ragged(text: bytes, dialect: Dialect, width: int, has_comments: bool) -> Block:
    """Parse records of any length into at least `width` columns. It is slow."""
    _check_quotes(text, dialect)
    irregular_rows: Counter[str] = Counter()
    rows: list[Row] = []
    for row, _ in dialect.records(text):
        is_marked = has_comments and len(row) < width and is_comment(row)
        if is_blank(row):
            irregular_rows[BLANK_NOTE] += len(row) > 1
        elif is_marked and (filled(row) == 1 or row[0].startswith("# ")):  # "#12,red" is a row
            irregular_rows[COMMENT] += 1
        else:
            irregular_rows[SHORT] += len(row) < width
            rows.append(row if len(row) <= width else row[: max(width, extent(row))])
    return Block(as_columns(rows, width), irregular_rows)


def overflows(block: Block, width: int) -> pa.BooleanArray:
    """Which rows have something past their first `width` cells."""
    extra = block.columns[width:]
    return reduce(pc.or_, map(filled_mask, extra)) if extra else pa.array([], pa.bool_())


def used_width(block: Block, named: int) -> int:
    """The number of columns, without any at the end that have neither a name nor a value."""
    width = len(block.columns)
    while width > max(named, 1) and not filled_mask(block.columns[width - 1]).true_count:
        width -= 1
    return width


def narrowed(block: Block, width: int, delimiter: str) -> Block:
    """The block in `width` columns. Any extra cells are joined onto the last, as written."""
    columns, spills = block.columns[:width], overflows(block, width)
    if overflow := spills.true_count:
        joined = pc.binary_join_element_wise(*block.columns[width - 1 :], delimiter)
        columns[-1] = pc.if_else(spills, pc.utf8_rtrim(joined, delimiter), columns[-1])
    return Block(columns, block.irregular_rows + Counter({OVERFLOW: overflow}))


def _without_blank_rows(columns: list[pa.Array]) -> Block:
    if len(columns) == 1:
        return Block(columns, Counter({MISSING: filled_mask(columns[0]).false_count}))
    if any(map(_all_begin_with_text, columns[:3])):
        return Block(columns)
    kept = reduce(pc.or_, map(filled_mask, columns))
    return Block([cells.filter(kept) for cells in columns], Counter({BLANK_NOTE: kept.false_count}))


def _all_begin_with_text(cells: pa.Array) -> bool:
    """Whether no cell is empty or begins with a space, at a tenth of the cost of trimming."""
    offsets, data = text_buffers(cells)
    return bool(np.diff(offsets).all() and (data.take(offsets[:-1]) > ord(" ")).all())


def count_lines(text: bytes) -> int:
    feeds = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return int(feeds) + (not text.endswith(b"\n"))


def _check_quotes(text: bytes, dialect: Dialect) -> None:
    """Refuse an unclosed quote, which would silently swallow the rows after it."""
    if dialect.open_quote(text, 0, len(text)) is not None:
        raise Unreadable(
            f"a cell starts with {dialect.quote} and has no closing quote, so it would take in the "
            'rows below it. Add the quote or, if no cell is quoted, pin quote=""'
        )
