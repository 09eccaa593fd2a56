"""Views of the store and the index that leave out what a caller may not see.

Operations get these in place of the real ones, so no operation checks access rules itself.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from typing import Any, NoReturn, TypeVar

from ground.catalog.auth.visibility import Visibility
from ground.catalog.core.records.registry import SPACES
from ground.catalog.core.space import EVERYONE, ReadersOf, Viewer
from ground.catalog.search.indexing import catch_up
from ground.model.codec import decode, encode
from ground.model.dataset import FOREIGN_KEYS, INPUTS, OUTPUTS
from ground.model.errors import Forbidden
from ground.model.foreign_keys import parse_foreign_keys
from ground.model.graph import Change, Commit, End, Item, Kind, Version
from ground.model.search import (
    Candidate,
    Hit,
    IndexDocument,
    IndexQuery,
    QueryTerm,
    RankQuery,
    TermCounts,
)
from ground.model.tags import Tags
from ground.storage.ports import GraphStore, Index

T = TypeVar("T")

OVERFETCH_FACTOR = 4  # how many times more to fetch, when too few results were visible
COUNTED_DOCUMENTS = 300  # each costs a check of its visibility


class FilteredStore:
    """Implements GraphStore. Hidden things seem not to exist, and cannot be overwritten."""

    def __init__(self, store: GraphStore, visibility: Visibility) -> None:
        self._store = store
        self._visibility = visibility

    def commit(self, changes: Iterable[Change]) -> list[Commit]:
        checked = list(changes)
        if any(map(self._overwrites_hidden, checked)):
            raise Forbidden("This would change something that you may not see. Ask an admin.")
        return self._store.commit(list(map(self._with_real_expectations, checked)))

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        return {item.id: item for item in self._visible_items(self._store.items(ids).values())}

    def find(self, kind: Kind, keys: Collection[str]) -> dict[str, Item]:
        return {
            item.key: item for item in self._visible_items(self._store.find(kind, keys).values())
        }

    def scan(
        self, kind: Kind, type: str | None, after: str, limit: int, at: int | None = None
    ) -> list[Item]:
        return _fetch_visible(
            lambda n: self._store.scan(kind, type, after, n, at), self._visible_items, limit
        )

    def versions(self, ids: Collection[str]) -> dict[str, Version]:
        return {v.id: v for v in self._visible_versions(self._store.versions(ids).values())}

    def latest(self, items: Collection[str], at: int | None = None) -> dict[str, Version]:
        return {v.item: v for v in self._visible_versions(self._store.latest(items, at).values())}

    def history(
        self, item: str, before: str | None = None, limit: int | None = None, at: int | None = None
    ) -> list[Version]:
        return self._visible_versions(self._store.history(item, before, limit, at))

    def histories(self, items: Collection[str], limit: int) -> dict[str, list[Version]]:
        hidden = self._visibility.hidden(items)
        found = self._store.histories([item for item in items if item not in hidden], limit)
        return {item: self._visible_versions(versions) for item, versions in found.items()}

    def edges(self, kind: Kind, end: End, items: Collection[str]) -> list[tuple[Item, Version]]:
        edges = self._store.edges(kind, end, items)
        hidden = self._visibility.hidden(edge.id for edge, _ in edges)
        return [(edge, version) for edge, version in edges if edge.id not in hidden]

    def edge_versions(self, end: End, versions: Collection[str]) -> list[Version]:
        return self._visible_versions(self._store.edge_versions(end, versions))

    def log(self, after: int, limit: int, *, no_wait: bool = False) -> list[Commit]:
        """A commit of only hidden things stays, empty, since readers need every commit number."""
        commits = self._store.log(after, limit, no_wait=no_wait)
        hidden = self._visibility.hidden(id for c in commits for id in (*c.items, *c.versions))

        def visible(commit: Commit) -> Commit:
            lists = commit.items, commit.created, commit.versions
            items, created, versions = (tuple(i for i in ids if i not in hidden) for ids in lists)
            author = commit.author if items else ""
            return replace(commit, author=author, items=items, created=created, versions=versions)

        return list(map(visible, commits))

    def last_commit(self, time: datetime | None = None) -> int:
        return self._store.last_commit(time)

    def records(self, space: str, keys: Collection[str]) -> dict[str, bytes]:
        found = list(self._store.records(space, keys).items())
        return dict(_visible_records(self._visibility, space, found))

    def scan_records(
        self, space: str, prefix: str, after: str, limit: int
    ) -> list[tuple[str, bytes]]:
        return _fetch_visible(
            lambda count: self._store.scan_records(space, prefix, after, count),
            lambda found: _visible_records(self._visibility, space, found),
            limit,
        )

    def spaces(self) -> list[str]:
        return self._store.spaces()

    def rewrite(self, versions: Collection[Version]) -> None:
        _require_admin()

    def compact(self) -> None:
        self._store.compact()

    def snapshot(self) -> AbstractContextManager[None]:
        return self._store.snapshot()

    def faults(self) -> list[str]:
        _require_admin()

    def close(self) -> None:
        """The store is not this view's to close."""

    def _visible_items(self, items: Collection[Item]) -> list[Item]:
        hidden = self._visibility.hidden(item.id for item in items)
        return [item for item in items if item.id not in hidden]

    def _visible_versions(self, versions: Collection[Version]) -> list[Version]:
        hidden = self._visibility.hidden(version.item for version in versions)
        return [_redact_version(self._visibility, v) for v in versions if v.item not in hidden]

    def _with_real_expectations(self, change: Change) -> Change:
        """Expect the unfiltered records, wherever their filtered form is what the author read."""
        expected = dict(change.expected)
        for space in {space for space, _ in expected}:
            keys = [key for name, key in expected if name == space]
            real = self._store.records(space, keys)
            seen = dict(_visible_records(self._visibility, space, list(real.items())))
            for key in real:
                if expected[space, key] == seen.get(key):
                    expected[space, key] = real[key]
        return replace(change, expected=expected)

    def _overwrites_hidden(self, change: Change) -> bool:
        """Whether a change overwrites anything that is wholly or partly hidden from its author."""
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
        return self._visible_versions(heads) != list(heads)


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
        def visible(hits: list[Hit]) -> list[Hit]:
            hidden = self._visibility.hidden(hit.id for hit in hits)
            return [hit for hit in hits if hit.id not in hidden]

        return _fetch_visible(lambda count: self._index.search(query, count), visible, limit)

    def counts(self, groups: Sequence[Sequence[QueryTerm]]) -> TermCounts:
        """Counted among the visible documents that match most groups.

        The index's own counts include hidden documents, and would show in the order of the hits.
        """
        query = RankQuery(tuple(tuple((term, 1) for term in group) for group in groups))
        sample = self.rank(query, COUNTED_DOCUMENTS)
        counts = Counter(group for candidate in sample for group in candidate.matched)
        return TermCounts(COUNTED_DOCUMENTS, tuple(counts[group] for group in range(len(groups))))

    def rank(self, query: RankQuery, limit: int) -> list[Candidate]:
        def visible(found: list[Candidate]) -> list[Candidate]:
            hidden = self._visibility.hidden(candidate.hit.id for candidate in found)
            return [candidate for candidate in found if candidate.hit.id not in hidden]

        return _fetch_visible(lambda count: self._index.rank(query, count), visible, limit)

    def nearest(self, vector: bytes, scope: IndexQuery, limit: int) -> list[tuple[str, float]]:
        def visible(found: list[tuple[str, float]]) -> list[tuple[str, float]]:
            hidden = self._visibility.hidden(id for id, _ in found)
            return [pair for pair in found if pair[0] not in hidden]

        return _fetch_visible(lambda n: self._index.nearest(vector, scope, n), visible, limit)

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[tuple[str, int, int]]]:
        wanted = limit
        while True:
            answers = self._index.overlaps(queries, wanted)
            hidden = self._visibility.hidden(id for answer in answers for id, _, _ in answer)
            kept = [[one for one in answer if one[0] not in hidden] for answer in answers]
            if all(len(a) < wanted or len(s) >= limit for a, s in zip(answers, kept, strict=True)):
                return [some[:limit] for some in kept]
            wanted *= OVERFETCH_FACTOR

    def indexed(self) -> Iterator[tuple[str, str]]:
        _require_admin()

    def rebuild(self) -> AbstractContextManager[Index]:
        _require_admin()

    def close(self) -> None:
        """The index is not this view's to close."""


