"""Pairing the differing rows of two tables, and counting what changed."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ground.model.column_names import is_identifier, is_label
from ground.model.data_diff import DataDiff
from ground.model.errors import Invalid
from ground.profiling.cell_hashes import cell_words, row_hashes
from ground.profiling.spill import Spill
from ground.quality.data_diff.differing_rows import DifferingRows
from ground.quality.data_diff.explaining import IsMasked, Tally, as_floats, is_number
from ground.quality.data_diff.partitions import SpilledRows, partitions
from ground.quality.row_changes.keys import Key, choose_key, has_fractions
from ground.quality.row_changes.matching import Flags, has_partner
from ground.tables.buffers import Hashes, Integers

ROUNDING = 4 * np.finfo(float).eps  # or 1.01 would be more than 0.01 from 1


@dataclass(frozen=True, slots=True)
class Tolerance:
    """Numbers count as equal within `absolute`, plus the share `relative` of the earlier one."""

    absolute: float = 0.0
    relative: float = 0.0

    def __post_init__(self) -> None:
        if not all(0 <= amount < math.inf for amount in (self.absolute, self.relative)):
            raise Invalid("A tolerance must be a number that is zero or more.")

    def __bool__(self) -> bool:
        return bool(self.absolute or self.relative)

    def allows(self, before: pa.Array, after: pa.Array) -> Flags:
        old, new = as_floats(before), as_floats(after)
        with np.errstate(invalid="ignore"):
            limit = self.absolute + (self.relative + ROUNDING) * np.abs(old)
            return np.asarray(np.isfinite(old) & (np.abs(new - old) <= limit))


def compare_rows(
    rows: DifferingRows, key: Key | None, tolerance: Tolerance, is_masked: IsMasked
) -> DataDiff:
    """With a `key` of None, one is inferred. Raises Invalid if a table lacks a column of it."""
    names = rows.before.schema.names
    if missing := [name for name in key or () if name not in names]:
        raise Invalid(
            f'The key "{missing[0]}" is not in both tables. They share {", ".join(names)}.'
        )
    with Spill() as spill, ThreadPoolExecutor(2) as threads:
        before, after = threads.map(partial(SpilledRows, spill=spill), (rows.before, rows.after))
        shown = (before if before.rows else after).first_batch(names)
        key = _infer_key(rows, shown) if key is None else key
        # With no key, rows can still be near each other in their fractions.
        exact = [name for name in names if not (tolerance and has_fractions(shown[name]))]
        tally = Tally(key, rows.count_distinct, is_masked)
        for old, new in partitions(before, after, names, key or exact):
            _compare_partition(old, new, key or exact, tolerance, tally)
    earlier, later = rows.all_columns
    return replace(
        tally.result(rows.rows),
        added_columns=tuple(name for name in later if name not in rows.after.schema.names),
        removed_columns=tuple(name for name in earlier if name not in names),
        notes=(
            *(f"Before: {note}" for note in rows.before.notes),
            *(f"After: {note}" for note in rows.after.notes),
        ),
    )


def _infer_key(rows: DifferingRows, shown: pa.RecordBatch) -> Key:
    """As for a table's versions, except that a column of codes may be the key wherever it is."""
    if rows.declared_key:
        return rows.declared_key
    names = shown.schema.names
    singles = [
        *filter(is_identifier, names),
        *(name for name in names[: min(1, len(names) - 1)] if not has_fractions(shown[name])),
        *(name for name in names[1:] if _holds_codes(name, shown[name])),
    ]
    preferred = [(name,) for name in singles]
    return choose_key(shown, names, preferred, rows.count_distinct, rows.count_distinct(names))


def _holds_codes(name: str, cells: pa.Array) -> bool:
    if is_identifier(name, or_code=True) or is_label(name):
        return True
    texts = cells[:8].drop_null().to_pylist() if cells.type == pa.string() else []
    return bool(texts) and all(text[:1].isalpha() and " " not in text for text in texts)


def _compare_partition(
    old: pa.RecordBatch, new: pa.RecordBatch, by: Sequence[str], tolerance: Tolerance, tally: Tally
) -> None:
    names = old.schema.names
    old_words, new_words = ({n: cell_words(rows[n]) for n in names} for rows in (old, new))

    def hashes(columns: Sequence[str]) -> Iterator[Hashes]:
        for words, rows in ((old_words, old), (new_words, new)):
            yield row_hashes(map(words.__getitem__, columns), len(rows))

    old_rows, new_rows = hashes(names)
    same_old, same_new = _pairs(old_rows, new_rows)
    gone, come = _without(len(old), same_old), _without(len(new), same_new)
    old_keys, new_keys = hashes(by)
    places = _pairs(old_keys[gone], new_keys[come])
    was, now = gone[places[0]], come[places[1]]

    differs = {name: old_words[name][was] != new_words[name][now] for name in names}
    for name, cells in differs.items():
        if tolerance and is_number(old[name]) and cells.any():
            cells &= ~tolerance.allows(old[name].take(was), new[name].take(now))
    is_changed = np.logical_or.reduce([*differs.values()])
    if tally.key:
        changes = {name: cells[is_changed] for name, cells in differs.items()}
        tally.add_changed(old.take(was[is_changed]), new.take(now[is_changed]), changes)
    else:
        was, now = was[~is_changed], now[~is_changed]
    removed, added = np.setdiff1d(gone, was, True), np.setdiff1d(come, now, True)
    tally.add_unpaired("removed", old.take(removed), np.isin(old_rows[removed], new_rows).sum())
    tally.add_unpaired("added", new.take(added), np.isin(new_rows[added], old_rows).sum())
    tally.copied += int(np.isin(old_rows, new_rows[added]).sum())


def _pairs(these: Hashes, those: Hashes) -> tuple[Integers, Integers]:
    """The places of equal hashes, paired first with first. They are in the order of `these`."""
    left, right = these.argsort(kind="stable"), those.argsort(kind="stable")
    these, those = these[left], those[right]
    left, right = left[has_partner(these, those)], right[has_partner(those, these)]
    order = left.argsort()
    return left[order], right[order]


def _without(count: int, places: Integers) -> Integers:
    return np.delete(np.arange(count), places)
