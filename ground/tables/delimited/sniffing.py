"""Finding a file's dialect: the one that turns its start into the most regular, tidy grid."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from ground.model.errors import Unreadable
from ground.model.layout import Layout
from ground.tables.delimited.dialect import NO_DELIMITER, Dialect
from ground.tables.layout.cells import (
    TYPED,
    CellKind,
    Row,
    column,
    column_kinds,
    filled,
    has_comments,
    is_blank,
    is_comment,
    kind_of,
    typical_width,
)

DELIMITERS = ",\t;|"
# These are common within cells, so each must split every row alike to be believed.
RARE_DELIMITERS = "\x01~^: "
# Chosen because no cell holds them. A doubled comma, tab or semicolon is an empty cell.
LONG_DELIMITER = re.compile(r"[|~^:@#*$%!][|~^:@#*$%!,;]{0,6}[|~^:@#*$%!]|<\|>|[¦§]")
# Excel's own way to name the delimiter, on a line above the header.
SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?:\r\n?|\n)', re.I)
# What is left in a cell when the row was split at the wrong marks.
UNTIDY = re.compile(r"""[\t;|]|::|,(?! )|^ *["']|["']$|^[^\\]+\\$""")
GAP = re.compile(r"\S(?: {2,}|\t)\S")
ALIGNED = 0.8  # the share of lines with a gap in them, from which a file is no single column
KIND_ROWS = 200
LONG_DELIMITER_BYTES = 1024
TIDINESS_CELLS = 400
# A dialect must score more than this to beat reading each line as one cell.
ONE_COLUMN = 0.4
# Most tables begin on the first line, and a dialect in which this one does not loses this share.
LATE_START_COST = 0.15
# If every cell were untidy. It must outweigh a late start, but not rows of many lengths.
UNTIDY_COST = 0.3
OPEN_QUOTE_COST = 0.001  # only to break a tie between two dialects
TITLE_WEIGHT = 0.3  # titles and notes are lone cells at either end, and say little


def find_dialect(text: bytes, pinned: Layout) -> Dialect:
    """The dialect of a file that begins with the whole lines `text`. What is pinned is kept.

    Raises Unreadable for fixed-width text, and the like.
    """
    if not pinned.delimiter and (named := SEPARATOR_LINE.match(text)):
        pinned, text = replace(pinned, delimiter=named[1].decode()), text[named.end() :]
    if pinned.skip:
        text = b"".join(text.splitlines(keepends=True)[pinned.skip :]) or text
    delimiters = [pinned.delimiter] if pinned.delimiter else _delimiters(text)
    scores = {d: _score(d, text) for mark in delimiters for d in _variants(text, mark, pinned)}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and (pinned.delimiter or scores[best] > ONE_COLUMN or not _table_rows(best, text)):
        return best
    marks = (mark for mark in RARE_DELIMITERS if mark.encode() in text)
    rare = (d for mark in marks for d in _variants(text, mark, pinned) if _splits_evenly(d, text))
    return next(rare, None) or _one_column(text, pinned)


def _delimiters(text: bytes) -> list[str]:
    """A long delimiter comes first, to win a tie with one of its own characters."""
    runs = Counter(LONG_DELIMITER.findall(text[-LONG_DELIMITER_BYTES:].decode(errors="replace")))
    likeliest = sorted((run for run, _ in runs.most_common(2)), key=len)
    long = [run for run in likeliest if "|" in run or _splits_evenly(Dialect(run), text)]
    return long[:1] + [mark for mark in DELIMITERS if mark.encode() in text]


def _one_column(text: bytes, pinned: Layout) -> Dialect:
    """Raises Unreadable if the lines plainly hold several columns that nothing separates."""
    dialect = Dialect(NO_DELIMITER, '"' if pinned.quote is None else pinned.quote)
    lines = column(_table_rows(dialect, text), 0)
    if len(lines) > 2 and sum(map(bool, map(GAP.search, lines))) >= ALIGNED * len(lines):
        raise Unreadable(
            "its columns are lined up with spaces, and fixed-width text is not read. "
            "Save it with a delimiter, or pin one in the source's layout"
        )
    return dialect


def _variants(text: bytes, delimiter: str, pinned: Layout) -> Iterator[Dialect]:
    """The dialects with this delimiter that the text gives some reason to try, likeliest first."""
    quotes = ['"'] if pinned.quote is None else [pinned.quote]
    if pinned.quote is None:
        if b"'" in text and _has_single_quotes(text, delimiter.encode()):
            quotes.insert(b'"' in text, "'")
        if Dialect(delimiter).open_quote(text, 0, len(text)) is not None:
            quotes.append("")
    spaced = delimiter.encode() + b" "
    for quote in quotes:
        if quote and quote in delimiter:
            continue
        dialect = Dialect(delimiter, quote, backslash=bool(pinned.backslash))
        if delimiter == " " or (spaced in text and _is_padded(dialect.rows(text))):
            dialect = replace(dialect, padded=True)
        yield dialect
        if quote and not dialect.padded and spaced + quote.encode() in text:
            yield replace(dialect, padded=True)
        if pinned.backslash is None and may_be_escaped(text, dialect):
            yield replace(dialect, backslash=True)


def may_be_escaped(text: bytes, dialect: Dialect) -> bool:
    """Whether a backslash stands before something that it could escape."""
    marks = filter(None, (dialect.quote, dialect.delimiter[0], "\n"))
    return b"\\" in text and any(b"\\" + mark.encode() in text for mark in marks)


def _has_single_quotes(text: bytes, delimiter: bytes) -> bool:
    """Whether single quotes protect a delimiter, enclose the header, or are on most lines."""
    edge = re.escape(delimiter) + rb"\r\n"
    cells = re.findall(rb"(?<![^%b]) ?'((?:[^'\r\n]|'')*+)'(?![^%b])" % (edge, edge), text)
    in_header = re.match(rb"('[^'\r\n]*'[%b]){2,}(?<=[\r\n])" % edge, text) is not None
    is_needed = in_header or any(delimiter in cell or b"''" in cell for cell in cells)
    has_double = re.search(rb'(?<![^%b])"[^"\r\n]*"(?![^%b])' % (edge, edge), text)
    return is_needed or (len(cells) * 2 > len(text.splitlines()) and not has_double)


def _is_padded(rows: Sequence[Row]) -> bool:
    cells = [cell for row in rows for cell in row[1:] if cell]
    return sum(cell[0] == " " for cell in cells) * 2 > len(cells)


def _table_rows(dialect: Dialect, text: bytes) -> list[Row]:
    rows = [row for row in dialect.rows(text) if not is_blank(row)]
    return [row for row in rows if not is_comment(row)] if has_comments(rows) else rows


def _score(dialect: Dialect, text: bytes) -> float:
    """From 0 to 1: how much the text looks like a table in this dialect."""
    rows = _table_rows(dialect, text)
    split = [row for row in rows if len(row) > 1]
    if not split or _splits_numbers(dialect, rows):
        return 0
    width = typical_width(split)
    positions = [index for index, row in enumerate(rows) if len(row) > 1]
    inner = positions[-1] - positions[0] + 1
    weighed = inner + (len(rows) - inner) * (TITLE_WEIGHT if len(split) > 2 else 1)
    regularity = (len(split) + sum(len(row) == width for row in split)) / 2 / weighed
    if len(rows[0]) != width:
        regularity *= 1 - LATE_START_COST
    if all(filled(row) < 2 for row in split):  # it may only end each line
        regularity /= 2
    has_open_quote = dialect.open_quote(text, 0, len(text)) is not None
    return regularity * (1 - UNTIDY_COST * _untidiness(split)) - OPEN_QUOTE_COST * has_open_quote


def _untidiness(rows: Sequence[Row]) -> float:
    step = max(1, len(rows) * len(rows[-1]) // TIDINESS_CELLS)
    cells = [cell for row in rows[::step] for cell in row if cell]
    untidy = sum(bool(UNTIDY.search(cell)) and kind_of(cell) not in TYPED for cell in cells)
    return untidy / max(1, len(cells))


def _splits_numbers(dialect: Dialect, rows: Sequence[Row]) -> bool:
    """Whether this is one named column of numbers, such as 12,5, cut at their commas."""
    return (
        dialect.delimiter == ","
        and len(rows[0]) == 1
        and all(len(row) <= 2 and kind_of(",".join(row)) in TYPED for row in rows[1:])
        and not any(len(row) == 2 and "." in row[0] and "." in row[1] for row in rows)
    )


def _splits_evenly(dialect: Dialect, text: bytes) -> bool:
    """Whether the dialect gives the rows the same number of cells.

    Raises Unreadable for space-separated numbers whose first row is unclear.
    """
    rows = [row[:-1] if row[-1] == "" else row for row in _table_rows(dialect, text)]
    runs = [list(run) for _, run in groupby(rows, key=len)]
    even = max(reversed(runs), key=len, default=[])
    if len(rows) < 2 or (width := len(even[-1])) < 2:
        return False
    has_row_names = even == rows[1:] and len(rows[0]) == max(2, width - 1)
    is_all_even = has_row_names or even == rows
    if dialect.delimiter not in (":", " "):
        return is_all_even
    if kind_of(dialect.delimiter.join(even[-1])) in TYPED:  # such as 10:30, or 1 200
        return False
    values = sum(kind in TYPED for kind in column_kinds(even[1:][-KIND_ROWS:] or even))
    if is_all_even:
        return values > 0
    # Titles and notes also split at spaces, so only columns of numbers can outweigh them.
    if dialect.delimiter != " " or values * 2 <= width or len(even) * 2 <= len(rows):
        return False
    if even[0] is rows[0] or all(kind_of(cell) is CellKind.TEXT for cell in even[0]):
        return True
    raise Unreadable(
        "spaces seem to separate its columns, but it is unclear where the table begins. "
        "Pin the delimiter and the rows to skip in the source's layout"
    )
