"""A delimited file as a Table: find its layout from the start, then parse it in blocks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise

import pyarrow as pa

from ground.model.errors import LimitExceeded, Unreadable
from ground.model.layout import UNPINNED, Layout
from ground.tables.decoding import DecodedText
from ground.tables.delimited import blocks
from ground.tables.delimited.blocks import Block, count_lines
from ground.tables.delimited.dialect import Dialect
from ground.tables.delimited.sniffing import SEPARATOR_LINE, find_dialect, may_be_escaped
from ground.tables.files import File
from ground.tables.layout.cells import Row, is_blank, typical_width
from ground.tables.layout.footer import find_footer, is_plain_end
from ground.tables.layout.preamble import Preamble, find_preamble
from ground.tables.layout.repeated_headers import (
    REPEAT_NOTE,
    may_hold_header,
    page_breaks,
    table_starts,
)
from ground.tables.limits import MEGABYTE, RECORD_BYTES, ROW_TOO_LONG, check_grid
from ground.tables.stacked_tables import StackedTables
from ground.tables.table import Table, column_names, in_memory
from ground.tables.threads import map_ahead
from ground.tables.types.numbers import decimal_mark

BLOCK_BYTES = 2 * MEGABYTE
# Each column of a block has a fixed cost, so a wide or long table is read a few blocks at a time.
COLUMNS_PER_BLOCK, LONG_BYTES, MAX_BLOCKS = 128, 128 * MEGABYTE, 3
# Most files are plain, and a short sample shows it. Any other is analysed from a longer one.
SHORT_SAMPLE_LINES = 12
SAMPLE_LINES = 2000
SAMPLE_BYTES = MEGABYTE // 2
TAIL_BYTES = 1024  # at a file's end
PEEK_LINES, PEEK_BYTES = 50, 1 << 16  # of a file that may be no table at all
TYPICAL_LINE_BYTES = 256
DOS_END_OF_FILE = b"\x1a"
EMPTY_LINE = re.compile(rb"\n\r?\n[^\r\n]")

Cut = tuple[bytes, bool]  # a block's text, and whether it is the last


@dataclass(frozen=True, slots=True)
class ParsePlan:
    """How to parse a file."""

    dialect: Dialect
    preamble: Preamble
    offset: int
    """Where the data begins in the text."""
    width: int
    """How many cells most records have."""
    layout: Layout

    @property
    def is_plain(self) -> bool:
        """Whether the layout is so ordinary that a longer sample would not change it."""
        marks_are_known = self.dialect.delimiter != ";" or self.layout.decimal is not None
        is_named = len(self.preamble.header) == self.width > 1 and all(self.preamble.header[1:])
        return is_named and marks_are_known and not self.preamble.notes


def open_delimited(file: File, pinned: Layout) -> Table | StackedTables:
    """Raises Unreadable or LimitExceeded, at once or during a pass over a large file."""
    source = DecodedText(file, pinned.encoding)
    text, whole = _start(source)
    plan, first, footer_notes = _sniff(text, whole, pinned)
    if not whole:
        return _streamed_table(source, file.size, plan, *_columns(plan, first))
    is_uneven = plan.preamble.above or _may_be_stacked(text, first, plan, plan.preamble.start)
    records = list(plan.dialect.records(text)) if is_uneven else []
    if not (starts := table_starts([row for row, _ in records], pinned)):
        return _in_memory_table(plan, first, footer_notes + source.notes)
    offsets = [0, *(end for _, end in records)]

    def open_rows(span: range, layout: Layout) -> Table:
        layout = replace(layout, delimiter=plan.dialect.delimiter)
        own, block, notes = _sniff(text[offsets[span.start] : offsets[span.stop]], True, layout)
        return _in_memory_table(own, block, notes + source.notes)

    return StackedTables(starts, len(records), pinned, open_rows)


def _columns(plan: ParsePlan, first: Block) -> tuple[list[str], tuple[str, ...]]:
    """The names of the columns, and notes on them."""
    named = len(plan.preamble.header)
    names = column_names(plan.preamble.header, blocks.used_width(first, named))
    check_grid(1, len(names))
    overflow = named and blocks.overflows(first, named).true_count
    return names, plan.preamble.notes + _row_notes(Counter({blocks.LONG: overflow}))


def _in_memory_table(plan: ParsePlan, block: Block, last_notes: tuple[str, ...]) -> Table:
    names, notes = _columns(plan, block)
    notes += _row_notes(block.irregular_rows) + last_notes
    return in_memory(pa.table(block.columns[: len(names)], names), names, notes, plan.layout)


def looks_delimited(file: File) -> bool:
    """Whether a file that may be any text begins as a table does, with rows split alike."""
    try:
        with DecodedText(file).open() as stream:
            text = stream.read(PEEK_BYTES)
        plan = _plan(text, len(text) < PEEK_BYTES, PEEK_LINES, UNPINNED)
    except (Unreadable, LimitExceeded):
        return False
    rows = [row for row in plan.dialect.rows(text[plan.offset :])[:SHORT_SAMPLE_LINES] if row]
    is_even = all(len(row) == plan.width for row in rows)
    return is_even and len(rows) > 1 and plan.width > 1 and plan.dialect.delimiter not in (":", " ")


def _start(source: DecodedText) -> tuple[bytes, bool]:
    """The start of the file's text, with some whole lines in it, and whether that is all of it."""
    text = b""
    with closing(source.chunks(BLOCK_BYTES)) as chunks:
        for chunk in chunks:
            if text and (len(text) > RECORD_BYTES or _has_lines(text, SHORT_SAMPLE_LINES + 1)):
                break
            text += chunk
        else:
            return text, True
    if not _has_lines(text, 2):
        raise LimitExceeded(ROW_TOO_LONG)
    return text, False


