"""Typed spaces of records: what the store keeps beside the graph, and may replace or delete."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from ground.model.codec import decode
from ground.storage.ports import GraphStore

T = TypeVar("T")

SCAN_BATCH = 2000


@dataclass(frozen=True, slots=True)
class Space(Generic[T]):
    """Records of one type. Its name and the type's fields are part of the stored format."""

    name: str
    type: type[T]

    def get(self, store: GraphStore, key: str) -> T | None:
        return self.many(store, [key]).get(key)

    def many(self, store: GraphStore, keys: Collection[str]) -> dict[str, T]:
        found = store.records(self.name, keys) if keys else {}
        return {key: decode(value, self.type) for key, value in found.items()}

    def scan(self, store: GraphStore, prefix: str = "", after: str = "") -> Iterator[tuple[str, T]]:
        """The records whose keys start with `prefix`, in order of key."""
        for key, value in scan_raw(store, self.name, prefix, after):
            yield key, decode(value, self.type)


def scan_raw(
    store: GraphStore, space: str, prefix: str = "", after: str = ""
) -> Iterator[tuple[str, bytes]]:
    """Records as JSON. Batches start small, since a reader may stop early or records be large."""
    size = 16
    while True:
        batch = store.scan_records(space, prefix, after, size)
        yield from batch
        if len(batch) < size:
            return
        largest = max(len(value) for _, value in batch)
        after, size = batch[-1][0], max(1, min(4 * size, SCAN_BATCH, (32 << 20) // largest))
