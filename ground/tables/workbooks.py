"""Excel and OpenDocument workbooks. A sheet is a grid of text, searched as a CSV file is."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from string import ascii_uppercase, digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from more_itertools import chunked
from numpy.typing import NDArray

from ground.model.errors import Unreadable, needs_extra
from ground.model.layout import Layout
from ground.tables.archives import members, repacked
from ground.tables.files import File, seekable
from ground.tables.layout.cells import BLANK_NOTE, Row, filled_mask
from ground.tables.layout.footer import find_footer
from ground.tables.layout.preamble import find_preamble
from ground.tables.layout.repeated_headers import (
    REPEAT_NOTE,
    may_hold_header,
    page_breaks,
    table_starts,
)
from ground.tables.limits import MEGABYTE, check_grid
from ground.tables.stacked_tables import StackedTables
from ground.tables.table import Table, column_names, in_memory
from ground.tables.types.numbers import EXACT_FLOATS, decimal_mark

SAMPLE_ROWS = 2000  # at either end
LOADED_CELLS = 200_000  # so many are Python objects at a time
SHEET_PATH = re.compile(r"xl/worksheets/[^/]+\.xml")
# SharePoint edits a workbook in place, and leaves this folder and headers that calamine refuses.
PATCHED = "[trash]/"
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+\d+)"[^>]*(?<!/)>')


@dataclass(frozen=True, slots=True)
class Sheet:
    """The columns of a sheet that are in use, as text, from its first row."""

    name: str
    columns: Sequence[pa.Array]
    has_fractions: bool

    def tables(self, pinned: Layout) -> StackedTables:
        height = len(self.columns[0])
        filled = self._filled().sum(axis=0)
        has_gaps = (np.trim_zeros(filled) <= 1).any()
        starts = table_starts(self._rows(0, height), pinned) if has_gaps else []
        return StackedTables(starts, height, pinned, self._table_in, f"{self.name}/")

    def _table_in(self, span: range, pinned: Layout) -> Table:
        columns = [cells[span.start : span.stop] for cells in self.columns]
        return replace(self, columns=columns)._table(pinned)

    def _table(self, pinned: Layout) -> Table:
        """The one table on the sheet. Raises Unreadable if there is none."""
        filled = self._filled()
        used = np.logical_or.reduce(filled)
        top = self._rows(0, int(used.argmax()) + SAMPLE_ROWS)
        preamble = find_preamble(top, pinned)
        start, end = preamble.start, int(np.flatnonzero(used)[-1]) + 1
        bottom = max(start, end - SAMPLE_ROWS)
        kept, footer_notes = find_footer(self._rows(bottom, end), pinned)
        breaks = []
        below = [cells[start:] for cells in self.columns]
        if pinned.footer != 0 and may_hold_header(below, preamble.header):
            breaks = page_breaks(self._rows(start, end), preamble)
        for one in breaks:
            used[start + one.start : start + one.stop] = False
        body = start + np.flatnonzero(used[start : bottom + kept])

        # A title or a note may stand beside the table, in a column that the table does not use.
        named = [index for index, name in enumerate(preamble.header) if name.strip()]
        own = [*named, *np.flatnonzero(filled[:, body].any(axis=1))] or [0]
        left, right = min(own), max(own) + 1
        names = column_names(preamble.header[left:], right - left)
        rows = pa.table([cells.take(body) for cells in self.columns[left:right]], names)

        notes = preamble.notes + footer_notes
        if breaks:
            notes += (REPEAT_NOTE.format(len(breaks) - 1),)
        elif blank := bottom + kept - start - len(body):
            notes += (BLANK_NOTE.format(blank),)
        if pinned.decimal is None and not self.has_fractions:
            pinned = replace(pinned, decimal=decimal_mark(chain.from_iterable(top[start:])))
        return in_memory(rows, names, notes, pinned)

    def _filled(self) -> NDArray[np.bool_]:
        return np.array([np.asarray(filled_mask(cells)) for cells in self.columns])

    def _rows(self, start: int, end: int) -> list[Row]:
        return list(zip(*(cells[start:end].to_pylist() for cells in self.columns), strict=True))


def sheets(file: File, name: str | None = None) -> Iterator[Sheet]:
    """The sheet of this name, or else each visible one. Raises Unreadable if all are blank."""
    with _workbook(file) as book:
        if name is not None and name not in book.sheet_names:
            raise Unreadable(f"it has no sheet {name}, only {', '.join(book.sheet_names)}")
        names = _visible(book) if name is None else [name]
        used = filter(None, (_load(book, each) for each in names))
        if (first := next(used, None)) is None:
            raise Unreadable("it is empty")
        yield from chain([first], used)


def open_sheet(file: File, pinned: Layout, part: str) -> Table:
    """The sheet that `part` names, or the first visible one that is more than a list of notes."""
    name, _, stacked = part.partition("/")  # no sheet has a slash in its name
    used = list(sheets(file, name or None))
    chosen, *others = [sheet for sheet in used if len(sheet.columns) > 1] or used
    table = chosen.tables(pinned).table(stacked)
    if others:
        names = ", ".join(sheet.name for sheet in others)
        table.notes += (f"This is the sheet {chosen.name}. The workbook also has {names}.",)
    return table


@contextmanager
def _workbook(file: File) -> Iterator[Any]:
    with needs_extra("excel"):
        from python_calamine import CalamineWorkbook

    if file.start(2) == b"PK":
        with members(file) as inside:
            for path in filter(SHEET_PATH.fullmatch, inside):
                _check_extent(inside[path])
            if any(path.startswith(PATCHED) for path in inside):
                file = repacked(file)
    try:
        with seekable(file) as stream, CalamineWorkbook.from_filelike(stream) as book:
            yield book
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if type(error).__name__ == "PanicException":
            raise Unreadable(f"it is damaged ({error})") from None
        raise


def _check_extent(sheet: File) -> None:
    """A sheet is loaded as a full grid, so one cell in its far corner could take all memory."""
    rows = columns = 0
    text = b""
    with sheet.open() as stream:
        while chunk := stream.read(MEGABYTE):
            text = text[-256:] + chunk  # an overlap of more than a tag
            if cells := pa.array(FILLED_CELL.findall(text), pa.string()):
                numbers = pc.ascii_ltrim(cells, ascii_uppercase).cast(pa.int64())
                letters = pc.ascii_rtrim(cells, digits).unique().to_pylist()
                rows = max(rows, pc.max(numbers).as_py())
                columns = max(columns, *map(_column_number, letters))
                check_grid(rows, columns)


def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, letters, 0)


def _visible(book: Any) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    return [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def _load(book: Any, name: str) -> Sheet | None:
    """None if the sheet is blank."""
    from python_calamine import CellError

    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    check_grid(sheet.height, sheet.width)
    if not sheet.height:
        return None
    rows = sheet.iter_rows(preserve_errors=True)
    pieces: list[list[pa.Array]] = [[] for _ in range(sheet.width)]
    has_fractions = False
    for some in chunked(rows, LOADED_CELLS // sheet.width + 1):
        for column, cells in zip(pieces, zip(*some, strict=True), strict=True):
            kinds = set(map(type, cells))
            if CellError in kinds:  # such as #REF!
                cells = tuple(cell.value if type(cell) is CellError else cell for cell in cells)
            texts = {cell: _cell_text(cell) for cell in set(cells)}
            has_fractions = has_fractions or any(type(c) is float and c % 1 for c in texts)
            to_text = _cell_text if bool in kinds else texts.__getitem__  # to a dict, TRUE is 1
            column.append(pa.array([*map(to_text, cells)], pa.string()))
    columns = [*map(pa.concat_arrays, pieces)]
    is_blank = not any(filled_mask(cells).true_count for cells in columns)
    return None if is_blank else Sheet(name, columns, has_fractions)


def _cell_text(cell: object) -> str:
    """A cell as text that `infer_type` reads back to the same value."""
    if type(cell) is float and cell.is_integer() and abs(cell) < EXACT_FLOATS:
        return str(int(cell))
    return str(cell).upper() if type(cell) is bool else str(cell)