def _fetch_visible(
    fetch: Callable[[int], list[T]], visible: Callable[[list[T]], list[T]], limit: int
) -> list[T]:
    """The first `limit` visible results. It returns fewer only if there are no more."""
    wanted = limit
    while len(kept := visible(found := fetch(wanted))) < limit and len(found) == wanted:
        wanted *= OVERFETCH_FACTOR
    return kept[:limit]


def _require_admin() -> NoReturn:
    raise Forbidden("This needs the admin role.")


Records = list[tuple[str, bytes]]


def _redact_version(viewer: Viewer, version: Version) -> Version:
    """Without hidden members, and without hidden names among its inputs and foreign keys."""
    if hidden := viewer.hidden(version.members):
        version = replace(version, members=tuple(m for m in version.members if m not in hidden))
    for key in {INPUTS, OUTPUTS, FOREIGN_KEYS}.intersection(version.tags):
        given = version.tags[key]
        listed = given if isinstance(given, list) else [given]
        visible = [one for one in listed if not any(map(viewer.hides_name, _names_in(key, one)))]
        if visible != listed:
            version = replace(version, tags=Tags({**version.tags, key: visible}))
    return version


def _visible_records(viewer: Viewer, name: str, records: Records) -> Records:
    """Filter records by their space's `visible_to`. An unknown space shows nothing."""
    space = SPACES.get(name)
    if space is None or not isinstance(rule := space.visible_to, ReadersOf):
        return records if space and space.visible_to is EVERYONE else []
    values = [decode(raw, space.type) if rule.value or rule.redact else None for _, raw in records]
    ids = [_ids_in(rule, key, value) for (key, _), value in zip(records, values, strict=True)]
    hidden = viewer.hidden(set().union(*ids))
    visible = []
    for (key, raw), value, about in zip(records, values, ids, strict=True):
        if hidden.isdisjoint(about):
            redacted = rule.redact(value, viewer) if rule.redact else value
            visible.append((key, raw if redacted == value else encode(redacted)))
    return visible


def _ids_in(rule: ReadersOf[Any], key: str, value: Any) -> set[str]:
    lines = key.split("\n")
    in_value = rule.value(value) if rule.value else ()
    return {*(lines[position] for position in rule.key), *filter(None, in_value)}


def _names_in(key: str, value: object) -> list[str]:
    """The datasets that one value of a tag names."""
    if key == FOREIGN_KEYS:
        return [declared.parent for declared in parse_foreign_keys([value])]
    return [str(value)]
