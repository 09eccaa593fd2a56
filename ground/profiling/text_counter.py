"""Counting text: short values packed into integers, the rest in a hash table and then on disk."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ground.profiling.cells import countable
from ground.profiling.hash_counts import Bag, bag_of, concatenated, empty_bag, merged
from ground.profiling.integer_counter import IntegerCounter, run_of
from ground.profiling.short_text import count_packed, fits, pack, unpack
from ground.profiling.spill import Spill
from ground.profiling.spilled_text import BUCKET_BITS, BUCKETS, Bucketed, Piece, Pile
from ground.tables.buffers import size_of
from ground.tables.table import chunked_by_size
from ground.tables.threads import in_parallel

# Text that is loaded at once.
PART_BYTES = 2 << 20
# A part reads a slice of every spilled bag. Past so many, parts grow, to keep slices worth a read.
PARTS, MOST_GROWTH = 256, 4
# Packing beats hashing for this many cells, if nearly all are short.
PACKING_CELLS = 32_768
PACKING_SHARE = 0.8
# If the values that fill this share of the room are nearly all distinct, the rest will be too.
TELLING_SHARE, NEARLY_ALL = 0.25, 0.95


class TextCounter:
    """The counts of any amount of text, of which only a little is held in memory.

    Values of a fixed width, such as long decimals, are counted as their bytes.
    """

    def __init__(self, kind: pa.DataType, spill: Spill) -> None:
        self._kind = kind
        self._spill = spill
        self._known = empty_bag(kind)
        self._pile = Pile(spill)
        self._packed: IntegerCounter | None = None  # once there is one, it has every short value
        self._repeats = True

    @property
    def held_bytes(self) -> int:
        return self._known.size() + (self._packed.held_bytes if self._packed else 0)

    @property
    def spilled(self) -> bool:
        return bool(self._pile.pieces or (self._packed and self._packed.spilled))

    def add(self, chunks: Sequence[pa.Array], room: int) -> None:
        """Count these too, and spill the counts if they take more than `room` bytes."""
        if not self._packed and self._gains_by_packing(chunks):
            self._start_packing(room)
        if self._packed:
            chunks = _pack_short(chunks, self._packed, room)
        if not chunks:
            return
        if self._repeats and self._would_overflow(chunks, room):
            self._repeats = False
            self._spill_known()
        if not self._repeats:
            self._pile.add([Bag(_as_bytes(countable(chunk))) for chunk in chunks])
            return
        self._known = known = merged(self._known, [bag_of(chunk) for chunk in chunks])
        if known.size() > room:
            # Where values seldom repeat, counting them before they spill is wasted work.
            self._repeats = known.weights.sum() >= 2 * len(known.values)
            self._spill_known()

    def parts(self) -> list[Callable[[], Bag]]:
        """End the count. Each result loads the totals of a fair share of the values."""
        if not self.spilled:
            whole = self._with_packed(self._known, 0, BUCKETS)
            return [lambda: whole]
        self._spill_known()
        repeats = self._pile.sift()

        def total(span: tuple[int, int]) -> Callable[[], Bag]:
            # In turn, as one very common value makes the slices far larger than their totals.
            read = (bag.read(*span) for bag in repeats)
            slices = chunked_by_size(read, Bag.size, MOST_GROWTH * PART_BYTES)
            values, counts = reduce(merged, slices, empty_bag(pa.binary()))
            bag = self._with_packed(Bag(_from_bytes(values, self._kind), counts), *span)
            return bag.stored(self._spill)

        totals = in_parallel(total, self._spans(repeats))
        shares = self._pile.shares(len(totals))
        return [partial(self._load, *part) for part in zip(totals, shares, strict=True)]

    def _gains_by_packing(self, chunks: Sequence[pa.Array]) -> bool:
        if sum(map(len, chunks)) < PACKING_CELLS or self._pile.pieces:
            return False
        return bool(chunks[0].type == pa.string() and fits(chunks[0]).mean() > PACKING_SHARE)

    def _would_overflow(self, chunks: Sequence[pa.Array], room: int) -> bool:
        """Known without hashing them, for which Arrow takes ten times the room of the values."""
        known = self._known
        if known.size() < TELLING_SHARE * room or known.size() + sum(map(size_of, chunks)) <= room:
            return False
        return bool(len(known.values) > NEARLY_ALL * known.weights.sum())

    def _start_packing(self, room: int) -> None:
        short = fits(self._known.values)
        values, counts = self._known.filter(short)
        self._packed = IntegerCounter(self._spill)
        self._packed.add(run_of(pack(values), counts), room)
        self._known = self._known.filter(~short)

    def _spill_known(self) -> None:
        self._pile.add([Bag(_as_bytes(self._known.values), self._known.counts)])
        self._known = empty_bag(self._kind)

    def _spans(self, repeats: Sequence[Bucketed]) -> list[tuple[int, int]]:
        """A range of buckets for each part."""
        elsewhere = self._pile.size + (self._packed.total_bytes if self._packed else 0)
        sizes = sum((bag.sizes for bag in repeats), np.full(BUCKETS, elsewhere / BUCKETS))
        part_bytes = np.clip(sizes.sum() / PARTS, PART_BYTES, MOST_GROWTH * PART_BYTES)
        _, firsts = np.unique(sizes.cumsum() // part_bytes, return_index=True)
        return list(pairwise([*firsts.tolist(), BUCKETS]))

    def _load(self, totals: Callable[[], Bag], singles: Sequence[Piece]) -> Bag:
        bags = (piece.load() for piece in singles)
        typed = (Bag(_from_bytes(values, self._kind), counts) for values, counts in bags)
        return concatenated([totals(), *typed])

    def _with_packed(self, bag: Bag, first: int, stop: int) -> Bag:
        """`bag` and the short values whose packed form falls in these buckets."""
        if not self._packed:
            return bag
        low, end = ((bucket << 64 - BUCKET_BITS) - 2**63 for bucket in (first, stop))
        packed, counts = self._packed.between(low, end - 1)
        return concatenated([Bag(unpack(packed), counts), bag])


def _pack_short(chunks: Sequence[pa.Array], tally: IntegerCounter, room: int) -> list[pa.Array]:
    """Count the short values in `tally`, and return the rest."""
    text, rest = concatenated([Bag(countable(chunk)) for chunk in chunks]).values, []
    if not (short := fits(text)).all():
        text, rest = text.filter(short), [text.filter(~short)]
    tally.add(count_packed(text), room)
    return rest


def _as_bytes(values: pa.Array) -> pa.Array:
    if values.type in (pa.string(), pa.binary()):
        return values.view(pa.binary())
    return values.view(pa.binary(values.type.byte_width)).cast(pa.binary())


def _from_bytes(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind in (pa.string(), pa.binary()):
        return values.view(kind)
    return values.cast(pa.binary(kind.byte_width)).view(kind)
