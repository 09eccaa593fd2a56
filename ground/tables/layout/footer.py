"""The bottom of a table: notes, sources, counts and totals that are not its data."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product, takewhile

from ground.model.layout import Layout
from ground.tables.layout.cells import (
    TYPED,
    CellKind,
    Row,
    as_number,
    column,
    column_kind,
    count_text,
    extent,
    filled,
    is_blank,
    kind_of,
    typical_width,
)

LONGEST_FOOTER = 60  # rows
ROUNDING = 0.01  # how far a printed total may be from the true one
# What no row of data begins with, however many cells the rest of it is split into.
NOTE_LABEL = re.compile(
    r"(?:data )?(?:sources?|(?:foot)?notes?)\s*:|©|copyright |```"
    r"|\(?\d[\d,]* (?:rows?|records?)(?: affected| selected| returned| exported)?\)?\.?$"
    r"|\d+ rows? in set",
    re.I,
)
# What marks a row as a note, if it also has far fewer cells than the table.
REMARKS = (
    re.compile(r"[*#†]|//|\+?--|==|\[\d|\(\w\) "),
    re.compile(r"[^:]{1,40}: "),
    re.compile(r"(?:\S+ ){3,}\S+[.!]$"),
    re.compile(
        r"(?:sources?|notes?|generated|exported|printed|created|downloaded|last updated|end of"
        r"|page \d|total (?:rows|records)|row ?count|confidential|eof|trailer)\b",
        re.I,
    ),
)
TOTAL = re.compile(r"(?:totals?|sum|summ[ae]|suma|somme|gesamt|totale|totaal|totalt):?", re.I)
AVERAGE = re.compile(r"(?:average|avg|mean):?", re.I)
# A pivot table ends in this, whether the row holds sums, means or counts.
GRAND_TOTAL = re.compile(r"grand totals?:?", re.I)
SUMMARIES = (TOTAL, AVERAGE, GRAND_TOTAL)
ANY_LABEL = re.compile(rf"\b(?:{TOTAL.pattern}|{AVERAGE.pattern})(?!\w)", re.I)  # "County totals"


def find_footer(rows: Sequence[Row], pinned: Layout) -> tuple[int, tuple[str, ...]]:
    """The index after the last row of data, and notes on the rest. `rows` holds no header."""
    last = end = _last_filled(rows, len(rows))
    if pinned.footer is not None:
        end = max(0, last - pinned.footer)
    elif last > 1:
        end = _last_filled(rows, _footer_start(rows[:last]))
    notes = []
    if below := [row for row in rows[end:last] if not is_blank(row)]:
        notes.append(f"Skipped {count_text(below)} of notes below the table.")
    if pinned.footer is None and (count := _summary_rows(rows[:end])):
        notes.append(f"Skipped {count_text(rows[end - count : end])} of totals below the table.")
        end = _last_filled(rows, end - count)
    elif pinned.footer is None and end and _has_summary_label(rows[end - 1]):
        notes.append("The last row is labelled as a total, but does not add up. It is kept.")
    return end, tuple(notes)


def is_plain_end(rows: Sequence[Row], width: int) -> bool:
    """Whether the last row is so clearly data that `find_footer` is not needed."""
    return bool(rows) and not (_is_sparse(rows[-1], width) or ANY_LABEL.search(" ".join(rows[-1])))


def _last_filled(rows: Sequence[Row], end: int) -> int:
    while end and is_blank(rows[end - 1]):
        end -= 1
    return end


def _footer_start(rows: Sequence[Row]) -> int:
    """The index of the first note among the sparse rows at the end. The footer starts there."""
    width = typical_width([row for row in rows[-2 * LONGEST_FOOTER :] if row])
    start = len(rows)
    while start > max(1, len(rows) - LONGEST_FOOTER) and _is_sparse(rows[start - 1], width):
        start -= 1
    return next((n for n in range(start, len(rows)) if _is_note(rows, n, width)), len(rows))


def _is_note(rows: Sequence[Row], index: int, width: int) -> bool:
    """Whether a sparse row is a note, judged by how it differs from the rows above it."""
    row = rows[index]
    set_apart = is_blank(rows[index - 1])
    text, *rest = [cell.strip() for cell in row if cell.strip()] or [""]
    if set_apart and text.isdecimal() and rest:  # a footnote's number, in a cell of its own
        text = rest[0]
    if kind_of(text) is not CellKind.TEXT:
        return False
    recent = rows[max(0, index - LONGEST_FOOTER) : index]
    body = [other for other in recent if not is_blank(other)]
    labels = column(body, 0)
    if NOTE_LABEL.match(text):
        return not any(map(NOTE_LABEL.match, labels))
    is_remark = any(
        remark.match(text) and sum(map(bool, map(remark.match, labels))) * 5 <= len(labels)
        for remark in REMARKS
    )
    if sum(_is_sparse(other, width) for other in body) * 5 > len(body):
        return is_remark and set_apart
    out_of_place = column_kind(labels) in TYPED and text == row[0].strip() and " " in text
    return is_remark or out_of_place or (set_apart and filled(row) == 1)


def _is_sparse(row: Row, width: int) -> bool:
    if is_blank(row) or NOTE_LABEL.match(row[0].strip()):
        return True
    if width == 1:
        return False
    # A sentence with an unquoted comma spills into the next cell, which then begins with a space.
    cells = filled(row) - sum(
        cell.startswith(" ") for cell in row[1 : extent(row)] if len(row) != width
    )
    return cells <= 1 or (cells == extent(row) == 2 and width > 3)


def _has_summary_label(row: Row) -> bool:
    return any(label.fullmatch(cell.strip()) for cell in row for label in SUMMARIES)


def _summary_rows(rows: Sequence[Row]) -> int:
    """How many of the last rows sum up the rest."""
    labelled = sum(1 for _ in takewhile(_has_summary_label, rows[: -len(SUMMARIES) - 1 : -1]))
    for count in range(max(labelled, 1), 0, -1):
        body = rows[:-count]
        if len(body) > 1 and all(_sums_up(row, body) for row in rows[-count:]):
            return count
    return 0


def _sums_up(row: Row, body: Sequence[Row]) -> bool:
    """Whether `row` holds the sums or means of `body`, under a word that says so, or bare sums."""
    labels = [cell.strip() for cell in row if kind_of(cell) is CellKind.TEXT]
    if not _has_summary_label(row):  # then only an exact sum of several rows will do
        is_bare = not labels and not row[0].strip() and filled(row) * 2 < len(row)
        return (is_bare or (len(labels) == 1 and bool(ANY_LABEL.search(labels[0])))) and any(
            sum(map(bool, numbers)) > 2 and math.isclose(total, sum(numbers))
            for total, numbers in _totals_and_columns(row, body)
        )
    if len(labels) > 1 or any(labels[0] in each for each in body):
        return False
    if GRAND_TOTAL.fullmatch(labels[0]):
        return True
    # `body` may be only the end of a long table, and then the true sum is larger.
    is_cut = len(body) > LONGEST_FOOTER
    is_mean = AVERAGE.fullmatch(labels[0]) is not None
    return any(
        math.isclose(total * (len(numbers) if is_mean else 1), sum(numbers), rel_tol=ROUNDING)
        or (is_cut and not is_mean and abs(total) > abs(sum(numbers)))
        for total, numbers in _totals_and_columns(row, body)
    )


def _totals_and_columns(row: Row, body: Sequence[Row]) -> Iterator[tuple[float, list[float]]]:
    """Each number in `row`, with the numbers above it, read once with each decimal mark.

    A column with fewer than two numbers other than zero is left out.
    """
    for (index, cell), mark in product(enumerate(row), ".,"):
        total = as_number(cell, mark)
        cells = (as_number(other, mark) for other in column(body, index)) if total else ()
        numbers = [number for number in cells if number is not None]
        if total and sum(map(bool, numbers)) > 1:
            yield total, numbers
