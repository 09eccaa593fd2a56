"""Typed spaces of records: what the store keeps beside the graph, and may replace or delete."""

import builtins
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Generic, Protocol, TypeVar

from ground.model.codec import decode
from ground.storage.ports import GraphStore

T = TypeVar("T")
U = TypeVar("U")

MAX_SCAN_RECORDS, MAX_SCAN_BYTES = 2000, 32 << 20  # in memory at once


class Viewer(Protocol):
    """A caller from whom access rules hide something."""

    def hidden(self, ids: Iterable[str]) -> set[str]:
        """Those of these item or version ids that the caller may not see."""

    def hides_name(self, name: str) -> bool:
        """Whether a name or a URI belongs to something that the caller may not see."""

    def hides_source(self, name: str) -> bool:
        """Whether the caller may not see a source."""


class FixedAudience(Enum):
    """Who may see a record that is about no item in particular."""

    EVERYONE = "everyone"
    ADMINS = "admins"  # and Ground's own background work, which no access rule limits


EVERYONE, ADMINS = FixedAudience.EVERYONE, FixedAudience.ADMINS


@dataclass(frozen=True, slots=True)
class ReadersOf(Generic[T]):
    """A record is visible to those who may see every item and version that it is about.

    `key` has the positions of the ids among the lines of the record's key. `value` lists the ids
    in its value. `redact` removes what the rest of a visible record says about hidden things.
    """

    key: tuple[int, ...] = ()
    value: Callable[[T], Iterable[str | None]] | None = None
    redact: Callable[[T, Viewer], T] | None = None


@dataclass(frozen=True, slots=True)
class Space(Generic[T]):
    """Records of one type. Its name and the type's fields are part of the stored format."""

    name: str
    type: type[T]
    visible_to: FixedAudience | ReadersOf[T] = field(kw_only=True)

    def read_as(self, narrower: "builtins.type[U]") -> "Space[U]":
        """The same records, decoding only the fields that a narrower type has."""
        return Space(self.name, narrower, visible_to=ADMINS)  # only the declared space is consulted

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
        after, size = (
            batch[-1][0],
            max(1, min(4 * size, MAX_SCAN_RECORDS, MAX_SCAN_BYTES // largest)),
        )
