"""What the catalog needs from a graph store, an index and a queue.

A lookup takes many ids at once, and leaves out those that it does not find. `at` is a commit's
number: the answer is the one that held just after that commit. Text is ordered by code point. An
adapter raises Unavailable when its server or disk fails, and never a driver's own error.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

from ground.model.errors import Unavailable
from ground.model.graph import Change, Commit, End, Item, Kind, Version
from ground.model.messages import Chunks, DeadLetter, Message, QueueStatus
from ground.model.observation import Outcome, ReadResult, ReadTask
from ground.model.search import (
    Candidate,
    Hit,
    IndexDocument,
    IndexQuery,
    QueryTerm,
    RankQuery,
    TermCounts,
)

Overlap = tuple[str, int, int]  # item, slot, and the number of shared hashes
Read = Callable[[ReadTask], ReadResult]
Record = Callable[[list[ReadResult]], Sequence[Sequence[Outcome]]]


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
        """Each item's newest `limit` versions, newest first."""

    def edges(self, kind: Kind, end: End, items: Collection[str]) -> list[tuple[Item, Version]]:
        """The edges that have one of `items` at `end`, each with its newest version."""

    def edge_versions(self, end: End, versions: Collection[str]) -> list[Version]:
        """The versions of edges whose span at `end` starts with one of `versions`, oldest first."""

    def log(self, after: int, limit: int, *, no_wait: bool = False) -> list[Commit]:
        """Entries of the change log, in order.

        With `no_wait` it waits for no writer, so an entry's versions may not be readable yet.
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
        """Erase replaced and deleted data from the store's files, if a client can do that."""

    def snapshot(self) -> AbstractContextManager[None]:
        """A block in which this thread's reads all see one state, or which raises Conflict."""

    def faults(self) -> list[str]:
        """A sentence for each kind of corruption found in the storage itself."""

    def close(self) -> None: ...


class Index(Protocol):
    """Text, tags and sketches of the present items. It follows the log, and can be rebuilt."""

    def position(self) -> int:
        """The number of the last commit that it reflects."""

    def update(
        self, documents: Sequence[IndexDocument], gone: Collection[str], position: int, last: bool
    ) -> None:
        """Replace and delete documents, as read after commit `position`. Searchable on return.

        A position may take several updates, and the `last` one advances the index to it. From then
        on, an update for that position or an earlier one is ignored.
        """

    def search(self, query: IndexQuery, limit: int) -> list[Hit]:
        """The first matches, in order of `IndexDocument.place`."""

    def counts(self, groups: Sequence[Sequence[QueryTerm]]) -> TermCounts:
        """How many documents have any of each group's ranking terms."""

    def rank(self, query: RankQuery, limit: int) -> list[Candidate]:
        """The documents that score most, and among equals in order of `IndexDocument.place`."""

    def nearest(self, vector: bytes, scope: IndexQuery, limit: int) -> list[tuple[str, float]]:
        """The ids of the documents whose vectors are nearest, with their cosines, best first.

        `scope` has no terms. Among many documents, the answer may be approximate.
        """

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[Overlap]]:
        """For each query, the stored lists of hashes that share the most hashes with it.

        Ties are broken by the items' names.
        """

    def indexed(self) -> Iterator[tuple[str, str]]:
        """The id and version of every document."""

    def rebuild(self) -> AbstractContextManager["Index"]:
        """An empty index to fill, which replaces this one unless the block raises."""

    def close(self) -> None: ...


class Queue(Protocol):
    """Hands a crawl's tasks to workers on the same machine."""

    def process(
        self, tasks: Sequence[ReadTask], read: Read, record: Record
    ) -> Iterator[Sequence[Outcome]]:
        """Have every task read and recorded, yielding each one's outcomes once it is committed."""

    def close(self) -> None: ...


class Consumer(Protocol):
    """One worker's share of a broker's partitions. It belongs to one thread."""

    def receive(self, limit: int, seconds: float) -> list[Message]:
        """The next messages. Those left unacknowledged by a dead worker come one at a time."""

    def acknowledge(self) -> None:
        """Never deliver again what `receive` last returned."""

    def release(self) -> None:
        """Leave what `receive` last returned for another worker, as if it had not been received."""

    def is_leader(self) -> bool:
        """Whether this is the leader: the one worker that publishes the change log."""


class Broker(Protocol):
    """Hands a crawl's tasks to workers on any machine. A message is delivered at least once.

    A message is durable once it is sent, and has at most MAX_MESSAGE_BYTES.
    """

    def send(self, messages: Iterable[tuple[str, bytes]]) -> None:
        """Queue keys and values. Those with one key go to one partition."""

    def send_to_all(self, value: bytes) -> None:
        """Queue a message at the end of every partition."""

    def put_chunks(self, chunks: Iterable[bytes]) -> Chunks:
        """Keep some messages outside the queue, for as long as those in it."""

    def get_chunks(self, chunks: Chunks) -> Iterator[bytes]:
        """Read them back in order. Raises Unreadable if they have expired."""

    def subscribe(self) -> AbstractContextManager[Consumer]:
        """Join the workers' consumer group."""

    def dead_letter(self, message: Message, cause: str) -> None:
        """Keep a message as a dead letter."""

    def dead_letters(self) -> list[DeadLetter]:
        """The dead letters not yet replayed, oldest first."""

    def replay(self) -> list[DeadLetter]:
        """Queue every dead letter again, and return them. One that has expired is dropped."""

    def publish(self, entries: Iterable[tuple[int, bytes]]) -> None:
        """Append (position, value) entries to the change feed that other programs follow."""

    def published(self) -> int:
        """The position of the feed's last entry. Zero if none."""

    def status(self) -> QueueStatus: ...

    def close(self) -> None: ...
