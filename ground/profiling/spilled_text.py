"""Text spilled to disk as it comes, of which only the possible duplicates are merged.

Merging values costs several times what storing them does, and among ids and sentences few repeat.
A value whose fingerprint no other has is certainly distinct, so it never moves again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from more_itertools import sliced
from numpy.typing import NDArray

from ground.profiling.hash_counts import Loader, ValueCounts, concat_counts
from ground.profiling.hashing import STEP, first_bytes, mix
from ground.profiling.sorting import repeated_numbers
from ground.profiling.spill import Spill, Spilled
from ground.tables.buffers import WORD, text_buffers, words_at
from ground.tables.table import chunked_by_size
from ground.tables.threads import in_parallel, thread_count

Fingerprints = NDArray[np.uint32]

# Fingerprints are split into ranges, and compared a few ranges at a time, about this many at once.
RANGES, RANGE_FINGERPRINTS = 256, 1 << 20
# Recurring fingerprints are marked in a table of slots. A shared slot only costs a needless merge.
SLOTS_PER_VALUE, MAX_SLOT_BITS = 16, 24
EXTRACTED_BYTES = 2 << 20  # taken out at once
_RANGE_STARTS = np.arange(RANGES, dtype=np.uint32) * np.uint32(2**32 // RANGES)
# A part is at least one bucket, so 10 GB of distinct text in a column makes parts of 10 MB.
BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
ENTRY_BYTES = 12  # what a value takes beside its text: an offset and a count
_CHECKSUM_BLOCK = 16_384  # values whose working arrays stay in the processor's cache
_MODULUS = np.uint64(2**32 - 1)


class BucketedText:
    """Counted binary values on disk, grouped by hash, so that equal values share a bucket."""

    def __init__(self, spill: Spill, batch: ValueCounts) -> None:
        buckets = np.concatenate([*map(_buckets, sliced(batch.values, _CHECKSUM_BLOCK))])
        order = buckets.argsort(kind="stable")
        offsets, data = text_buffers(batch.values.take(order))
        first_rows = np.append(0, np.bincount(buckets, minlength=BUCKETS).cumsum())
        self.sizes = np.diff(offsets[first_rows] + first_rows * ENTRY_BYTES).astype(np.int32)
        """The bytes in each bucket."""
        self._first_rows = spill.put_integers(first_rows)
        self._offsets, self._data = spill.put(offsets), spill.put(data)
        self._counts = None if batch.counts is None else spill.put_integers(batch.counts[order])

    def read(self, first: int, stop: int) -> ValueCounts:
        """What it has in this range of buckets."""
        start, end = self._first_rows.read(first, stop + 1)[[0, -1]].tolist()
        offsets = self._offsets.read(start, end + 1)
        data = self._data.read(int(offsets[0]), int(offsets[-1]))
        buffers = [None, pa.py_buffer(offsets - offsets[0]), pa.py_buffer(data)]
        values = pa.Array.from_buffers(pa.binary(), end - start, buffers)
        return ValueCounts(values, self._counts.read(start, end) if self._counts else None)


def _buckets(values: pa.Array) -> np.ndarray:
    """Buckets from a checksum of every byte, which costs a quarter of what `hash_text` does.

    The checksum is the sum of a value's 32-bit words modulo 2**32 - 1, as in an IP header. One
    running sum over the buffer serves all values, since starting a byte late only rotates it.
    """
    offsets, data = text_buffers(values)
    words = np.zeros(len(data) // 4 + 2, np.uint32)
    words[1:].view(np.uint8)[: len(data)] = data
    places = offsets.astype(np.int64) >> 2
    bits = ((offsets & 3) << 3).astype(np.uint32)
    before = words.astype(np.uint64).cumsum().take(places)
    before += words[1:].take(places) & ((np.uint32(1) << bits) - np.uint32(1))
    sums = before[1:] - before[:-1]
    sums = ((sums >> 32) + (sums & _MODULUS)) << ((32 - bits[:-1]) & 31)
    sums -= sums // _MODULUS * _MODULUS
    return (mix(sums) >> 64 - BUCKET_BITS).astype(np.uint16)


@dataclass(slots=True, eq=False)
class SpilledChunk:
    """Counts on disk, less the possible duplicates that were extracted from them."""

    load_all: Loader
    hashes: Spilled
    size: int
    kept: pa.Array | None = None

    def load(self) -> ValueCounts:
        return self.load_all() if self.kept is None else self.load_all().filter(self.kept)

    def extract(self, chosen: np.ndarray) -> ValueCounts:
        taken = self.load_all().filter(chosen)
        self.kept, self.size = pa.array(~chosen), self.size - taken.size()
        return taken


class SpilledText:
    """The spilled counts of one column's binary values."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._sorted: list[tuple[Spilled, Spilled]] = []  # fingerprints, and their ranges' bounds
        self.chunks: list[SpilledChunk] = []

    def add(self, batches: Sequence[ValueCounts]) -> None:
        if not (batches := [batch for batch in batches if len(batch.values)]):
            return
        hashes = [fingerprints(batch.values) for batch in batches]
        for batch, some in zip(batches, hashes, strict=True):
            load = batch.stored(self._spill)
            self.chunks.append(SpilledChunk(load, self._spill.put(some), batch.size()))
        ordered = np.sort(np.concatenate(hashes))
        bounds = np.append(ordered.searchsorted(_RANGE_STARTS), len(ordered))
        self._sorted.append((self._spill.put(ordered), self._spill.put_integers(bounds)))

    def extract_duplicates(self) -> list[BucketedText]:
        """Remove and return each value that may occur in more than one place."""
        if not self.chunks:
            return []
        may_repeat = self._duplicate_filter()

        def extract(chunks: Sequence[SpilledChunk]) -> list[BucketedText]:
            candidates = ((chunk, may_repeat(chunk.hashes.read())) for chunk in chunks)
            found = (chunk.extract(chosen) for chunk, chosen in candidates if chosen.any())
            groups = chunked_by_size(found, ValueCounts.size, EXTRACTED_BYTES)
            return [BucketedText(self._spill, concat_counts(group)) for group in groups]

        return list(chain(*in_parallel(extract, self.shares(thread_count()))))

    @property
    def size(self) -> int:
        return sum(chunk.size for chunk in self.chunks)

    def shares(self, count: int) -> list[list[SpilledChunk]]:
        """The chunks in `count` groups, each of which comes from all over the column."""
        left = [chunk for chunk in self.chunks if chunk.kept is None or chunk.kept.true_count]
        return [left[first::count] for first in range(count)]

    def _duplicate_filter(self) -> Callable[[Fingerprints], np.ndarray]:
        """A test that is true of every fingerprint that recurs, and of few others."""
        total = sum(hashes.length for hashes, _ in self._sorted)
        spare_bits = 32 - min(MAX_SLOT_BITS, (SLOTS_PER_VALUE * total).bit_length())
        slots = np.zeros(1 << 32 - spare_bits, bool)
        step = max(1, RANGES * RANGE_FINGERPRINTS // total)

        def mark(first: int) -> None:
            spans = ((some, bounds.read(first, first + step + 1)) for some, bounds in self._sorted)
            hashes = np.concatenate([some.read(at[0], at[-1]) for some, at in spans])
            slots[repeated_numbers(hashes) >> spare_bits] = True

        in_parallel(mark, range(0, RANGES, step))
        return lambda hashes: slots.take(hashes >> spare_bits)


def fingerprints(values: pa.Array) -> Fingerprints:
    """Equal for equal values. Only the length and three words count, so long text is as quick."""
    offsets, data = text_buffers(values)
    words, firsts = words_at(data), offsets[:-1].astype(np.int64)
    lengths = offsets[1:] - firsts
    reach = np.maximum(lengths - WORD, 0)
    within = first_bytes(lengths - reach)
    hashes = lengths.view(np.uint64)
    for places in (firsts, firsts + (reach >> 1), firsts + reach):
        hashes ^= (hashes >> 32) ^ (words[places] & within)
        hashes *= STEP
    return (hashes >> 32).astype(np.uint32)