def _has_lines(text: bytes, count: int) -> bool:
    return (text.count(b"\n") or text.count(b"\r")) >= count


def _sniff(text: bytes, whole: bool, pinned: Layout) -> tuple[ParsePlan, Block, tuple[str, ...]]:
    """The plan for a file that begins with `text`, the rows in that text, and footer notes."""
    with suppress(Unreadable):
        plan = _plan(text, whole, SHORT_SAMPLE_LINES, pinned)
        # An unusual escape may come after the first lines. A search for one byte is far quicker.
        start = text[:SAMPLE_BYTES]
        if plan.is_plain and not any(e[:1] in start and e in start for e in (b"''", b'\\"')):
            body, notes = _body(text, whole, plan)
            block = blocks.parse_even(body, plan.dialect, plan.width)
            if block and not may_hold_header(block.columns, plan.preamble.header):
                return plan, block, notes
    plan = _plan(text, whole, SAMPLE_LINES, pinned)
    body, notes = _body(text, whole, plan)
    return plan, _parse(body, plan), notes


def _body(text: bytes, whole: bool, plan: ParsePlan) -> tuple[bytes, tuple[str, ...]]:
    if whole:
        return _without_footer(text[plan.offset :], plan)
    rows = text[plan.offset :]  # the pass parses them again, so a few will do
    end = plan.dialect.last_record_end(rows, min(len(rows), SAMPLE_BYTES))
    return rows[: end or plan.dialect.last_record_end(rows, len(rows))], ()


def _plan(text: bytes, whole: bool, lines: int, pinned: Layout) -> ParsePlan:
    sample = _first_lines(text, whole, lines + (pinned.skip or 0))
    dialect = find_dialect(sample, pinned)
    records = list(dialect.records(sample))
    rows = [row for row, _ in records]
    check_grid(1, max(map(len, rows), default=0))
    if SEPARATOR_LINE.match(sample):
        rows[0] = []
    elif dialect.delimiter == " ":  # in "# x y", the mark is no column
        rows = [[f"# {row[1]}", *row[2:]] if row[:1] == ["#"] and row[1:] else row for row in rows]
    preamble = find_preamble(rows, pinned)
    body = [row for row in rows[preamble.start :] if not is_blank(row)]
    decimal = decimal_mark(chain.from_iterable(body))
    if decimal == dialect.delimiter:  # then "1,2" may as well be a list, and proves nothing
        decimal = None
    return ParsePlan(
        dialect,
        preamble,
        records[preamble.start - 1][1] if preamble.start else 0,
        max(typical_width(body), len(preamble.header)),
        replace(pinned, delimiter=dialect.delimiter, decimal=pinned.decimal or decimal),
    )


def _first_lines(text: bytes, whole: bool, count: int) -> bytes:
    """Up to `count` whole lines, fewer if they are long, and more to finish a quoted cell."""
    reach = count * TYPICAL_LINE_BYTES
    while len(lines := text[:reach].splitlines(keepends=True)) <= count and reach < len(text):
        if reach > SAMPLE_BYTES and len(lines) > SHORT_SAMPLE_LINES:
            break
        reach *= 4
    if reach < len(text) or not whole:
        lines.pop()
    sample = b"".join(lines[:count])
    if sample.count(b'"') % 2:
        for line in islice(lines, count, None):
            sample += line
            if line.count(b'"') % 2:
                break
    return sample


def _without_footer(text: bytes, plan: ParsePlan) -> tuple[bytes, tuple[str, ...]]:
    """The last block of a file without whatever stands below the table, and notes on that."""
    text = text.removesuffix(DOS_END_OF_FILE)
    if plan.layout.footer is None:
        _, records = _last_records(text, plan.dialect, TAIL_BYTES)
        if is_plain_end([row for row, _ in records], plan.width):
            return text, ()
    start, records = _last_records(text, plan.dialect, SAMPLE_BYTES)
    if (footer := plan.layout.footer or 0) > len(records):
        start, records = _last_records(text, plan.dialect, len(text))
        if footer > len(records):
            raise Unreadable(
                f"its footer is pinned to {footer:,} rows, and at most the last {len(records):,} "
                "can be skipped. Cut them from the file"
            )
    end, notes = find_footer([row for row, _ in records], plan.layout)
    return text[: start + (records[end - 1][1] if end else 0)], notes


