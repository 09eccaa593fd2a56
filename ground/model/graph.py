"""The Common Ground metamodel: items, their immutable versions, and the commits that add them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from ground.model.codec import encode
from ground.model.tags import RESERVED, Tags

Kind = Literal["node", "edge", "graph", "structure", "lineage_edge", "lineage_graph"]
End = Literal["source", "target"]

EDGE_KINDS: tuple[Kind, ...] = ("edge", "lineage_edge")
MEMBER_KINDS: Mapping[Kind, Kind] = {"graph": "edge", "lineage_graph": "lineage_edge"}

RecordKey = tuple[str, str]  # a space, and a key within it


@dataclass(frozen=True, slots=True)
class Item:
    """Anything that has versions. Its `key` is unique within its kind.

    `type` says what a node or graph stands for, such as "dataset", "principal" or "workflow",
    or how an edge relates its ends. `source` and `target` are the items at an edge's ends.
    `heads` are the versions that nothing follows, newest first.
    """

    id: str
    kind: Kind
    key: str
    type: str | None = None
    source: str | None = None
    target: str | None = None
    heads: tuple[str, ...] = ()

    @property
    def is_internal(self) -> bool:
        """Whether it is internal to Ground, so that users cannot write it or search for it."""
        return self.key.startswith(RESERVED) or (self.type or "").startswith(RESERVED)


@dataclass(frozen=True, slots=True)
class Span:
    """The versions at one end of an edge: `first`, and those made after it, up to `last`."""

    first: str
    last: str | None = None


@dataclass(frozen=True, slots=True)
class Reference:
    """Where an external item lives, and the parameters that it is asked for with."""

    uri: str
    parameters: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Draft:
    """A version before its commit.

    `structure` is the structure version that its tags obey. An edge's version covers a `source`
    and a `target` span. A graph's version has `members`, which are versions of edges.
    """

    id: str
    item: str
    parents: tuple[str, ...]
    tags: Tags
    removed: bool = False
    structure: str | None = None
    reference: Reference | None = None
    source: Span | None = None
    target: Span | None = None
    members: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Version(Draft):
    """One state of an item, which never changes. Removal is a version too."""

    commit: int
    time: datetime
    author: str


@dataclass(frozen=True, slots=True)
class Commit:
    """An entry of the change log. Numbers rise by one, and times always increase.

    `items` holds every item that it created, versioned or analysed again. An `interim` one is a
    batch of a crawl that has yet to end.
    """

    number: int
    time: datetime
    author: str
    items: tuple[str, ...]
    created: tuple[str, ...]
    versions: tuple[str, ...]
    interim: bool = False


class HeadMove(NamedTuple):
    """The heads that an item must have for a change to apply, and those that it then gets."""

    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Change:
    """All that one commit writes.

    `items` are new, and come with their heads; `moves` has the heads of older items. A record
    whose value is None is deleted, or in `expected` must be absent. `touched` names items whose
    records changed. `time` is set only by an import.
    """

    author: str
    items: Sequence[Item] = ()
    drafts: Sequence[Draft] = ()
    moves: Mapping[str, HeadMove] = field(default_factory=dict)
    records: Mapping[RecordKey, bytes | None] = field(default_factory=dict)
    expected: Mapping[RecordKey, bytes | None] = field(default_factory=dict)
    touched: Sequence[str] = ()
    time: datetime | None = None
    interim: bool = False

    @property
    def logged(self) -> bool:
        """Whether it gets an entry in the change log. Pure bookkeeping does not."""
        return bool(self.items or self.drafts or self.touched)

    def entry(self, last_number: int, last_time: datetime) -> Commit:
        """Its log entry. Its time is after the last entry's, even if the clock stepped back."""
        time = max(self.time or datetime.now(UTC), last_time + timedelta(microseconds=1))
        created = tuple([item.id for item in self.items])
        items = tuple(dict.fromkeys([*created, *self.moves, *self.touched]))
        versions = tuple([draft.id for draft in self.drafts])
        return Commit(last_number + 1, time, self.author, items, created, versions, self.interim)

    def bodies(self, commit: Commit) -> list[bytes]:
        """Each draft as the JSON of its Version. Splicing bytes avoids building each Version."""
        shared = encode({"commit": commit.number, "time": commit.time, "author": commit.author})
        tail = b"," + shared[1:]
        return [encode(draft)[:-1] + tail for draft in self.drafts]


def heads_after(heads: tuple[str, ...], draft: Draft) -> tuple[str, ...]:
    """An item's heads once `draft` is added."""
    if heads == draft.parents:
        return (draft.id,)
    return (draft.id, *(head for head in heads if head not in draft.parents))


def heads_of(history: Iterable[Draft]) -> tuple[str, ...]:
    """The heads at the end of a history, which is given oldest first."""
    heads: tuple[str, ...] = ()
    for draft in history:
        heads = heads_after(heads, draft)
    return heads
