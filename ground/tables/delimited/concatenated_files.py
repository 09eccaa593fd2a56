"""Delimited text that was joined from pages or tables. Only text that shows a sign is searched."""

import re
from dataclasses import replace

from ground.model.errors import Unreadable
from ground.model.layout import Layout
from ground.tables.delimited.blocks import Block, count_lines
from ground.tables.delimited.dialect import Dialect
from ground.tables.layout import Preamble, holds_names, page_breaks, table_starts

GAP = re.compile(rb"\n\r?\n[^\r\n]")


def is_uneven(block: Block, head: Preamble, width: int) -> bool:
    """Whether some rows are blank, of another length, or may be a header."""
    is_odd = block.oddities.total() > 0 or len(block.columns) > width
    return is_odd or holds_names(block.columns, head.header)


def has_gaps(text: bytes, rows: int) -> bool:
    """Whether there are empty lines among the rows, which the parser passes over in silence."""
    return count_lines(text) > rows and GAP.search(text) is not None


def may_be_stacked(text: bytes, block: Block, head: Preamble, width: int) -> bool:
    """`text` is a whole file, and `block` its rows of data."""
    rows = head.start + len(block.columns[0])
    return bool(head.above) or is_uneven(block, head, width) or has_gaps(text, rows)


def without_page_breaks(text: bytes, dialect: Dialect, head: Preamble) -> tuple[bytes, int]:
    """`text` without the repeats of its header and what goes with them, and their number."""
    if not head.header or head.header[-1].partition('"')[0].encode() not in text:
        return text, 0
    records = list(dialect.records(text))
    breaks = page_breaks([row for row, _ in records], head)
    offsets = [0, *(end for _, end in records)]
    cuts = [0, *(offsets[edge] for one in breaks for edge in (one.start, one.stop)), len(text)]
    pages = (text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return b"".join(pages), len(breaks[1:])


def refuse_another_table(text: bytes, dialect: Dialect, head: Preamble, layout: Layout) -> None:
    """Raise Unreadable if a second table begins in this block of a file too large to hold."""
    if head.header and table_starts([head.header, *dialect.rows(text)], replace(layout, skip=None)):
        raise Unreadable(
            "a second table begins below the first, with a header of its own. Save each in its "
            "own file, or pin skip and footer to the rows that stand above and below one of them"
        )
