"""Counting text: short values packed into integers, the rest in a hash table and then on disk."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ground.profiling.cells import countable
from ground.profiling.hash_counts import (
    Loader,
    ValueCounts,
    as_value_counts,
    concat_counts,
    empty_counts,
    merge_counts,
)
from ground.profiling.integer_counter import IntegerCounter, sorted_run
from ground.profiling.short_text import count_packed, fits, pack, unpack
from ground.profiling.spill import Spill
from ground.profiling.spilled_text import (
    BUCKET_BITS,
    BUCKETS,
    BucketedText,
    SpilledChunk,
    SpilledText,
)
from ground.tables.buffers import size_of
from ground.tables.table import chunked_by_size
from ground.tables.threads import in_parallel

# Text that is loaded at once.
PART_BYTES = 2 << 20
# Each part reads a slice of every spilled batch. Past this many parts they grow, by up to
# MAX_GROWTH times, so that the slices are not too small to read efficiently.
PARTS, MAX_GROWTH = 256, 4
# Packing beats hashing for this many cells, if nearly all are short.
PACKING_CELLS = 32_768
PACKING_SHARE = 0.8
# If the values that fill this share of the memory limit are nearly all distinct, the rest are
# assumed to be too.
SAMPLE_SHARE, NEARLY_ALL = 0.25, 0.95


class TextCounter:
    """The counts of any amount of text, of which only a little is held in memory.

    Values of a fixed width, such as long decimals, are counted as their bytes.
    """

    def __init__(self, kind: pa.DataType, spill: Spill) -> None:
        self._kind = kind
        self._spill = spill
        self._known = empty_counts(kind)
        self._on_disk = SpilledText(spill)
        self._packed: IntegerCounter | None = None  # once there is one, it has every short value
        self._has_duplicates = True

    @property
    def held_bytes(self) -> int:
        return self._known.size() + (self._packed.held_bytes if self._packed else 0)

    @property
    def spilled(self) -> bool:
        return bool(self._on_disk.chunks or (self._packed and self._packed.spilled))

    def add(self, chunks: Sequence[pa.Array], max_bytes: int) -> None:
        """Count these too, and spill the counts if they take more than `max_bytes` bytes."""
        if not self._packed and self._gains_by_packing(chunks):
            self._start_packing(max_bytes)
        if self._packed:
            chunks = _pack_short(chunks, self._packed, max_bytes)
        if not chunks:
            return
        if self._has_duplicates and self._would_overflow(chunks, max_bytes):
            self._has_duplicates = False
            self._spill_known()
        if not self._has_duplicates:
            self._on_disk.add([ValueCounts(_as_bytes(countable(chunk))) for chunk in chunks])
            return
        self._known = known = merge_counts(self._known, [*map(as_value_counts, chunks)])
        if known.size() > max_bytes:
            # Where values seldom repeat, counting them before they spill is wasted work.
            self._has_duplicates = known.weights.sum() >= 2 * len(known.values)
            self._spill_known()

    def parts(self) -> list[Loader]:
        """End the count. Each result loads the totals of an even sample of the values."""
        if not self.spilled:
            whole = self._with_packed(self._known, 0, BUCKETS)
            return [lambda: whole]
        self._spill_known()
        duplicates = self._on_disk.extract_duplicates()

        def total(span: tuple[int, int]) -> Loader:
            # In turn, as one very common value makes the slices far larger than their totals.
            read = (batch.read(*span) for batch in duplicates)
            slices = chunked_by_size(read, ValueCounts.size, MAX_GROWTH * PART_BYTES)
            values, counts = reduce(merge_counts, slices, empty_counts(pa.binary()))
            batch = self._with_packed(ValueCounts(_from_bytes(values, self._kind), counts), *span)
            return batch.stored(self._spill)

        totals = in_parallel(total, self._spans(duplicates))
        shares = self._on_disk.shares(len(totals))
        return [partial(self._load, *part) for part in zip(totals, shares, strict=True)]

    def _gains_by_packing(self, chunks: Sequence[pa.Array]) -> bool:
        if sum(map(len, chunks)) < PACKING_CELLS or self._on_disk.chunks:
            return False
        return bool(chunks[0].type == pa.string() and fits(chunks[0]).mean() > PACKING_SHARE)

    def _would_overflow(self, chunks: Sequence[pa.Array], max_bytes: int) -> bool:
        """Predicts a spill without hashing, for which Arrow needs ten times the values' size."""
        known, size = self._known, self._known.size()
        if size < SAMPLE_SHARE * max_bytes or size + sum(map(size_of, chunks)) <= max_bytes:
            return False
        return bool(len(known.values) > NEARLY_ALL * known.weights.sum())

    def _start_packing(self, max_bytes: int) -> None:
        short = fits(self._known.values)
        values, counts = self._known.filter(short)
        self._packed = IntegerCounter(self._spill)
        self._packed.add(sorted_run(pack(values), counts), max_bytes)
        self._known = self._known.filter(~short)

    def _spill_known(self) -> None:
        self._on_disk.add([ValueCounts(_as_bytes(self._known.values), self._known.counts)])
        self._known = empty_counts(self._kind)

    def _spans(self, duplicates: Sequence[BucketedText]) -> list[tuple[int, int]]:
        """A range of buckets for each part."""
        elsewhere = self._on_disk.size + (self._packed.total_bytes if self._packed else 0)
        sizes = sum((batch.sizes for batch in duplicates), np.full(BUCKETS, elsewhere / BUCKETS))
        part_bytes = np.clip(sizes.sum() / PARTS, PART_BYTES, MAX_GROWTH * PART_BYTES)
        _, firsts = np.unique(sizes.cumsum() // part_bytes, return_index=True)
        return list(pairwise([*firsts.tolist(), BUCKETS]))

    def _load(self, totals: Loader, unique: Sequence[SpilledChunk]) -> ValueCounts:
        batches = (chunk.load() for chunk in unique)
        typed = (ValueCounts(_from_bytes(values, self._kind), counts) for values, counts in batches)
        return concat_counts([totals(), *typed])

    def _with_packed(self, batch: ValueCounts, first: int, stop: int) -> ValueCounts:
        """`batch` and the short values whose packed form falls in these buckets."""
        if not self._packed:
            return batch
        low, end = ((bucket << 64 - BUCKET_BITS) - 2**63 for bucket in (first, stop))
        packed, counts = self._packed.between(low, end - 1)
        return concat_counts([ValueCounts(unpack(packed), counts), batch])


def _pack_short(
    chunks: Sequence[pa.Array], counter: IntegerCounter, max_bytes: int
) -> list[pa.Array]:
    """Count the short values in `counter`, and return the rest."""
    text, rest = concat_counts([ValueCounts(countable(chunk)) for chunk in chunks]).values, []
    if not (short := fits(text)).all():
        text, rest = text.filter(short), [text.filter(~short)]
    counter.add(count_packed(text), max_bytes)
    return rest


def _as_bytes(values: pa.Array) -> pa.Array:
    if values.type in (pa.string(), pa.binary()):
        return values.view(pa.binary())
    return values.view(pa.binary(values.type.byte_width)).cast(pa.binary())


def _from_bytes(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind in (pa.string(), pa.binary()):
        return values.view(kind)
    return values.cast(pa.binary(kind.byte_width)).view(kind)