def _last_records(text: bytes, dialect: Dialect, size: int) -> tuple[int, list[tuple[Row, int]]]:
    """Where the records that take at least the last `size` bytes begin, and those records."""
    start = dialect.last_record_end(text, max(0, len(text) - size))
    return start, list(dialect.records(text[start:]))


def _parse(text: bytes, plan: ParsePlan) -> Block:
    block = blocks.parse_even(text, plan.dialect, plan.width)
    is_one_page = block and not may_hold_header(block.columns, plan.preamble.header)
    repeats = 0
    if not is_one_page and plan.layout.footer != 0:
        text, repeats = _without_page_breaks(text, plan.dialect, plan.preamble)
    if repeats or not block:
        block = _parse_irregular(text, plan)
    block.irregular_rows[REPEAT_NOTE] = repeats
    return block


def _parse_irregular(text: bytes, plan: ParsePlan) -> Block:
    """The first escape may come late, and it shows itself by making the rows even."""
    dialects = [plan.dialect]
    if plan.layout.backslash is None and may_be_escaped(text, plan.dialect):
        dialects.append(replace(plan.dialect, backslash=True))
    even = (blocks.parse_even(text, dialect, plan.width) for dialect in dialects)
    return next(filter(None, even), None) or blocks.parse_ragged(
        text, plan.dialect, plan.width, plan.preamble.has_comments
    )


def _streamed_table(
    source: DecodedText, size: int, plan: ParsePlan, names: Sequence[str], notes: tuple[str, ...]
) -> Table:
    schema = pa.schema([(name, pa.string()) for name in names])
    at_once = max(1 + len(names) // COLUMNS_PER_BLOCK, 1 + (size > LONG_BYTES))
    block_bytes = BLOCK_BYTES * min(MAX_BLOCKS, at_once)

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        def parse(job: tuple[Cut, Cut]) -> tuple[pa.RecordBatch, Counter[str], tuple[str, ...]]:
            (before, _), (text, is_last) = job
            text, footer_notes = _without_footer(text, plan) if is_last else (text, ())
            block = _parse(text, plan)
            tail = before[plan.dialect.last_record_end(before, max(0, len(before) - TAIL_BYTES)) :]
            if _may_be_stacked(text, block, plan, 0) or EMPTY_LINE.search(tail + text[:TAIL_BYTES]):
                _refuse_another_table(tail + text, plan)
            block = blocks.narrowed(block, len(names), plan.dialect.delimiter)
            batch = pa.record_batch(block.columns, schema=schema).select(columns)
            return batch, block.irregular_rows, footer_notes

        irregular_rows: Counter[str] = Counter()
        cuts = blocks.cut_blocks(_after(plan.offset, source.chunks(block_bytes)), plan.dialect)
        footer_notes: tuple[str, ...] = ()
        for batch, irregular, found in map_ahead(parse, pairwise(chain([(b"", False)], cuts))):
            irregular_rows += irregular
            footer_notes += found
            yield batch
        table.notes = notes + _row_notes(irregular_rows) + footer_notes + source.notes

    table = Table(schema, scan, size, frozenset(names), notes, plan.layout)
    return table


def _after(offset: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[offset:]
        offset = max(0, offset - len(chunk))


def _row_notes(irregular_rows: Counter[str]) -> tuple[str, ...]:
    return tuple(note.format(rows) for note, rows in sorted(irregular_rows.items()) if rows)


def _may_be_stacked(text: bytes, block: Block, plan: ParsePlan, top_rows: int) -> bool:
    """Whether some rows of `text`, parsed as `block`, are blank, ragged or like a header."""
    if block.irregular_rows.total() or len(block.columns) > plan.width:
        return True
    # The parser passes over empty lines in silence.
    has_gaps = count_lines(text) > top_rows + len(block.columns[0]) and EMPTY_LINE.search(text)
    return bool(has_gaps) or may_hold_header(block.columns, plan.preamble.header)


def _without_page_breaks(text: bytes, dialect: Dialect, preamble: Preamble) -> tuple[bytes, int]:
    """`text` without the repeats of its header and what goes with them, and their number."""
    if not preamble.header or preamble.header[-1].partition('"')[0].encode() not in text:
        return text, 0
    records = list(dialect.records(text))
    breaks = page_breaks([row for row, _ in records], preamble)
    offsets = [0, *(end for _, end in records)]
    cuts = [0, *(offsets[edge] for one in breaks for edge in (one.start, one.stop)), len(text)]
    pages = (text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return b"".join(pages), len(breaks[1:])


def _refuse_another_table(text: bytes, plan: ParsePlan) -> None:
    """Raise Unreadable if a second table begins in this block of a file too large to hold."""
    rows = [plan.preamble.header, *plan.dialect.rows(text)]
    if rows[0] and table_starts(rows, replace(plan.layout, skip=None)):
        raise Unreadable(
            "a second table begins below the first, with a header of its own. Save each in its "
            "own file, or pin skip and footer to the rows that stand above and below one of them"
        )
