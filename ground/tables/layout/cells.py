"""Quick classification of cells and rows, for finding a table's layout."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.null_markers import NULL_MARKERS
from ground.tables.limits import check_grid
from ground.tables.types.dates import ANY_DATE_OR_TIME
from ground.tables.types.numbers import FORMATTED, PLAIN

Row = Sequence[str]

BLANK_NOTE = "Skipped rows of empty cells: {:,}."
COMMENT_MARKS = ("#", "% ", "//", "```")
MONTH = re.compile(r"\d{4}[-/ ]?[MQ]?\d\d?|[A-Z][a-z]{2,8}[- ]\d\d(?:\d\d)?")
LONGEST_VALUE = 64  # characters; a longer cell is text, and no pattern is tried on it
# A column is of a kind if this share of its cells are, since real columns hold some bad values.
MOSTLY = 0.6


class CellKind(Enum):
    NULL = "null"
    NUMBER = "number"
    TEMPORAL = "temporal"
    BOOLEAN = "boolean"
    TEXT = "text"


TYPED = (CellKind.NUMBER, CellKind.TEMPORAL, CellKind.BOOLEAN)


def kind_of(cell: str) -> CellKind:
    cell = cell.strip()
    if cell.isdecimal():
        return CellKind.NUMBER
    if cell in NULL_MARKERS:
        return CellKind.NULL
    if len(cell) > LONGEST_VALUE:
        return CellKind.TEXT
    if PLAIN.fullmatch(cell):
        return CellKind.NUMBER
    if ANY_DATE_OR_TIME.fullmatch(cell) or MONTH.fullmatch(cell):
        return CellKind.TEMPORAL
    if FORMATTED.fullmatch(cell):
        return CellKind.NUMBER
    return CellKind.BOOLEAN if cell.lower() in ("true", "false") else CellKind.TEXT


def column_kind(cells: Sequence[str], share: float = MOSTLY) -> CellKind:
    """The kind that most of a column's values are."""
    kinds: list[CellKind] = [kind for kind in map(kind_of, cells) if kind is not CellKind.NULL]
    if not kinds:
        return CellKind.NULL
    return next((kind for kind in TYPED if kinds.count(kind) >= share * len(kinds)), CellKind.TEXT)


def column_kinds(rows: Sequence[Row], share: float = MOSTLY) -> list[CellKind]:
    width = max(map(len, rows), default=0)
    return [column_kind(column(rows, index), share) for index in range(width)]


def column(rows: Sequence[Row], index: int) -> list[str]:
    """The filled cells of a column, trimmed."""
    return [cell for row in rows if index < len(row) and (cell := row[index].strip())]


def filled(row: Row) -> int:
    return len(row) - [*map(str.strip, row)].count("")


def filled_mask(cells: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "")


def extent(row: Row) -> int:
    """The row's length without the empty cells at its end."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def is_comment(row: Row) -> bool:
    return bool(row) and f"{row[0].strip()} ".startswith(COMMENT_MARKS)


def is_label(cell: str) -> bool:
    return cell.rstrip().endswith((":", "="))


def has_comments(rows: Sequence[Row]) -> bool:
    """Whether the rows that begin like comments are comments. `rows` has none that is blank."""
    # Colours and issue numbers begin with # too, but they go on below the header, at full width.
    first = next((index for index, row in enumerate(rows) if not is_comment(row)), None)
    if first is None:
        return False
    marked = [row for row in rows[first:-1] if is_comment(row) and filled(row) > 1]
    return not marked or typical_width(rows) not in map(len, marked)


def typical_width(rows: Sequence[Row]) -> int:
    """The length of the table's rows. Wide rows and late rows count for more than a preamble's."""
    weights: Counter[int] = Counter()
    for position, row in enumerate(rows):
        weights[len(row)] += len(row) * (len(rows) + 2 * position)
    return max(weights, key=weights.__getitem__, default=0)


def as_number(cell: str, mark: str = ".") -> float | None:
    """A cell's value with this decimal mark, parsed loosely. It is fit only for layouts."""
    digits = re.sub(rf"[^-\d{mark}eE]", "", cell).replace(",", ".")
    return float(digits) if kind_of(cell) is CellKind.NUMBER and PLAIN.fullmatch(digits) else None


def count_text(rows: Sequence[Row]) -> str:
    """A count of rows, for a note. Notes quote no cell, since a cell may be personal data."""
    return "1 row" if len(rows) == 1 else f"{len(rows):,} rows"


def as_columns(rows: Sequence[Row], width: int) -> list[pa.Array]:
    """At least `width` columns of text, with short rows filled out. Raises LimitExceeded."""
    width = max(width, max(map(len, rows), default=0))
    check_grid(len(rows), width)
    columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
    return columns + [pa.repeat("", len(rows))] * (width - len(columns))
