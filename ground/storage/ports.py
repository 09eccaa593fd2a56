"""What the catalog needs from a graph store, an index and a queue.

Lookups take many ids at once and leave out those that they do not find. `at` is a commit's number:
the answer is what it would have been just after that commit. Text is ordered by code point.
An adapter raises Unavailable when its server or disk fails, and lets no driver's error out.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

from ground.model.errors import Unavailable
from ground.model.graph import Change, Commit, End, Item, Kind, Version
from ground.model.messages import DeadLetter, Message, QueueStatus
from ground.model.observation import Outcome, Reading, ReadTask
from ground.model.search import Hit, IndexDocument, IndexQuery

Read = Callable[[ReadTask], Reading]
Record = Callable[[list[Reading]], Sequence[Sequence[Outcome]]]


class IndexDown(Unavailable):
    """The index's server cannot be reached. Writes go on, and it catches up when it is back."""


class GraphStore(Protocol):
    """The only source of truth: items, versions, the change log, and keyed records."""

    def commit(self, changes: Iterable[Change]) -> list[Commit]:
        """Durably apply all of `changes` in order, or none. Returns their log entries.

        Raises StaleHead if an item's heads or an expected record differ, or a new key is taken.
        """

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        """Items by id, with their present heads."""

    def find(self, kind: Kind, keys: Collection[str]) -> dict[str, Item]:
        """Items by key."""

    def scan(
        self, kind: Kind, type: str | None, after: str, limit: int, at: int | None = None
    ) -> list[Item]:
        """Items of a kind, and of a type if one is given, in order of key."""

    def versions(self, ids: Collection[str]) -> dict[str, Version]:
        """Versions by id."""

    def latest(self, items: Collection[str], at: int | None = None) -> dict[str, Version]:
        """Each item's newest version, at a cost that does not grow with its history."""

    def history(
        self, item: str, before: str | None = None, limit: int | None = None, at: int | None = None
    ) -> list[Version]:
        """An item's versions, newest first, from the one made just before version `before`."""

    def histories(self, items: Collection[str], limit: int) -> dict[str, list[Version]]:
        """The start of each item's `history`."""

    def edges(self, kind: Kind, end: End, items: Collection[str]) -> list[tuple[Item, Version]]:
        """The edges that have one of `items` at `end`, each with its newest version."""

    def edge_versions(self, end: End, versions: Collection[str]) -> list[Version]:
        """The versions of edges whose span at `end` starts with one of `versions`, oldest first."""

    def log(self, after: int, limit: int, *, glance: bool = False) -> list[Commit]:
        """Entries of the change log, in order.

        A `glance` never waits for a writer, but what its entries name may not yet be readable.
        """

    def last_commit(self, time: datetime | None = None) -> int:
        """The number of the last commit, or of the last one made by `time`. Zero if none."""

    def records(self, space: str, keys: Collection[str]) -> dict[str, bytes]:
        """Records by key. A record is JSON."""

    def scan_records(
        self, space: str, prefix: str, after: str, limit: int
    ) -> list[tuple[str, bytes]]:
        """The records whose keys start with `prefix`, in order of key."""

    def spaces(self) -> list[str]:
        """The names of the spaces that hold records, in order."""

    def rewrite(self, versions: Collection[Version]) -> None:
        """Replace stored versions with these, which differ only in their tags."""

    def compact(self) -> None:
        """Rid the store's files of what was replaced or deleted, where a client can."""

    def snapshot(self) -> AbstractContextManager[None]:
        """A block in which this thread's reads all see one state, or which raises Conflict."""

    def faults(self) -> list[str]:
        """Any damage below the model, in sentences."""

    def close(self) -> None: ...


class Index(Protocol):
    """Text, tags and sketches of the present items. It follows the log, and can be rebuilt."""

    def position(self) -> int:
        """The number of the last commit that it reflects."""

    def update(
        self, documents: Sequence[IndexDocument], gone: Collection[str], position: int, last: bool
    ) -> None:
        """Replace and delete documents, as read after commit `position`. Searchable on return.

        The `last` update for a position moves the index there. Once there, it is not set back by
        an update for that position or an earlier one.
        """

    def search(self, query: IndexQuery, limit: int) -> list[Hit]:
        """The first matches, in order of `Document.place`."""

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[tuple[str, int, int]]]:
        """For each list of hashes, the item, slot and shared count of those that share most.

        A tie goes by the items' names.
        """

    def indexed(self) -> Iterator[tuple[str, str]]:
        """The id and version of every document."""

    def rebuild(self) -> AbstractContextManager["Index"]:
        """An empty index to fill, which takes this one's place if the block ends well."""

    def close(self) -> None: ...


class Queue(Protocol):
    """The way from a crawl to workers on its own machine."""

    def process(
        self, tasks: Sequence[ReadTask], read: Read, record: Record
    ) -> Iterator[Sequence[Outcome]]:
        """Have every task read and recorded, yielding each one's outcomes once it is committed."""

    def close(self) -> None: ...


class Consumer(Protocol):
    """One worker's share of a broker's lanes. It belongs to one thread."""

    def receive(self, limit: int, seconds: float) -> list[Message]:
        """The next messages. Those that a worker had when it stopped come one at a time."""

    def acknowledge(self) -> None:
        """Never deliver again what `receive` last returned."""

    def leads(self) -> bool:
        """Whether this is the one worker that does the chores."""


class Broker(Protocol):
    """The way from a crawl to workers on any machine. A message is delivered at least once.

    What is sent is durable on return, and has at most MAX_MESSAGE_BYTES.
    """

    def send(self, messages: Iterable[tuple[str, bytes]]) -> None:
        """Queue keys and values. Those with one key go down one lane."""

    def send_to_all(self, value: bytes) -> None:
        """Queue a message at the end of every lane."""

    def subscribe(self) -> AbstractContextManager[Consumer]:
        """Join the workers."""

    def bury(self, message: Message, cause: str) -> None:
        """Keep a message as a dead letter."""

    def dead_letters(self) -> list[DeadLetter]:
        """Those not yet replayed, oldest first."""

    def replay(self) -> list[DeadLetter]:
        """Queue every dead letter again, and return them. One that has expired is dropped."""

    def announce(self, entries: Iterable[tuple[int, bytes]]) -> None:
        """Append to the feed that other programs follow, each value with a position."""

    def announced(self) -> int:
        """The position of the feed's last entry. Zero if none."""

    def status(self) -> QueueStatus: ...

    def close(self) -> None: ...
