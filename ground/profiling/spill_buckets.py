"""Text spilled to disk in buckets, so that equal values can be merged a few buckets at a time."""

import numpy as np
import pyarrow as pa

from ground.profiling.hash_counts import Bag
from ground.profiling.hashing import mix
from ground.profiling.spill import Spill
from ground.tables.buffers import text_buffers

# A part is at least one bucket, so 10 GB of distinct text in a column makes parts of 10 MB.
BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
ENTRY_BYTES = 12  # what a value takes beside its text: an offset and a count
_CHECKSUM_BLOCK = 16_384  # values whose working arrays stay in the processor's cache
_MODULUS = np.uint64(2**32 - 1)


class Bucketed:
    """A bag of binary values on disk, arranged so that a value has one bucket in every such bag."""

    def __init__(self, spill: Spill, bag: Bag) -> None:
        starts = range(0, len(bag.values), _CHECKSUM_BLOCK)
        buckets = np.concatenate([_buckets(bag.values.slice(at, _CHECKSUM_BLOCK)) for at in starts])
        order = buckets.argsort(kind="stable")
        offsets, data = text_buffers(bag.values.take(order))
        first_rows = np.append(0, np.bincount(buckets, minlength=BUCKETS).cumsum())
        self.sizes = np.diff(offsets[first_rows] + first_rows * ENTRY_BYTES).astype(np.int32)
        """The bytes in each bucket."""
        self._first_rows = spill.put_integers(first_rows)
        self._offsets, self._data = spill.put(offsets), spill.put(data)
        self._counts = None if bag.counts is None else spill.put_integers(bag.counts[order])

    def read(self, first: int, stop: int) -> Bag:
        """What it has in this range of buckets."""
        start, end = self._first_rows.read(first, stop + 1)[[0, -1]].tolist()
        offsets = self._offsets.read(start, end + 1)
        data = self._data.read(int(offsets[0]), int(offsets[-1]))
        buffers = [None, pa.py_buffer(offsets - offsets[0]), pa.py_buffer(data)]
        values = pa.Array.from_buffers(pa.binary(), end - start, buffers)
        return Bag(values, self._counts.read(start, end) if self._counts else None)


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
