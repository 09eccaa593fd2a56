"""Checking every invariant of the model, and the index against the graph."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, get_args

from ground.catalog.core.change_log import LogBatch, follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.entries import TYPES
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES, CODE, SKETCHES
from ground.catalog.core.records.names import ALIASES, NAMES
from ground.catalog.core.space import Space, scan_raw
from ground.catalog.metamodel.constraints import structure_violations
from ground.catalog.metamodel.items import scan_items
from ground.catalog.search.indexing import catch_up
from ground.model.codec import parse
from ground.model.dataset import CONTENT, NAME, content_version
from ground.model.errors import GroundError
from ground.model.graph import MEMBER_KINDS, Commit, Item, Kind, Span, Version, heads_after
from ground.model.names import NamedItem
from ground.storage.ports import GraphStore, IndexDown

MAX_FAULTS = 1000
REINDEX = "`ground reindex` builds it again."
RECORDS: tuple[Space[Any], ...] = (ANALYSES, CODE, SKETCHES, NAMES, ALIASES)


@dataclass(frozen=True, slots=True)
class Verification:
    """What was checked, and a sentence for each fault."""

    items: int
    versions: int
    faults: tuple[str, ...]


@operation("GET /verify", "admin")
def verify(ctx: Context) -> Verification:
    """Check the store, the change log, every history, and the index. It changes no version."""
    with ctx.store.snapshot():
        check = _GraphCheck(ctx.store)
        faults = list(islice(check.faults(), MAX_FAULTS))
        last = ctx.store.last_commit()
    if not faults:
        faults += islice(_index_faults(ctx, check.present, last), MAX_FAULTS)
    return Verification(check.items, check.versions, tuple(faults))


class _GraphCheck:
    """Replays the change log, and then compares every item with the result."""

    def __init__(self, store: GraphStore) -> None:
        self._store = store
        self._owners: dict[str, str] = {}  # the item of each version so far
        self._heads: dict[str, tuple[str, ...]] = {}
        self.items = self.versions = 0
        self.present: dict[str, str] = {}  # the version of each item that should be indexed

    def faults(self) -> Iterator[str]:
        try:
            if damage := self._store.faults():
                yield from damage
                return
            yield from self._log_faults()
            for kind in get_args(Kind):
                for batch in scan_items(self._store, kind):
                    yield from self._item_faults(batch)
            yield from _record_faults(self._store)
        except ValueError as error:
            yield f"Something stored cannot be decoded, so the check stopped: {error}"

    def _log_faults(self) -> Iterator[str]:
        number, time = 0, None
        for batch in follow_log(self._store):
            cited = _References(self._store, batch.versions.values())
            for commit in batch.commits:
                if commit.number != number + 1:
                    yield f"Commit {commit.number} follows number {number} in the log."
                if time and commit.time <= time:
                    yield f"Commit {commit.number} is no later than the one before it."
                number, time = commit.number, commit.time
                yield from self._commit_faults(commit, batch, cited)

    def _commit_faults(
        self, commit: Commit, batch: LogBatch, cited: "_References"
    ) -> Iterator[str]:
        for id in commit.items:
            if id not in batch.items:
                yield f"Commit {commit.number} names item {id}, which is missing."
        for id in commit.versions:
            version = batch.versions.get(id)
            if version is None or (item := batch.items.get(version.item)) is None:
                yield f"The log has version {id}, which is missing or has no item."
                continue
            for fault in (*self._replay(version, commit), *cited.faults(item, version)):
                yield f"{item.kind} {item.id}: version {id} {fault}"

    def _replay(self, version: Version, commit: Commit) -> Iterator[str]:
        if version.commit != commit.number:
            yield "is not in the log under its commit."
        followed = [*version.parents, *filter(None, [version.tags.get(CONTENT)])]
        if any(self._owners.get(id) != version.item for id in followed):
            yield "follows one that is not an earlier version of it."
        self._owners[version.id] = version.item
        self._heads[version.item] = heads_after(self._heads.get(version.item, ()), version)
        self.versions += 1

    def _item_faults(self, items: list[Item]) -> Iterator[str]:
        store = self._store
        latest = store.latest([item.id for item in items])
        ends = store.items({end for item in items for end in (item.source, item.target) if end})
        names = NAMES.many(store, [item.id for item in items if item.type in TYPES])
        scripts = [latest[i.id] for i in items if i.type == "script" and i.id in latest]
        texts = store.records(CODE.name, [content_version(script) for script in scripts])

        def faults(item: Item, newest: Version | None) -> Iterator[str]:
            if item.heads != self._heads.get(item.id, ()):
                yield "its heads are not those that its history leaves."
            if newest and newest.id not in self._owners:
                yield f"version {newest.id} is not in the log."
            if any(end and end not in ends for end in (item.source, item.target)):
                yield "one of its ends is missing."
            if item.type in TYPES:
                yield from _name_faults(names.get(item.id), newest)
            if newest and item.type == "script" and content_version(newest) not in texts:
                yield "its text is missing."

        for item in items:
            newest = latest.get(item.id)
            yield from (f"{item.kind} {item.id}: {fault}" for fault in faults(item, newest))
            if newest and not newest.removed and not item.is_internal:
                self.present[item.id] = newest.id
        self.items += len(items)


class _References:
    """The versions that others refer to: as an edge's ends, as members, or as a structure."""

    def __init__(self, store: GraphStore, versions: Collection[Version]) -> None:
        self._versions = store.versions({id for version in versions for id in _references(version)})
        members = {id for version in versions for id in version.members} & self._versions.keys()
        items = store.items({self._versions[id].item for id in members})
        self._kinds = {id: item.kind for id, item in items.items()}

    def faults(self, item: Item, version: Version) -> Iterator[str]:
        cited = self._versions
        if any(id not in cited for id in _references(version)):
            yield "cites a version that is missing."
            return
        ends = (version.source, item.source), (version.target, item.target)
        if any(cited[id].item != end for span, end in ends for id in _bounds(span)):
            yield "covers a version that is not at that end of the edge."
        kinds = {self._kinds.get(cited[id].item) for id in version.members}
        if kinds - {MEMBER_KINDS.get(item.kind)}:
            yield "has a member of the wrong kind."
        if version.structure and not version.removed:
            for fault in structure_violations(version.tags, cited[version.structure].tags):
                yield f"breaks its structure: {fault}."


