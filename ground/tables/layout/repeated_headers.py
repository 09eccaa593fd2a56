"""Concatenated files: pages or exports that repeat their header, and stacked tables."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.layout import UNPINNED, Layout
from ground.tables.buffers import text_buffers
from ground.tables.layout.cells import (
    TYPED,
    CellKind,
    Row,
    column,
    column_kinds,
    extent,
    filled,
    is_blank,
    is_label,
    kind_of,
)
from ground.tables.layout.footer import find_footer
from ground.tables.layout.header import header_evidence, same_styles
from ground.tables.layout.preamble import BODY_ROWS, TITLE_ROWS, Preamble

REPEAT_NOTE = "Skipped repeats of the header, with the titles and totals around them: {:,}."
DIGITS = re.compile(r"\d+")
YEAR = re.compile(r"\b(?:19|20)\d\d\b")  # the one kind of number that often names a column
MARGIN = "\ufeff\f \t"  # a joined file keeps its byte order mark, and a page its form feed
SCREENED_COLUMNS = 4
CHANCE_NAMES = 8  # among more names than this, one may well be a value in its column too
MIN_TABLE_ROWS = 3  # this many rows make a table, even with no numbers to show a header


def may_hold_header(columns: Sequence[pa.Array], header: Row) -> bool:
    """Whether a header may stand among these rows. One column is enough to rule that out."""
    if not header or len(columns) < len(header):
        return False
    for name, cells in zip(header[:SCREENED_COLUMNS], columns, strict=False):
        # Digits sort before letters, and the greatest byte is very cheap to find.
        if text_buffers(cells)[1].max(initial=0) < ord("A") <= max(name.encode(), default=0):
            return False
    names = pa.array(header, pa.string())
    return bool(pc.is_in(columns[len(header) - 1], names).true_count)


def page_breaks(rows: Sequence[Row], preamble: Preamble) -> list[range]:
    """The rows between pages: one page's footer, and the next one's titles and header.

    Empty unless the header is repeated.
    """
    names = _names(preamble.header)
    if not names or (len(names) == 1 and column_kinds(rows[:BODY_ROWS]) in ([], [CellKind.TEXT])):
        return []  # in a lone column of words, the header may be one more
    likely = (n for n, row in enumerate(rows) if names[-1] in "".join(row).casefold())
    repeats = [index for index in likely if _names(rows[index]) == names]
    breaks: list[range] = []
    for index in [*repeats, len(rows)] if repeats else []:
        top = breaks[-1].stop if breaks else 0
        titles = _count_like(preamble.above, (rows[n] for n in range(index - 1, top - 1, -1)))
        units = _count_like(preamble.below, rows[index + 1 : index + 1 + len(preamble.below)])
        end, _ = find_footer(rows[top : index - titles], UNPINNED)
        breaks.append(range(top + end, min(index + 1 + units, len(rows))))
    return breaks


def _names(row: Row) -> list[str]:
    return [name for cell in row if (name := cell.strip(MARGIN).strip('"').casefold())]


def _count_like(heading: Sequence[Row], rows: Iterable[Row]) -> int:
    """How many of the first `rows` are blank or restate a row of `heading`."""
    left, count = Counter(map(_signature, heading)), 0
    for row in rows:
        if _names(row):
            left[_signature(row)] -= 1
            if left[_signature(row)] < 0:
                break
        count += 1
    return count


def _signature(row: Row) -> tuple[int, str]:
    """What stays the same from page to page: a title's kind, or a key-value row's label."""
    first, *rest = _names(row) or [""]
    return len(rest), DIGITS.sub("#", first) if rest else kind_of(first).value


def table_starts(rows: Sequence[Row], pinned: Layout) -> list[int]:
    """Where each table after the first begins, titles and all. A pinned footer allows only one."""
    if pinned.footer is not None or pinned.header is False:
        return []
    starts: list[int] = []
    table: list[Row] = []  # the first rows of the table so far
    titles = None  # where the lone cells begin that have stood since its last row
    for run in _runs(rows, pinned.skip or 0):
        first = next((index for index in run if filled(rows[index]) > 1), None)
        if titles is None or run.start - titles > TITLE_ROWS:
            titles = run.start
        if first is None:
            continue
        block = list(rows[first : min(run.stop, first + BODY_ROWS)])
        is_apart = titles < first or is_blank(rows[first - 1])
        if _is_table(table) and _begins_another(block, table, is_apart, titles < first):
            starts.append(titles)
            table = []
        table = (table + block)[:BODY_ROWS] if starts or _is_table(table) else block
        titles = None
    return starts


def _runs(rows: Sequence[Row], start: int) -> Iterator[range]:
    """Runs of rows of one length. A blank row or a reordered header also ends a run."""
    names = set(next((_names(row) for row in rows[start:] if filled(row) > 1), ()))
    for length, group in groupby(rows[start:], lambda row: 0 if is_blank(row) else len(row)):
        run = list(group)
        likely = (n for n, row in enumerate(run) if length and n and row[-1].casefold() in names)
        cuts = [n for n in likely if set(_names(run[n])) == names]
        for begin, end in pairwise([0, *cuts, len(run)] if length else []):
            yield range(start + begin, start + end)
        start += len(run)


def _is_table(rows: Sequence[Row]) -> bool:
    """Whether these rows are a header and data, and not the key-value lines of a preamble."""
    if len(rows) < 2 or is_label(rows[0][0]):
        return False
    if len(rows) >= BODY_ROWS:
        return True
    evidence = header_evidence(rows[0], rows[1:])
    if extent(rows[0]) > 2:
        return evidence > 0 or (evidence == 0 and len(rows) >= MIN_TABLE_ROWS)
    kinds = {kind_of(cell) for cell in column(rows[1:], 1)}
    return evidence >= 0 and len(rows) >= MIN_TABLE_ROWS and len(kinds - {CellKind.NULL}) == 1


def _begins_another(
    block: Sequence[Row], table: Sequence[Row], is_apart: bool, has_title: bool
) -> bool:
    """Whether `block` opens with a header of its own, and is not more rows of `table`."""
    row, *body = block
    names, known = _names(row), _names(table[0])
    if not body or names == known or len(set(names)) * 4 < len(names) * 3 or not _is_table(block):
        return False
    if set(names) == set(known):
        return True
    if any(kind_of(name) in TYPED and not YEAR.search(name) for name in names):
        return False
    recurring = sum(cell.strip() in column([*table[1:], *body], n) for n, cell in enumerate(row))
    if recurring * CHANCE_NAMES >= len(names):
        return False
    named, kinds = header_evidence(row, body), column_kinds(body)
    widths = {extent(each) for each in block}
    if len(widths) == 1 and widths.isdisjoint(map(extent, table)):
        return is_apart or named > 1
    # One word among numbers may be a remark in a row of data, such as "closed".
    is_unlike = has_title or kinds != column_kinds(table[1:]) or bool(set(names) & set(known))
    return is_apart and named + (is_unlike or not any(same_styles(row, body))) > 1
