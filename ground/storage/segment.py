"""An immutable inverted index from 64-bit hashes to the lists that hold them, as sorted arrays."""

import heapq
import mmap
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from ground.storage.ports import Overlap

Entry = tuple[str, Sequence[bytes]]  # an item's name, and its lists of hashes by slot
Ranked = tuple[int, bytes, bytes, int]  # sorts best first: -shared hashes, name, item, slot

HASH = np.dtype("<u8")


@dataclass(frozen=True, slots=True)
class Segment:
    """Items are sorted by name. Lists are numbered in order of item, then of slot."""

    hashes: NDArray[np.uint64]  # sorted
    starts: NDArray[np.int64]  # the number of each item's first list, then the count of lists
    by_id: NDArray[np.int64]  # the order that sorts `items`
    lists: NDArray[np.int32]  # the list that holds each hash
    items: NDArray[np.bytes_]
    names: NDArray[np.bytes_]

    @classmethod
    def build(cls, entries: Mapping[str, Entry]) -> Self:
        rows = sorted((name.encode(), id.encode(), slots) for id, (name, slots) in entries.items())
        names, items, by_item = zip(*rows, strict=True)
        slots = [slot for some in by_item for slot in some]
        hashes = np.frombuffer(b"".join(slots), HASH)
        sizes = [len(slot) // HASH.itemsize for slot in slots]
        lists = np.repeat(np.arange(len(slots), dtype=np.int32), sizes)
        starts, order, ids = np.cumsum([0, *map(len, by_item)]), hashes.argsort(), np.array(items)
        return cls(hashes[order], starts, ids.argsort(), lists[order], ids, np.array(names))

    @classmethod
    def open(cls, path: Path) -> Self:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return cls(*(_next_array(file, mapped) for _ in fields(cls)))

    def save(self, file: BinaryIO) -> None:
        for field in fields(self):
            np.save(file, getattr(self, field.name), allow_pickle=False)

    def positions(self, items: Sequence[str]) -> list[int]:
        """The positions of those `items` that are in this segment."""
        wanted = np.array([*map(str.encode, items)], np.bytes_)
        positions = self.by_id.take(self.items.searchsorted(wanted, sorter=self.by_id), mode="clip")
        return [int(position) for position in positions[self.items[positions] == wanted]]

    def entries(self, deleted: Sequence[int]) -> dict[str, Entry]:
        """What `build` was given, without the items at the `deleted` positions."""
        ends = np.bincount(self.lists, minlength=self.starts[-1]).cumsum().tolist()
        hashes = self.hashes[self.lists.argsort()]
        slots = [hashes[start:end].tobytes() for start, end in zip([0, *ends], ends, strict=False)]
        return {
            self.items[at].decode(): (
                self.names[at].decode(),
                slots[self.starts[at] : self.starts[at + 1]],
            )
            for at in set(range(len(self.items))).difference(deleted)
        }

    def overlaps(
        self, query: NDArray[np.uint64], deleted: Sequence[int], limit: int
    ) -> Iterator[Ranked]:
        """The `limit` live lists that share most with `query`, best first."""
        first, last = self.hashes.searchsorted(query), self.hashes.searchsorted(query, "right")
        held = first < last
        runs = zip(first[held].tolist(), last[held].tolist(), strict=True)
        if not (holders := [self.lists[start:end] for start, end in runs]):
            return
        counts = np.bincount(np.concatenate(holders, dtype=np.intp))
        lists = (counts > 0).nonzero()[0]
        if deleted:
            lists = lists[~np.isin(self._owners(lists), deleted)]
        ranks = lists - counts[lists] * len(counts)
        if len(ranks) > limit:
            ranks = np.partition(ranks, limit)[:limit]
        minus_shared, lists = np.divmod(np.sort(ranks), len(counts))
        owners = self._owners(lists)
        slots = lists - self.starts[owners]
        columns = minus_shared, self.names[owners], self.items[owners], slots
        yield from zip(*(column.tolist() for column in columns), strict=True)

    def _owners(self, lists: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.starts.searchsorted(lists, "right") - 1


def overlaps_in(
    segments: Sequence[tuple[Segment, Sequence[int]]], queries: Sequence[bytes], limit: int
) -> list[list[Overlap]]:
    """The best overlaps of each query over some segments, each with its deleted items."""
    answers = []
    for query in queries:
        hashes = np.array(sorted({*memoryview(query).cast("Q")}), HASH)
        found = [segment.overlaps(hashes, deleted, limit) for segment, deleted in segments]
        best = islice(heapq.merge(*found), limit)
        answers.append([(item.decode(), slot, -shared) for shared, _, item, slot in best])
    return answers


def _next_array(file: BinaryIO, mapped: mmap.mmap) -> NDArray[Any]:
    """A view of the array that `np.save` wrote at the file's position, which moves past it."""
    np.lib.format.read_magic(file)
    (length,), _, dtype = np.lib.format.read_array_header_1_0(file)
    array = np.frombuffer(mapped, dtype, length, file.tell())
    file.seek(array.nbytes, os.SEEK_CUR)
    return array
