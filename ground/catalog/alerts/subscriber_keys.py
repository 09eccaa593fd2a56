"""Finding a subscriber's records. Their name may be spelled in any letter case."""

from collections.abc import Iterator
from heapq import merge
from typing import TypeVar

from ground.catalog.core.space import Space
from ground.storage.ports import GraphStore

T = TypeVar("T")


def key_prefix(subscriber: str) -> str:
    """How the key of a subscriber's new record begins."""
    return f"{subscriber.casefold()}\n"


def records_of(store: GraphStore, space: Space[T], subscriber: str) -> Iterator[tuple[str, T]]:
    """A subscriber's records, in order of what follows the name in their keys."""
    scans = (space.scan(store, prefix) for prefix in _stored_prefixes(store, space, subscriber))
    return merge(*scans, key=lambda record: after_name(record[0]))


def after_name(key: str) -> str:
    return key.partition("\n")[2]


def _stored_prefixes(store: GraphStore, space: Space[T], subscriber: str) -> Iterator[str]:
    """Format 1 kept a name as it was typed. This reads one key for each name with its initial."""
    wanted = key_prefix(subscriber)
    for initial in sorted({subscriber[:1], wanted[0], wanted[0].upper()}):
        after = ""
        while first := store.scan_records(space.name, initial, after, 1):
            name = first[0][0].partition("\n")[0]
            if key_prefix(name) == wanted:
                yield f"{name}\n"
            after = f"{name}\v"  # the character after a newline, so past all of this name's keys
