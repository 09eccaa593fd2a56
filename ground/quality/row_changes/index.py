"""Building a row index from batches of rows, and reading a stored one.

Each row has one 64-bit entry: a hash of its key, followed by ROW_BITS of a hash of all its cells.
Sorted entries tell which rows are new, changed or gone. To tell in which columns, the keys are cut
into ranges, and each column keeps a checksum of its cells in each range.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ground.model.row_changes import RowIndex
from ground.profiling.cell_hashes import columns_at_once
from ground.profiling.hashing import STEP, mix
from ground.tables.buffers import WORD, Hashes

# A larger table keeps only the rows whose key hashes are smallest.
MAX_ROWS = 1 << 22
ROW_BITS = 24  # so one edit in 17 million goes unseen
# Keys have this many bits more than it takes to number the rows, within these bounds.
SPARE_KEY_BITS, MIN_KEY_BITS, MAX_KEY_BITS = 16, 32, 64 - ROW_BITS
MIN_RANGE_BITS, MAX_RANGE_BITS = 4, 12
ROWS_PER_CHECKSUM = 4  # so that checksums take at most half a byte a row
CODEC = "zstd"
PIECE = 1 << 16  # entries worked on at once, so that no step needs a second copy of them all

Checksums = NDArray[np.uint16]  # by column, then range
_ROW_MASK = np.uint64((1 << ROW_BITS) - 1)


@dataclass(frozen=True, slots=True)
class HashedRows:
    """The entries of some rows, and each cell's part in its checksum, by column."""

    entries: Hashes
    cells: NDArray[np.uint16]


def hash_rows(words: Mapping[str, Hashes], count: int, layout: RowIndex) -> HashedRows:
    """Hash `count` rows, from the `cell_words` of the columns that `layout` names."""
    places = np.arange(1, len(layout.columns) + 1, dtype=np.uint64)
    salts = mix(places * STEP + np.uint64(int.from_bytes(layout.salt, "little")))
    rows, keys = np.zeros(count, np.uint64), np.zeros(count, np.uint64)
    cells = np.empty((len(places) if layout.key else 0, count), np.uint16)
    at_once = columns_at_once(count)
    for start in range(0, len(places), at_once):
        group = slice(start, start + at_once)
        hashes = np.stack([words[name] for name in layout.columns[group]])
        hashes += salts[group, None]
        mix(hashes)
        for name, column in zip(layout.columns[group], hashes, strict=True):
            rows += column
            if name in layout.key:
                keys += column
        if layout.key:
            cells[group] = hashes
    if not layout.key:
        return HashedRows(mix(rows), cells)
    cells *= mix(keys).astype(np.uint16) | np.uint16(1)  # or two rows could swap values unseen
    return HashedRows((keys & ~_ROW_MASK) | (mix(rows) & _ROW_MASK), cells)


def shortened(entries: Hashes, key_bits: int) -> Hashes:
    """Entries with only the first bits of their keys, as an index stores them."""
    return np.asarray(entries >> (64 - key_bits) << ROW_BITS | entries & _ROW_MASK, np.uint64)


def keys_of(entries: Hashes) -> Hashes:
    return np.asarray(entries >> ROW_BITS, np.uint64)


def count_repeats(ordered: Hashes) -> int:
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def empty_checksums(layout: RowIndex) -> Checksums:
    return np.zeros((len(layout.columns) if layout.key else 0, 1 << MAX_RANGE_BITS), np.uint16)


def add_checksums(sums: Checksums, rows: HashedRows, only: NDArray[np.bool_] | None = None) -> None:
    chosen = slice(None) if only is None else only
    ranges = (rows.entries[chosen] >> (64 - MAX_RANGE_BITS)).astype(np.intp)
    for column, cells in zip(sums, rows.cells, strict=True):
        np.add.at(column, ranges, cells[chosen])


def merge_ranges(sums: Checksums, bits: int) -> Checksums:
    """The same checksums, for fewer and wider ranges."""
    by_range = sums.reshape(len(sums), 1 << bits, 1 << (MAX_RANGE_BITS - bits))
    merged: Checksums = by_range.sum(axis=2, dtype=np.uint16)
    return merged


