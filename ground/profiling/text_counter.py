"""Counting text by its 64-bit hash. Only the hashes are sorted, and the text never moves.

A value gets a numbered entry when it first occurs. After a spill it may get another, and the end of
the count folds those into the first.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ground.profiling.cell_hashes import cell_words
from ground.profiling.integer_counter import sorted_run
from ground.profiling.sorting import run_starts, sorted_with_positions
from ground.profiling.spill import Spill
from ground.profiling.spilled_text import ENTRY_BYTES, SpilledText, TextChunk
from ground.profiling.value_counts import (
    Loader,
    ValueCounts,
    concat_counts,
    empty_counts,
    merge_counts,
)
from ground.tables.buffers import Hashes, Integers, size_of

PART_BYTES = 4 << 20  # loaded at once
SLICES = 8  # a part has this many, from all over the column
HELD_BYTES = 24  # what a held value takes beside its text: a hash, an entry's number and a count
# Cells that are not hashed yet are quicker to count in Arrow's hash table, up to this many values.
FEW_VALUES = 1 << 12
SETTLED = 1000  # if under one cell in this many was new, the next cells may all be known

_NONE = np.zeros(0, np.int64)


class TextCounter:
    """The counts of any amount of text, of which only a little is held in memory.

    Values of a fixed width, such as long decimals, are counted as their bytes.
    """

    def __init__(self, kind: pa.DataType, spill: Spill) -> None:
        self._kind = kind
        self._on_disk = SpilledText(spill)
        self._few: ValueCounts | None = empty_counts(kind)  # None once they are counted by hash
        self._is_settled = False
        self._clear()

    def _clear(self) -> None:
        self._hashes, self._entries = _NONE, _NONE  # in order of hash
        self._counts = _NONE  # in order of entry
        self._text: list[pa.Array] = []
        self.held_bytes = 0

    @property
    def spilled(self) -> bool:
        return bool(self._on_disk.entries)

    def add(self, cells: ValueCounts, hashes: Hashes | None, max_bytes: int) -> None:
        """Count these too, and spill the counts if they take more than `max_bytes` bytes."""
        if (few := self._few) is not None:
            if hashes is None and not _is_varied(cells.values):
                self._few = few = merge_counts(few, cells)
                self.held_bytes = size_of(few.values) + ENTRY_BYTES * len(few.values)
                if len(few.values) <= FEW_VALUES and self.held_bytes <= min(max_bytes, PART_BYTES):
                    return
                cells = empty_counts(self._kind)
            self._few, self.held_bytes = None, 0
            self._count(few, None)
        self._count(cells, hashes)
        # Where values seldom repeat, looking them up among the held ones is wasted work.
        seldom_repeat = self.spilled and 2 * len(self._counts) > self._counts.sum()
        if self.held_bytes > max_bytes or seldom_repeat:
            self._spill_held()

    def parts(self) -> list[Loader]:
        """End the count. The parts depend only on the cells, and not on what was spilled."""
        if self._few is not None:
            return [partial(ValueCounts, *self._few)]
        if self.spilled:
            self._spill_held()
            chunks = self._on_disk.merged()
        else:
            chunks = [TextChunk(self._held())]
        self._clear()
        return [partial(self._load, slices) for slices in _interleaved(chunks)]

    def _count(self, cells: ValueCounts, words: Hashes | None) -> None:
        if not len(cells.values):
            return
        values = _as_bytes(cells.values)
        hashes = (cell_words(values) if words is None else words).view(np.int64)
        if self._is_settled and len(self._hashes):
            run = sorted_run(hashes, cells.counts)
            if not self._add_to_known(*run, only_all=True).any():
                return
        keys, firsts = sorted_with_positions(hashes)
        starts = run_starts(keys)
        counts = np.diff(starts, append=len(keys))
        if cells.counts is not None:
            counts = np.add.reduceat(cells.counts.take(firsts), starts)
        if len(starts) < len(keys):
            keys, firsts = keys.take(starts), firsts.take(starts)
        if len(self._hashes):
            new = np.flatnonzero(self._add_to_known(keys, counts))
            keys, firsts, counts = keys.take(new), firsts.take(new), counts.take(new)
        self._is_settled = SETTLED * len(keys) < len(values)
        if len(keys):
            self._add_entries(values, keys, firsts, counts)

    def _add_to_known(self, keys: Integers, counts: Integers, only_all: bool = False) -> np.ndarray:
        """Add the counts of the hashes that have an entry, and return which ones have none."""
        at = self._hashes.searchsorted(keys)
        is_new: np.ndarray = self._hashes.take(at, mode="clip") != keys
        if not (only_all and is_new.any()):
            known = np.flatnonzero(~is_new)
            self._counts[self._entries.take(at.take(known))] += counts.take(known)
        return is_new

    def _add_entries(
        self, values: pa.Array, keys: Integers, firsts: Integers, counts: Integers
    ) -> None:
        """`keys` are new hashes in order, and `firsts` says where in `values` each first occurs."""
        if len(keys) < len(values):
            is_first = np.zeros(len(values), bool)
            is_first[firsts] = True
            kept, ranks = np.flatnonzero(is_first), np.empty(len(values), np.int64)
            ranks[kept] = np.arange(len(kept))
            values, firsts = values.filter(is_first), ranks.take(firsts)
        by_entry = np.empty(len(keys), np.int64)
        by_entry[firsts] = counts
        if held := len(self._counts):
            hashes = np.concatenate([self._hashes, keys])
            order = hashes.argsort(kind="stable")  # which merges two sorted runs
            keys, firsts = hashes.take(order), np.append(self._entries, firsts + held).take(order)
            by_entry = np.append(self._counts, by_entry)
        self._hashes, self._entries, self._counts = keys, firsts, by_entry
        self._text.append(values)
        self.held_bytes += size_of(values) + HELD_BYTES * len(values)

    def _held(self) -> ValueCounts:
        text = self._text or [pa.array([], pa.binary())]
        return ValueCounts(text[0] if len(text) == 1 else pa.concat_arrays(text), self._counts)

    def _spill_held(self) -> None:
        if len(self._counts):
            self._on_disk.add(self._held(), self._hashes, self._entries)
        self._clear()

    def _load(self, slices: Sequence[Loader]) -> ValueCounts:
        values, counts = concat_counts([load() for load in slices])
        return ValueCounts(_from_bytes(values, self._kind), counts)


def _is_varied(values: pa.Array) -> bool:
    """Whether there are many, of which the first hardly repeat."""
    return len(values) > 2 * FEW_VALUES and len(values[:FEW_VALUES].unique()) > 0.9 * FEW_VALUES


def _interleaved(chunks: Sequence[TextChunk]) -> list[list[Loader]]:
    """Cut the values into slices of equal size, and deal those out to parts."""
    count, step = -(-sum(chunk.size for chunk in chunks) // PART_BYTES), PART_BYTES // SLICES
    if count <= 1:
        return [[partial(chunk.slice, 0, len(chunk)) for chunk in chunks]]
    parts: defaultdict[int, list[Loader]] = defaultdict(list)
    before = 0
    for chunk in chunks:
        sizes = chunk.sizes()
        numbers = np.arange(before // step, (before + chunk.size) // step + 2)
        cuts = (sizes.cumsum() - sizes).searchsorted(numbers * step - before).tolist()
        for number, (start, stop) in zip(numbers.tolist(), pairwise(cuts), strict=False):
            if sizes[start:stop].any():
                parts[number % count].append(partial(chunk.slice, start, stop))
        before += chunk.size
    return list(parts.values())


def _as_bytes(values: pa.Array) -> pa.Array:
    if values.type in (pa.string(), pa.binary()):
        return values.view(pa.binary())
    return values.view(pa.binary(values.type.byte_width)).cast(pa.binary())


def _from_bytes(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind in (pa.string(), pa.binary()):
        return values.view(kind)
    return values.cast(pa.binary(kind.byte_width)).view(kind)