def _references(version: Version) -> list[str]:
    structure = [version.structure] if version.structure else []
    return [*_bounds(version.source), *_bounds(version.target), *version.members, *structure]


def _bounds(span: Span | None) -> list[str]:
    return [id for id in (span.first, span.last) if id] if span else []


def _index_faults(ctx: Context, present: dict[str, str], last: int) -> Iterator[str]:
    """Faults in the index, except for items that other writers changed after commit `last`."""
    try:
        indexed = dict(catch_up(ctx.store, ctx.index).indexed())
    except IndexDown:
        raise
    except GroundError as error:
        yield f"{error} {REINDEX}"
        return
    changed_since = {id for batch in follow_log(ctx.store, last) for id in batch.item_ids}
    for id in sorted({*indexed, *present} - changed_since):
        if indexed.get(id) != present.get(id):
            yield f"The index is wrong about item {id}. {REINDEX}"


def _name_faults(named: NamedItem | None, newest: Version | None) -> Iterator[str]:
    if named is None:
        yield "it has no name."
    elif newest and (named.name, named.state == "removed") != (newest.tags[NAME], newest.removed):
        yield "its name or state is not that of its newest version."


def _record_faults(store: GraphStore) -> Iterator[str]:
    for space in RECORDS:
        for key, value in scan_raw(store, space.name):
            try:
                parse(value, space.type, what=f"The record {space.name}/{key}")
            except GroundError as error:
                yield str(error)
