"""How a delimited file marks its cells, and where its records end."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ground.model.errors import LimitExceeded
from ground.tables.layout.cells import Row
from ground.tables.limits import RECORD_BYTES, ROW_TOO_LONG

# Stands in for the delimiter of a file of one column, and for one of several bytes.
NO_DELIMITER = "\x1f"
# How far back from a block's end to look for a point that is surely outside quotes.
LOOK_BACK = 1 << 14

csv.field_size_limit(max(csv.field_size_limit(), RECORD_BYTES))


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    """Empty if no cell is quoted."""
    padded: bool = False
    """Whether spaces follow the delimiter."""
    backslash: bool = False
    """Whether a backslash escapes a quote, a delimiter, a line end or another backslash."""

    @property
    def mark(self) -> str:
        """The delimiter in standard text, since the parsers take only one ASCII character."""
        return self.delimiter if len(self.delimiter.encode()) == 1 else NO_DELIMITER

    def standard(self, text: bytes) -> bytes:
        """`text` as the parsers understand it, in as many lines."""
        delimiter, mark = self.delimiter.encode(), self.mark.encode()
        if self.backslash:  # they would drop the backslash of \N or C:\data
            text = _patterns(self).needless_escape.sub(rb"\1\2\2", text)
        if delimiter == mark:
            return text
        if not self.backslash and not (self.quote and self.quote.encode() in text):
            return text.replace(delimiter, mark)
        return _patterns(self).delimiter.sub(lambda found: found[1] or mark, text)

    def records(self, text: bytes) -> Iterator[tuple[Row, int]]:
        """Each record, with the offset after it. A blank line is a record of no cells."""
        ends = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
        lines = self.standard(text).splitlines(keepends=True)
        reader = csv.reader(
            (line.decode(errors="replace") for line in lines),
            delimiter=self.mark,
            escapechar="\\" if self.backslash else None,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
        )
        try:
            yield from ((row, ends[reader.line_num]) for row in reader)
        except csv.Error:  # it is given whole lines, so its limit on a cell is all that can fail
            raise LimitExceeded(ROW_TOO_LONG) from None

    def rows(self, text: bytes) -> list[Row]:
        return [row for row, _ in self.records(text)]

    def open_quote(self, text: bytes, start: int, end: int) -> int | None:
        """Where a quoted cell begins that does not properly close by `end`, if one does.

        `start` must be outside quotes.
        """
        if not self.quote:
            return None
        closed = _patterns(self).closed.match(text, start, end)
        return closed.end() if closed and closed.end() < end else None

    def last_record_end(self, text: bytes, end: int) -> int:
        """The offset after the last whole record in `text[:end]`, or 0 if there is none."""
        end = _line_start(text, end)
        while self.backslash and text.endswith(b"\\\n", 0, end) and _is_escaped(text, end - 1):
            end = _line_start(text, end - 1)
        if not self.quote or text.find(self.quote.encode(), 0, end) < 0:
            return end
        while end:
            outside = _patterns(self).outside.search(text, max(0, end - LOOK_BACK), end)
            opened = self.open_quote(text, outside.end() if outside else 0, end)
            if opened is None:
                break
            end = _line_start(text, opened)
        return end


def _line_start(text: bytes, position: int) -> int:
    start = text.rfind(b"\n", 0, position) + 1
    # A carriage return at the very end may be half of a line end that is still to come.
    return max(start, text.rfind(b"\r", start, max(position - (position == len(text)), 0)) + 1)


def _is_escaped(text: bytes, position: int) -> bool:
    line = text[_line_start(text, position) : position]
    return (len(line) - len(line.rstrip(b"\\"))) % 2 == 1


class _Patterns(NamedTuple):
    closed: re.Pattern[bytes]
    """Text whose quotes all close."""
    outside: re.Pattern[bytes]
    """A quote that opens no cell."""
    delimiter: re.Pattern[bytes]
    """A delimiter, or in the first group a quoted cell or an escape, which holds none."""
    needless_escape: re.Pattern[bytes]
    """In the second group, a backslash before an ordinary character."""


@cache
def _patterns(dialect: Dialect) -> _Patterns:
    quote = re.escape(dialect.quote or "\0")
    edge = re.escape(dialect.delimiter) + r"\r\n" + " " * dialect.padded
    escape, escaped = (r"\\", r"|\\[\s\S]") if dialect.backslash else ("", "")
    within_line = rf"{quote}(?:[^{quote}{escape}\r\n]++|{quote}{quote}{escaped})*+{quote}"
    # In a cell of several lines, text after the last quote shows that the first opened no cell.
    over_lines = (
        rf"{quote}(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+{quote}(?= *(?:[{edge}]|\Z))"
    )
    closed = (
        rf"(?:[^{quote}{escape}]++{escaped}|(?<=[^{edge}]){quote}|{within_line}|{over_lines})*+"
    )
    outside = rf"{quote}(?<=[^{edge}{quote}\\]{quote})(?!{quote})"
    cell = rf"(?<![^{edge}])(?:{within_line}|{over_lines})"
    delimiter = rf"({cell}{escaped})|{re.escape(dialect.delimiter)}"
    needless = rf"(\\[{edge}{quote}\\])|(\\)"
    return _Patterns(*(re.compile(one.encode()) for one in (closed, outside, delimiter, needless)))
