"""Counting the differences, with examples, and saying what they are where that is simple."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.credentials import MASK
from ground.model.data_diff import Cells, DataDiff, RowDiff, RowKind
from ground.profiling import as_text
from ground.profiling.cell_hashes import cell_words
from ground.quality.data_diff.common_types import NUMBERS
from ground.quality.row_changes.keys import CountDistinct, Key
from ground.quality.row_changes.matching import Flags
from ground.tables import type_name
from ground.tables.buffers import Floats

EXAMPLES = 5  # of each kind
MIN_CELLS = 2  # any one number is some multiple of another
EXACTLY, ABOUT = 1e-9, 0.01  # how far apart the factors or the offsets may be, as a share
CHANCE = 0.01  # rows that share a value more easily than this explain nothing
TEXT_EDITS = {
    "changed only in letter case": pc.utf8_lower,
    "changed only in outer spaces": pc.utf8_trim_whitespace,
}
TIMES = {2: "twice"}

IsMasked = Callable[[str, str], bool]  # given a column and a value


def is_number(cells: pa.Array) -> bool:
    return type_name(cells.type) in NUMBERS


def as_floats(cells: pa.Array) -> Floats:
    """Numbers, with NaN for null."""
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


class _Rows:
    """How many rows there are, and the columns in which they all have one value."""

    def __init__(self) -> None:
        self.count = 0
        self.constants: dict[str, str | None] = {}

    def add(self, rows: pa.RecordBatch, only: Flags | None = None) -> None:
        if not (count := len(rows) if only is None else int(only.sum())):
            return
        found = {}
        for name in self.constants if self.count else rows.schema.names:
            cells = rows[name] if only is None else rows[name].filter(only)
            if all(_is_constant(some) for some in (cells[:64], cells)):
                found[name] = as_text(cells[:1])[0].as_py()
        self.constants = dict(found.items() & self.constants.items()) if self.count else found
        self.count += count


def _is_constant(cells: pa.Array) -> bool:
    words = cell_words(cells)
    return bool((words == words[0]).all())


class _ColumnChange:
    """What all the changed cells of one column have in common."""

    def __init__(self) -> None:
        self.rows, self.values = _Rows(), _Rows()
        self._edits = set(TEXT_EDITS)
        self._ends: dict[str, list[float]] = defaultdict(list)

    def add(self, before: pa.Array, after: pa.Array) -> None:
        self.values.add(pa.record_batch({"before": before, "after": after}))
        if before.type != pa.string() or before.null_count or after.null_count:
            self._edits.clear()
        self._edits = {n for n in self._edits if TEXT_EDITS[n](before) == TEXT_EDITS[n](after)}
        if is_number(before):
            old, new = as_floats(before), as_floats(after)
            with np.errstate(all="ignore"):
                for word, amounts in (("times", new / old), ("plus", new - old)):
                    self._ends[word] += [amounts.min(), amounts.max()]

    def describe(self, shown: Callable[[str | None], str]) -> str | None:
        constants, is_masked = self.values.constants, shown("0") == MASK
        if "after" in constants and constants["after"] is None:
            return "null"
        if self.values.count >= MIN_CELLS and "after" in constants:
            origin = f"from {shown(constants['before'])} " if "before" in constants else ""
            return f"set {origin}to {shown(constants['after'])}"
        if "before" in constants and constants["before"] is None:
            return "filled in"
        if self.values.count >= MIN_CELLS and not is_masked and (found := self._arithmetic()):
            return found
        return min(self._edits, default=None)

    def _arithmetic(self) -> str | None:
        for spread, about in ((EXACTLY, ""), (ABOUT, "about ")):
            for word, ends in self._ends.items():
                low, high = np.min(ends), np.max(ends)
                effect = abs(low - (word == "times"))
                if math.isfinite(high - low) and high - low <= spread * effect:
                    amount = (low + high) / 2
                    if word == "plus" and amount < 0:
                        word, amount = "minus", -amount
                    return f"{word} {about}{amount:.{3 if about else 9}g}"
        return None


class Tally:
    """Collects the differences of every partition."""

    def __init__(self, key: Key, count_distinct: CountDistinct, is_masked: IsMasked) -> None:
        self.key, self._count_distinct, self._is_masked = key, count_distinct, is_masked
        self.copied = 0  # how many earlier rows have a copy among the added ones
        self._changed = 0
        self._columns: dict[str, _ColumnChange] = defaultdict(_ColumnChange)
        self._unpaired: dict[RowKind, _Rows] = defaultdict(_Rows)
        self._copies: dict[RowKind, int] = defaultdict(int)
        self._examples: dict[RowKind, list[RowDiff]] = {"changed": [], "removed": [], "added": []}

    def add_changed(
        self, old: pa.RecordBatch, new: pa.RecordBatch, differs: Mapping[str, Flags]
    ) -> None:
        """Rows before and after they changed, and by column, which of their cells did."""
        self._changed += len(old)
        for name, cells in differs.items():
            if cells.any():
                self._columns[name].rows.add(old.drop_columns(name), cells)
                self._columns[name].add(old[name].filter(cells), new[name].filter(cells))
        examples = self._examples["changed"]
        for at in range(min(len(old), EXAMPLES - len(examples))):
            names = [name for name, cells in differs.items() if cells[at]]
            before, after = self._cells(old, at, names), self._cells(new, at, names)
            examples.append(RowDiff("changed", self._cells(old, at, self.key), before, after))

    def add_unpaired(self, kind: RowKind, rows: pa.RecordBatch, copies: int) -> None:
        """Rows that were added or removed. So many are `copies` of a row that both tables have."""
        self._unpaired[kind].add(rows)
        self._copies[kind] += int(copies)
        examples, names = self._examples[kind], [n for n in rows.schema.names if n not in self.key]
        for at in range(min(len(rows), EXAMPLES - len(examples))):
            key, cells = self._cells(rows, at, self.key), self._cells(rows, at, names)
            examples.append(RowDiff(kind, key, *(({}, cells) if kind == "added" else (cells, {}))))

    def result(self, rows: int) -> DataDiff:
        """`rows` is how many the earlier table had."""
        added, removed = self._unpaired["added"].count, self._unpaired["removed"].count
        columns = sorted(self._columns.items(), key=lambda item: -item[1].values.count)
        by_column = (self._of_column(name, change, rows - removed) for name, change in columns)
        return DataDiff(
            key=self.key,
            added=added,
            removed=removed,
            changed=self._changed,
            unchanged=rows - removed - self._changed,
            columns={name: change.values.count for name, change in columns},
            explanations=(*self._of_rows(rows), *filter(None, by_column)),
            examples=tuple(row for rows in self._examples.values() for row in rows),
        )

    def _of_rows(self, earlier: int) -> Iterator[str]:
        for kind, rows in self._unpaired.items():
            if rows.count and self._copies[kind] == rows.count:
                times = rows.count // earlier + 1
                if kind == "added" and self.copied == earlier and not rows.count % earlier:
                    yield f"each row {TIMES.get(times, f'{times} times')}"
                else:
                    yield f"the {kind} rows are all copies of other rows"
            elif where := self._condition(rows):
                yield f"the {kind} rows are {where}"

    def _of_column(self, name: str, change: _ColumnChange, kept: int) -> str | None:
        count, where = change.values.count, self._condition(change.rows)
        what = change.describe(lambda value: self._in_words(name, value))
        if not (what or where):
            return None
        share = f"{count / kept:.0%}" if 0.01 <= count / kept <= 0.99 else ""
        extent = "every row" if count == kept else share or f"{count:,} row{'s' * (count > 1)}"
        return f"{name}: {what or 'changed'} in {extent}{f', {where}' if where else ''}"

    def _condition(self, rows: _Rows) -> str | None:
        """Of the values that all these rows share, the one least likely to be chance."""
        with suppress(ValueError):  # they share none
            distinct, name = max(
                (self._count_distinct([name]), name)
                for name, value in rows.constants.items()
                if rows.count > 1 and not self._is_masked(name, value or "")
            )
            if distinct and distinct ** -(rows.count - 1.0) < CHANCE:
                return f"all where {name} is {self._in_words(name, rows.constants[name])}"
        return None

    def _cells(self, rows: pa.RecordBatch, at: int, names: Sequence[str]) -> Cells:
        texts = ((name, as_text(rows[name].slice(at, 1))[0].as_py()) for name in names)
        return {name: text and self._shown(name, text) for name, text in texts}

    def _in_words(self, name: str, value: str | None) -> str:
        """A value for a sentence. All but a single plain word is quoted, as is the word null."""
        if value is None:
            return "null"
        shown = self._shown(name, value)
        is_plain = re.fullmatch(r'[^\s",]+', shown) and shown.isprintable() and shown != "null"
        return shown if is_plain else json.dumps(shown, ensure_ascii=False)

    def _shown(self, name: str, value: str) -> str:
        return MASK if self._is_masked(name, value) else value
