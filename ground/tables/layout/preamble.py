"""The top of a table: what stands above it, and which row is its header."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from ground.model.errors import Unreadable
from ground.model.layout import Layout
from ground.tables.layout.cells import (
    TYPED,
    CellKind,
    Row,
    column,
    column_kinds,
    count_text,
    extent,
    filled,
    has_comments,
    is_blank,
    is_comment,
    is_label,
    kind_of,
    typical_width,
)
from ground.tables.layout.header import (
    header_evidence,
    is_like_body,
    is_subheader,
    joined_names,
    shares_values,
)

BODY_ROWS = 50  # how many rows below a possible header it is compared with
PREAMBLE_ROWS = 300  # how far down a better header is looked for
SUBHEADER_ROWS = 3
TITLE_ROWS = 6  # above a single column
RULE = re.compile(r"[ :+]*[-=]{3}[-=+: ]*")
DATE_NAME = re.compile(r"date|day|time|(?:ed|[ _]at|[ _]on)$", re.I)
SERIAL_DATE = re.compile(r"[34]\d{4}(?:[.,]\d+)?")  # 1982 to 2036, as a spreadsheet counts days


@dataclass(frozen=True, slots=True)
class Preamble:
    start: int
    """The index of the first row of data."""
    header: Row
    """Empty if the table has none."""
    notes: tuple[str, ...]
    has_comments: bool = False
    """Whether a row further down that begins like a comment is one."""
    above: Sequence[Row] = ()
    below: Sequence[Row] = ()
    """The titles above the header and the units below it, which each page may repeat."""


def find_preamble(rows: Sequence[Row], pinned: Layout) -> Preamble:
    """Find where the data begins among the first rows of a file or sheet.

    Raises Unreadable if there is nothing there.
    """
    top = _LeadingRows(rows, pinned.skip or 0)
    first = top.used[0] if pinned.skip is not None else top.first_row()
    has_header, is_doubtful = pinned.header, False
    if has_header is None:
        evidence, body = top.evidence(first), top.below(first)
        is_doubtful = evidence == 0 and is_like_body(rows[first], body)
        has_header = evidence >= 0 and not (is_doubtful and shares_values(rows[first], body))
    header, start = rows[first], first + 1
    if pinned.skip is None:
        # Blank rows and bare comment marks may stand between a commented header and its rows.
        over = next((n for n in range(first)[::-1] if "".join(rows[n]).strip("#/ ")), first)
        if over < first and top.is_header_above(over, first, has_header, pinned.header):
            header, first, start, has_header, is_doubtful = rows[over], over, first, True, False
        elif has_header:
            header, first, start = top.whole_header(first)
        elif (
            over == first - 1
            and is_comment(rows[over])
            and top.is_full(over)
            and top.evidence(over) < 0
        ):
            first = over

    notes = []
    if above := [row for row in rows[:first] if not is_blank(row)]:
        notes.append(f"Skipped {count_text(above)} of titles or comments above the table.")
    if not has_header:
        notes.append("There is no header row, so the columns are named by position.")
        return Preamble(first, (), tuple(notes), top.has_comments)

    if is_doubtful:
        notes.append(
            "The first row is taken for the header, though it looks like the rows below it. "
            "If it is data, pin header=false."
        )
    header = header[: extent(header)]
    if start < len(rows) and RULE.fullmatch("".join(rows[start])):
        notes.append("Skipped a ruled line below the header.")
        start += 1
    elif pinned.skip is None and (more := top.subheaders(start)):
        notes.append(f"Skipped {count_text(more)} of units or longer names below the header.")
        start += len(more)
    if _has_row_names(rows[first], top.below(start - 1)):
        notes.append("The header is one name short: the first column holds row names.")
        header = ["", *header]
    notes += _serial_date_notes(header, top.below(first))
    return Preamble(start, header, tuple(notes), top.has_comments, above, rows[first + 1 : start])


class _LeadingRows:
    """The first rows of a grid, and the shape of the table that most of them belong to."""

    def __init__(self, rows: Sequence[Row], skip: int) -> None:
        self.rows = rows
        self.used = [index for index in range(skip, len(rows)) if not is_blank(rows[index])]
        if not self.used:
            raise Unreadable("it is empty")
        self.has_comments = has_comments([rows[index] for index in self.used])
        self.plain = [i for i in self.used if not (self.has_comments and is_comment(rows[i]))]
        self.width = typical_width([rows[index] for index in self.plain])
        counts = sorted(filled(rows[i]) for i in self.plain if len(rows[i]) == self.width)
        # The upper quartile, since titles and notes may be half of a short table's rows.
        self.filled = counts[len(counts) * 3 // 4]

    def below(self, index: int) -> list[Row]:
        start = bisect_right(self.plain, index)
        return [self.rows[other] for other in self.plain[start : start + BODY_ROWS]]

    def evidence(self, index: int) -> int:
        return header_evidence(self.rows[index], self.below(index))

    def whole_header(self, first: int) -> tuple[Row, int, int]:
        """The names of a header that may take several rows, and where those start and end."""
        rows, end = self.rows, first + 1
        while end < len(rows) and joined_names(rows[end - 1], rows[end]):
            if self.evidence(end) <= 1 or any(kind_of(cell) in TYPED for cell in rows[end]):
                break
            end += 1
        start, names = end - 1, rows[end - 1]
        while start and (joined := joined_names(rows[start - 1], names)):
            start, names = start - 1, joined
        return (names, start, end) if start <= first else (rows[first], first, first + 1)

    def subheaders(self, start: int) -> list[Row]:
        """The rows from `start` on that carry on the header above them."""
        header, found = self.rows[start - 1], []
        for index in range(start, min(start + SUBHEADER_ROWS, len(self.rows))):
            page = takewhile(lambda row: row != header, self.below(index))
            if not is_subheader(self.rows[index], header, list(page)):
                break
            found.append(self.rows[index])
        return found

    def first_row(self) -> int:
        """The index of the table's first row, be it the header or data."""
        split = [index for index in self.plain if filled(self.rows[index]) > 1]
        lengths = Counter(len(self.rows[index]) for index in split[-BODY_ROWS:])
        set_apart = len(self.used) < self.used[-1] - self.used[0] + 1
        if len(lengths) > 2 and max(lengths.values()) * 2 <= lengths.total() and not set_apart:
            return split[0]  # among rows of every length, a short one is no title
        candidates = (index for index in self.plain if not self._is_title(index))
        first = next(candidates, self.plain[0])
        for index in islice(candidates, PREAMBLE_ROWS):
            if self._is_better_header(index, first):
                first = index
            elif self._starts_table(first, index) or (self.width > 2 and self.is_full(first)):
                break
        return first

    def is_full(self, index: int) -> bool:
        return len(self.rows[index]) == self.width and filled(self.rows[index]) >= self.filled

    def _is_title(self, index: int) -> bool:
        """Whether a row has too little in it to begin the table."""
        row = self.rows[index]
        if self.width == 1:
            return self._stands_above_header(index)
        if filled(row) > 1 and filled(row) * 2 > self.filled:
            return False
        if len(row) == self.width == extent(row) == 2:  # a header with an empty corner
            return False
        is_sparse_data = len(row) == self.width and any(kind_of(cell) in TYPED for cell in row)
        return not (is_sparse_data and self.evidence(index) < 0)

    def _stands_above_header(self, index: int) -> bool:
        """In a single column, only a blank row and a clear header below it mark a title."""
        gap = next((n for n, other in pairwise(self.plain[:TITLE_ROWS]) if other > n + 1), -1)
        return index <= gap and self.evidence(self.plain[bisect_right(self.plain, gap)]) > 0

    def _is_better_header(self, index: int, first: int) -> bool:
        """Whether the row at `index` is the header, which makes `first` part of a preamble."""
        row, current = self.rows[index], self.rows[first]
        names_all = filled(row[1:]) >= self.filled - 1 and abs(len(row) - self.width) <= 1
        if not names_all or is_label(row[0]):
            return False
        set_apart = filled(self.rows[index - 1]) < 2  # by a blank row, or a heading
        misshapen = len(row) == self.width and extent(current) != self.width != len(current)
        much_sparser = filled(current) * 2 <= filled(row)
        sparser = filled(current[1:]) < filled(row[1:])
        if not (set_apart or misshapen or sparser or is_label(current[0])):
            return False
        if self._starts_table(first, index):
            return False
        if any(kind in TYPED for kind in column_kinds(self.below(index))):
            return self.evidence(index) > 0
        # Among only text any row could be the header, so the current one must clearly not be.
        is_adjacent_and_sparse = much_sparser and index - first < 3
        return self.evidence(index) >= 0 and (
            is_adjacent_and_sparse or is_label(current[0]) or (set_apart and (misshapen or sparser))
        )

    def _starts_table(self, first: int, end: int) -> bool:
        """Whether the rows from `first` to `end` are already a table, with a header or not."""
        full = [self.rows[n] for n in self.plain if first < n < end and self.is_full(n)]
        if self.width > 2:
            return len(full) > 1
        # With two columns, "label, value" lines above a table look like data, except that their
        # values are of mixed kinds.
        return len(full) > 2 and any(kind in TYPED for kind in column_kinds(full, share=0.9))

    def is_header_above(self, index: int, first: int, has_header: bool, pin: bool | None) -> bool:
        """Whether a row above `first` is the header, though sparse or marked as a comment."""
        row, body = self.rows[index], self.below(index)
        if filled(row) < 2 or extent(row) > self.width:
            return False
        evidence = header_evidence(row, body)
        # In prose, a space follows each comma.
        is_list = not any(cell.startswith(" ") for cell in row[1:])
        if is_comment(row) and is_list and filled(row) >= max(map(extent, body)):
            return evidence >= 0 and (not has_header or self.evidence(first) < max(evidence, 1))
        is_wanted = index == first - 1 and (pin or not has_header)
        return bool(is_wanted) and self.width <= len(row) and evidence > 0


def _has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Whether each row begins with a name of its own that the header omits, as R writes them."""
    if len(body) < 2 or any(len(row) != len(header) + 1 or not row[-1].strip() for row in body):
        return False
    labels = [row[0] for row in body]
    if len(set(labels)) < len(labels):
        return False
    if all(map(str.isdecimal, labels)):  # row numbers, of which a filter may have left gaps
        return labels == sorted(labels, key=lambda label: (len(label), label))
    first, *others = column_kinds(body)
    return first is CellKind.TEXT and len(others) > 1 and CellKind.TEXT not in others


def _serial_date_notes(header: Row, body: Sequence[Row]) -> list[str]:
    return [
        f"{name.strip()} may hold dates that a spreadsheet saved as day counts. They stay numbers."
        for index, name in enumerate(header)
        if DATE_NAME.search(name)
        and (cells := column(body, index))
        and all(map(SERIAL_DATE.fullmatch, cells))
    ]
