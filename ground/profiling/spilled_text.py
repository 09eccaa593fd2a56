"""A column's counted text on disk, where a value that was spilled twice is found by its hash."""

from copy import copy
from itertools import accumulate

import numpy as np
import pyarrow as pa

from ground.profiling.cell_hashes import xxh3_of_each
from ground.profiling.sorting import run_starts, sorted_with_positions
from ground.profiling.spill import Held, Spill
from ground.profiling.spilled_runs import SpilledRun, key_ranges, read_between
from ground.profiling.value_counts import ValueCounts
from ground.tables.buffers import Integers, text_buffers
from ground.tables.threads import in_parallel

# Up to this many entries, two share a 64-bit hash in under one column in 10,000. With more, equal
# hashes must also agree in a second one.
MAX_WITH_ONE_HASH = 50_000_000
ENTRY_BYTES = 12  # what a loaded value takes beside its text: an offset and a count


class TextChunk:
    """Binary values and their counts, read in slices. A value whose count is 0 is left out."""

    def __init__(self, counted: ValueCounts, spill: Spill | None = None) -> None:
        offsets, data = text_buffers(counted.values)
        self._spill, self._length = spill, len(counted.values)
        self._offsets, self._data = (spill.put(a) if spill else Held(a) for a in (offsets, data))
        self._counts = spill.put_integers(counted.weights) if spill else Held(counted.weights)
        self.size = len(data) + ENTRY_BYTES * len(self)
        """The bytes that it takes when loaded."""

    def __len__(self) -> int:
        return self._length

    def sizes(self) -> Integers:
        """Each value's share of `size`."""
        return np.where(self._counts.read(), np.diff(self._offsets.read()) + ENTRY_BYTES, 0)

    def slice(self, start: int, stop: int) -> ValueCounts:
        offsets, counts = self._offsets.read(start, stop + 1), self._counts.read(start, stop)
        data = self._data.read(int(offsets[0]), int(offsets[-1]))
        buffers = [None, pa.py_buffer(offsets - offsets[0]), pa.py_buffer(data)]
        counted = ValueCounts(pa.Array.from_buffers(pa.binary(), stop - start, buffers), counts)
        return counted if counts.all() else counted.filter(counts > 0)

    def with_counts(self, places: Integers, counts: Integers) -> "TextChunk":
        """A spilled chunk with some counts replaced. Its text is rewritten if little is left."""
        assert self._spill
        changed, every = copy(self), self._counts.read()
        every[places] = counts
        changed._counts = self._spill.put_integers(every)
        changed.size = int(changed.sizes().sum())
        is_sparse = 2 * changed.size < self.size
        return TextChunk(changed.slice(0, len(self)), self._spill) if is_sparse else changed


class SpilledText:
    """Chunks of distinct values. Each has a run of its hashes, with their entries and counts."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._chunks: list[TextChunk] = []
        self._runs: list[SpilledRun] = []
        self.entries = 0

    def add(self, counted: ValueCounts, hashes: Integers, places: Integers) -> None:
        """`hashes` are in order, and `places` says which of the values each is of."""
        counts = counted.weights.take(places)
        self._chunks.append(TextChunk(counted, self._spill))
        self._runs.append(SpilledRun(self._spill, hashes, places + self.entries, counts))
        self.entries += len(hashes)

    def merged(self) -> list[TextChunk]:
        """The chunks, with each value only where it first occurs, and its total count there."""
        firsts = accumulate(map(len, self._chunks), initial=0)
        chunks = list(zip(self._chunks, firsts, strict=False))
        if self.entries > MAX_WITH_ONE_HASH:
            for run, (chunk, first) in zip(self._runs, chunks, strict=True):
                second = xxh3_of_each(chunk.slice(0, len(chunk)).values, seed=1).view(np.int64)
                run.columns.append(self._spill.put(second.take(run.read()[1] - first)))
        totals = list(filter(None, in_parallel(self._totals, key_ranges(self._runs))))

        def corrected(chunk: TextChunk, first: int) -> TextChunk:
            entries, counts = read_between(totals, first, first + len(chunk) - 1)
            return chunk.with_counts(entries - first, counts) if len(entries) else chunk

        return in_parallel(lambda each: corrected(*each), chunks) if totals else self._chunks

    def _totals(self, span: tuple[int, int]) -> SpilledRun | None:
        """The entries whose hash recurs, with a value's total at its first and 0 at the others."""
        hashes, entries, counts, *second = read_between(self._runs, *span)
        hashes, order = sorted_with_positions(hashes)
        repeats = hashes[1:] == hashes[:-1]
        if not repeats.any():
            return None
        recurring = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        hashes, order = hashes.take(recurring), order.take(recurring)
        starts = run_starts(hashes)
        if second:
            order = order.take(np.lexsort((second[0].take(order), hashes)))
            starts = np.union1d(starts, run_starts(second[0].take(order)))
        totals = np.zeros(len(order), np.int64)
        totals[starts] = np.add.reduceat(counts.take(order), starts)
        entries, order = sorted_with_positions(entries.take(order))
        return SpilledRun(self._spill, entries, totals.take(order))