class IndexBuilder:
    """Collects entries, and drops the upper half of the keys whenever there are too many."""

    def __init__(self, layout: RowIndex, max_rows: int) -> None:
        self.layout, self._max_rows = layout, max_rows
        self._halvings = layout.halvings
        # One array, since many small ones that live this long would fragment the heap.
        self._entries = np.zeros(0, np.uint64)
        self._rows = 0
        self._checksums = empty_checksums(layout)

    def add(self, rows: HashedRows) -> None:
        add_checksums(self._checksums, rows)
        self._append(_lowest(rows.entries, 64, self._halvings))
        while self._rows > self._max_rows and self._halvings < MIN_KEY_BITS - 1:
            self._halvings += 1
            self._rewrite(partial(_lowest, bits=64, halvings=self._halvings))

    def _append(self, entries: Hashes) -> None:
        start, self._rows = self._rows, self._rows + len(entries)
        if self._rows > len(self._entries):
            larger = np.empty(max(self._rows, 2 * self._max_rows if start else 0), np.uint64)
            larger[:start], self._entries = self._entries[:start], larger
        self._entries[start : self._rows] = entries

    def _rewrite(self, change: Callable[[Hashes], Hashes]) -> None:
        """Change the entries in place. `change` may leave some out."""
        entries, self._rows = self._entries[: self._rows], 0
        for start in range(0, len(entries), PIECE):
            self._append(change(entries[start : start + PIECE]))

    def finish(self, earlier: RowIndex | None = None) -> RowIndex:
        """The index of the rows added, together with those of an `earlier` one of this layout."""
        size = (self._rows << self._halvings).bit_length()
        key_bits = min(max(size + SPARE_KEY_BITS, MIN_KEY_BITS), MAX_KEY_BITS)
        wanted = (self._rows // (ROWS_PER_CHECKSUM * len(self.layout.columns) or 1)).bit_length()
        range_bits = min(max(wanted - 1, MIN_RANGE_BITS), MAX_RANGE_BITS)
        if earlier:
            key_bits, range_bits = earlier.key_bits, earlier.range_bits
        checksums, halvings = merge_ranges(self._checksums, range_bits), self._halvings
        self._rewrite(partial(shortened, key_bits=key_bits))
        if earlier:
            self._append(_lowest(entries_of(earlier), key_bits + ROW_BITS, halvings))
            checksums += checksums_of(earlier)
        if self._rows > self._max_rows:
            halvings += 1
            self._rewrite(partial(_lowest, bits=key_bits + ROW_BITS, halvings=halvings))
        entries, self._entries = self._entries[: self._rows], np.zeros(0, np.uint64)
        entries.sort()
        return replace(
            self.layout,
            rows=len(entries),
            duplicates=count_repeats(entries) << halvings,
            halvings=halvings,
            key_bits=key_bits,
            range_bits=range_bits,
            entries=_packed(entries),
            checksums=checksums.astype("<u2").tobytes(),
        )


def entries_of(index: RowIndex) -> Hashes:
    """An index's entries, `shortened` and in order."""
    gaps = np.empty((index.rows, WORD), np.uint8)
    for at, packed in enumerate(index.entries):
        gaps[:, at] = np.frombuffer(pa.decompress(packed, index.rows, CODEC), np.uint8)
    entries = gaps.view("<u8").ravel()
    return np.cumsum(entries, out=entries)


def checksums_of(index: RowIndex) -> Checksums:
    return np.frombuffer(index.checksums, "<u2").reshape(-1, 1 << index.range_bits)


def _packed(ordered: Hashes) -> tuple[bytes, ...]:
    """The gaps between entries, byte by byte, since their upper bytes compress to nothing."""
    gaps = np.ediff1d(ordered, to_begin=ordered[:1]).astype("<u8", copy=False)
    planes = gaps.view(np.uint8).reshape(len(gaps), WORD).T
    return tuple(pa.compress(plane.tobytes(), CODEC, asbytes=True) for plane in planes)


def _lowest(entries: Hashes, bits: int, halvings: int) -> Hashes:
    return entries[entries >> (bits - halvings) == 0] if halvings else entries
