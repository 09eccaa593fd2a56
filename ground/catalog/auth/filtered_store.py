"""The store and the index, as a caller sees them from whom something is hidden.

Operations are given these in place of the real ones, so none of them has a rule to remember.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from typing import NoReturn, TypeVar

from ground.catalog.auth.record_filters import visible_records, visible_version
from ground.catalog.auth.visibility import Visibility
from ground.catalog.search.indexing import catch_up
from ground.model.errors import Forbidden
from ground.model.graph import Change, Commit, End, Item, Kind, Version
from ground.model.search import Hit, IndexDocument, IndexQuery
from ground.storage.ports import GraphStore, Index

T = TypeVar("T")

WIDENING = 4  # how many times more to fetch, when too few of the last lot could be shown


class FilteredStore:
    """Implements GraphStore. What is hidden is not there, and cannot be written over."""

    def __init__(self, store: GraphStore, visibility: Visibility) -> None:
        self._store = store
        self._visibility = visibility

    def commit(self, changes: Iterable[Change]) -> list[Commit]:
        checked = list(changes)
        if any(map(self._clashes, checked)):
            raise Forbidden("This would change something that you may not see. Ask an admin.")
        return self._store.commit(checked)

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        return {item.id: item for item in self._items(self._store.items(ids).values())}

    def find(self, kind: Kind, keys: Collection[str]) -> dict[str, Item]:
        return {item.key: item for item in self._items(self._store.find(kind, keys).values())}

    def scan(
        self, kind: Kind, type: str | None, after: str, limit: int, at: int | None = None
    ) -> list[Item]:
        return _filled(lambda n: self._store.scan(kind, type, after, n, at), self._items, limit)

    def versions(self, ids: Collection[str]) -> dict[str, Version]:
        return {v.id: v for v in self._versions(self._store.versions(ids).values())}

    def latest(self, items: Collection[str], at: int | None = None) -> dict[str, Version]:
        return {v.item: v for v in self._versions(self._store.latest(items, at).values())}

    def history(
        self, item: str, before: str | None = None, limit: int | None = None, at: int | None = None
    ) -> list[Version]:
        return self._versions(self._store.history(item, before, limit, at))

    def histories(self, items: Collection[str], limit: int) -> dict[str, list[Version]]:
        hidden = self._visibility.hidden(items)
        found = self._store.histories([item for item in items if item not in hidden], limit)
        return {item: self._versions(versions) for item, versions in found.items()}

    def edges(self, kind: Kind, end: End, items: Collection[str]) -> list[tuple[Item, Version]]:
        edges = self._store.edges(kind, end, items)
        hidden = self._visibility.hidden(edge.id for edge, _ in edges)
        return [(edge, version) for edge, version in edges if edge.id not in hidden]

    def edge_versions(self, end: End, versions: Collection[str]) -> list[Version]:
        return self._versions(self._store.edge_versions(end, versions))

    def log(self, after: int, limit: int, *, glance: bool = False) -> list[Commit]:
        """Followers count on every number, so an entry of only hidden things stays, empty."""
        commits = self._store.log(after, limit, glance=glance)
        hidden = self._visibility.hidden(id for c in commits for id in (*c.items, *c.versions))

        def shown(commit: Commit) -> Commit:
            lists = commit.items, commit.created, commit.versions
            items, created, versions = (tuple(i for i in ids if i not in hidden) for ids in lists)
            author = commit.author if items else ""
            return replace(commit, author=author, items=items, created=created, versions=versions)

        return list(map(shown, commits))

    def last_commit(self, time: datetime | None = None) -> int:
        return self._store.last_commit(time)

    def records(self, space: str, keys: Collection[str]) -> dict[str, bytes]:
        found = list(self._store.records(space, keys).items())
        return dict(visible_records(self._visibility, space, found))

    def scan_records(
        self, space: str, prefix: str, after: str, limit: int
    ) -> list[tuple[str, bytes]]:
        return _filled(
            lambda count: self._store.scan_records(space, prefix, after, count),
            lambda found: visible_records(self._visibility, space, found),
            limit,
        )

    def spaces(self) -> list[str]:
        return self._store.spaces()

    def rewrite(self, versions: Collection[Version]) -> None:
        _for_admins()

    def compact(self) -> None:
        self._store.compact()

    def snapshot(self) -> AbstractContextManager[None]:
        return self._store.snapshot()

    def faults(self) -> list[str]:
        _for_admins()

    def close(self) -> None:
        """The store is not this view's to close."""

    def _items(self, items: Collection[Item]) -> list[Item]:
        hidden = self._visibility.hidden(item.id for item in items)
        return [item for item in items if item.id not in hidden]

    def _versions(self, versions: Collection[Version]) -> list[Version]:
        hidden = self._visibility.hidden(version.item for version in versions)
        return [visible_version(self._visibility, v) for v in versions if v.item not in hidden]

    def _clashes(self, change: Change) -> bool:
        """Whether it writes over anything of which its author saw less than the whole."""
        store = self._store
        for space in {space for space, _ in change.records}:
            keys = [key for name, key in change.records if name == space]
            if self.records(space, keys) != store.records(space, keys):
                return True
        for kind in {item.kind for item in change.items}:
            taken = store.find(kind, [item.key for item in change.items if item.kind == kind])
            if self._visibility.hidden(item.id for item in taken.values()):
                return True
        heads = store.latest(change.moves).values()
        return self._versions(heads) != list(heads)


class FilteredIndex:
    """Implements Index. It catches up from the whole store, never from a view of it."""

    def __init__(self, index: Index, store: GraphStore, visibility: Visibility) -> None:
        self._index, self._store, self._visibility = index, store, visibility

    def position(self) -> int:
        return catch_up(self._store, self._index).position()

    def update(
        self, documents: Sequence[IndexDocument], gone: Collection[str], position: int, last: bool
    ) -> None:
        catch_up(self._store, self._index)

    def search(self, query: IndexQuery, limit: int) -> list[Hit]:
        def shown(hits: list[Hit]) -> list[Hit]:
            hidden = self._visibility.hidden(hit.id for hit in hits)
            return [hit for hit in hits if hit.id not in hidden]

        return _filled(lambda count: self._index.search(query, count), shown, limit)

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[tuple[str, int, int]]]:
        wanted = limit
        while True:
            answers = self._index.overlaps(queries, wanted)
            hidden = self._visibility.hidden(id for answer in answers for id, _, _ in answer)
            shown = [[one for one in answer if one[0] not in hidden] for answer in answers]
            if all(len(a) < wanted or len(s) >= limit for a, s in zip(answers, shown, strict=True)):
                return [some[:limit] for some in shown]
            wanted *= WIDENING

    def indexed(self) -> Iterator[tuple[str, str]]:
        _for_admins()

    def rebuild(self) -> AbstractContextManager[Index]:
        _for_admins()

    def close(self) -> None:
        """The index is not this view's to close."""


def _filled(
    fetch: Callable[[int], list[T]], shown: Callable[[list[T]], list[T]], limit: int
) -> list[T]:
    """The first `limit` that may be shown. A short answer must mean that there are no more."""
    wanted = limit
    while len(kept := shown(found := fetch(wanted))) < limit and len(found) == wanted:
        wanted *= WIDENING
    return kept[:limit]


def _for_admins() -> NoReturn:
    raise Forbidden("This needs the admin role.")
