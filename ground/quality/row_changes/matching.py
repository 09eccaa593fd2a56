"""Matching a table's rows against the index of its last version."""

import numpy as np
from numpy.typing import NDArray

from ground.model.row_changes import RowChange, RowIndex
from ground.quality.row_changes.index import (
    HashedRows,
    add_checksums,
    checksums_of,
    count_repeats,
    empty_checksums,
    entries_of,
    keys_of,
    merge_ranges,
    shortened,
)
from ground.tables.buffers import Hashes

# A key that more of the different rows share does not say which row an edit was made to.
MAX_SHARED_KEYS = 0.1
NEGLIGIBLE = 1e-4

Flags = NDArray[np.bool_]


class Matcher:
    """Pairs each row with an equal earlier one, and what is left over by key."""

    def __init__(self, earlier: RowIndex) -> None:
        self._index = earlier
        self._entries = entries_of(earlier)
        # At the first of equal entries: how many of them have been paired.
        self._paired = np.zeros(len(self._entries), np.int32)
        self._edited_keys = [np.zeros(0, np.uint64)]
        self._new_rows = 0
        self._checksums = empty_checksums(earlier)  # of the rows that are not new
        shared = count_repeats(keys_of(self._entries)) - count_repeats(self._entries)
        self._has_key = bool(earlier.key) and shared <= MAX_SHARED_KEYS * earlier.rows

    def match(self, rows: HashedRows) -> tuple[Flags, Flags]:
        """Which of these rows are added, and which have changed. Others may not be compared."""
        index, old = self._index, self._entries
        added, edited = np.zeros(len(rows.entries), bool), np.zeros(len(rows.entries), bool)
        entries = shortened(rows.entries, index.key_bits)
        order = entries.argsort()  # searching in order is several times faster
        if index.halvings:
            order = order[rows.entries[order] >> (64 - index.halvings) == 0]
        entries = entries[order]
        if not len(old):
            added[order] = True
        else:
            first = old.searchsorted(entries)
            at = np.minimum(first, len(old) - 1)
            is_copy = old[at] == entries
            wanted = at + self._paired[at] + _rank_among_equals(entries)
            same = is_copy & (old.take(wanted, mode="clip") == entries) & (wanted < len(old))
            np.add.at(self._paired, at[same], np.int32(1))
            keys = keys_of(entries)
            near = (keys_of(old[at]) == keys) | (keys_of(old[first - 1]) == keys)
            has_changed = near & ~is_copy & self._has_key
            self._edited_keys.append(keys[has_changed])
            added[order], edited[order] = ~same & ~has_changed, has_changed
        self._new_rows += int(np.count_nonzero(added) + np.count_nonzero(edited))
        add_checksums(self._checksums, rows, ~added if added.any() else None)
        return added, edited

    def change(self, now: RowIndex) -> RowChange:
        """What the rows matched so far have changed. `now` is their own index."""
        index, old = self._index, self._entries
        rank = _rank_among_equals(old)
        gone = keys_of(old[rank >= self._paired[np.arange(len(old)) - rank]])
        edited = np.sort(np.concatenate(self._edited_keys))
        is_paired = has_partner(edited, gone)
        # Keys are short hashes, so a few of many new rows meet the key of a lost row by chance.
        chance = self._new_rows * len(gone) / 2.0 ** (index.key_bits - index.halvings)
        if chance > NEGLIGIBLE and is_paired.sum() <= chance + 4 * chance**0.5 + 1:
            is_paired[:] = False
        changed = edited[is_paired]
        removed = gone[~has_partner(gone, changed)]
        scale = 1 << index.halvings
        added = (self._new_rows - len(changed)) * scale
        cells = self._changed_cells(changed, np.concatenate([removed, edited[~is_paired]]))
        return RowChange(
            added=added,
            removed=len(removed) * scale,
            changed=len(changed) * scale,
            duplicated=min(added, max(0, now.duplicates - index.duplicates)),
            duplicates=now.duplicates,
            columns={name: count * scale for name, count in cells.items()},
            key=index.key if self._has_key else (),
            partial=scale > 1 or bool(index.skipped),
            compared=1 / scale,
        )

    def _changed_cells(self, changed: Hashes, unpaired: Hashes) -> dict[str, int]:
        """A checksum shows an edit only in a range of keys that lost and gained no other row."""
        index = self._index

        def by_range(keys: Hashes) -> NDArray[np.intp]:
            ranges = (keys >> (index.key_bits - index.range_bits)).astype(np.intp)
            return np.bincount(ranges, minlength=1 << index.range_bits)

        rows = np.where(by_range(unpaired), 0, by_range(changed))
        if not rows.any():
            return {}
        differs = merge_ranges(self._checksums, index.range_bits) != checksums_of(index)
        counts = np.ceil(differs @ rows * len(changed) / rows.sum())
        named = zip(index.columns, counts.tolist(), strict=True)
        return {name: int(count) for name, count in named if count and name not in index.key}


def _rank_among_equals(ordered: Hashes) -> NDArray[np.intp]:
    """For each value, how many equal ones come before it."""
    places = np.arange(len(ordered))
    starts = places.copy()
    starts[1:][ordered[1:] == ordered[:-1]] = 0
    return places - np.maximum.accumulate(starts)


def has_partner(these: Hashes, those: Hashes) -> Flags:
    """Which of `these` have a partner of their own among `those`. Both are in order."""
    if not len(those):
        return np.zeros(len(these), bool)
    at = those.searchsorted(these) + _rank_among_equals(these)
    found: Flags = (at < len(those)) & (those.take(at, mode="clip") == these)
    return found
