"""Optimistic transactions: every write reads, decides, and commits if its reads still hold."""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from ground.catalog.core.space import Space
from ground.model.codec import decode, encode
from ground.model.errors import NotFound
from ground.model.graph import Change, Draft, HeadMove, Item, Kind, RecordKey, heads_after
from ground.model.tags import Tags
from ground.storage.ports import GraphStore

T = TypeVar("T")


class Transaction:
    """Collects the writes of one commit. Its reads see its own writes.

    The commit fails if another writer has since added a version to an item that this one added a
    version to, or changed a record that this one read with `get`. Reads made directly from `store`
    are not checked.
    """

    def __init__(
        self, store: GraphStore, author: str, whole_store: GraphStore | None = None
    ) -> None:
        self.store = store
        self.whole_store = whole_store or store  # unfiltered, for protecting what is written
        self.author = author
        self.interim = False  # see Commit
        # New ids start with this. The time comes first, so that inserts go to an index's end.
        self.id = f"{int(time.time()):08x}{os.urandom(5).hex()}"
        self._ids = map(f"{self.id}%02x".__mod__, count())
        self._items: dict[str, Item] = {}
        self._keys: dict[tuple[Kind, str], Item | None] = {}
        self._created: list[Item] = []
        self._heads: dict[str, tuple[str, ...]] = {}
        self._versions: dict[str, Draft] = {}
        self._drafts: list[Draft] = []
        self._read: dict[RecordKey, bytes | None] = {}
        self._expected: dict[RecordKey, bytes | None] = {}
        self._records: dict[RecordKey, bytes | None] = {}
        self._touched: list[str] = []
        self._cached: dict[object, Any] = {}

    def cached(self, read: Callable[[GraphStore], T]) -> T:
        """What `read` finds in the unfiltered store. It is called once in a transaction."""
        if read not in self._cached:
            self._cached[read] = read(self.whole_store)
        found: T = self._cached[read]
        return found

    def load(self, ids: Collection[str]) -> None:
        """Fetch many items in one trip, ahead of `item`."""
        if missing := [id for id in ids if id not in self._items]:
            self._items |= self.store.items(missing)

    def load_keys(self, kind: Kind, keys: Collection[str]) -> None:
        """Fetch many items in one trip, ahead of `find`."""
        if missing := [key for key in keys if (kind, key) not in self._keys]:
            found = self.store.find(kind, old) if (old := self._maybe_stored(missing)) else {}
            for key in missing:
                item = found.get(key)
                self._keys[kind, key] = item and self._items.setdefault(item.id, item)

    def load_versions(self, ids: Collection[str]) -> None:
        """Fetch many versions in one trip, ahead of `version` or `latest`."""
        if missing := [id for id in ids if id not in self._versions]:
            self._versions |= self.store.versions(missing)

    def load_heads(self) -> None:
        """Fetch the heads of every item loaded so far."""
        self.load_versions([head for item in self._items.values() for head in item.heads])

    def load_records(self, space: Space[Any], keys: Collection[str]) -> None:
        """Fetch many records in one trip, ahead of `get`."""
        if missing := [key for key in keys if (space.name, key) not in self._read]:
            old = self._maybe_stored(missing)
            found = self.store.records(space.name, old) if old else {}
            self._read |= {(space.name, key): found.get(key) for key in missing}

    def known(self, kind: Kind, text: str) -> Item | None:
        """The item with this id or key, among those that were loaded or created."""
        return self._items.get(text) or self._keys.get((kind, text))

    def item(self, id: str) -> Item:
        """Raises NotFound. Ask `heads` for its heads, which this transaction may have moved."""
        if id not in self._items:
            self.load([id])
            if id not in self._items:
                raise NotFound(f'No item has the id "{id}".')
        return self._items[id]

    def find(self, kind: Kind, key: str) -> Item | None:
        if (kind, key) not in self._keys:
            self.load_keys(kind, [key])
        return self._keys[kind, key]

    def heads(self, item: str) -> tuple[str, ...]:
        return self._heads.get(item) or self.item(item).heads

    def version(self, id: str) -> Draft:
        """Raises NotFound."""
        if id not in self._versions:
            self.load_versions([id])
            if id not in self._versions:
                raise NotFound(f'No version has the id "{id}".')
        return self._versions[id]

    def latest(self, item: str) -> Draft | None:
        heads = self.heads(item)
        return self.version(heads[0]) if heads else None

    def create(
        self,
        kind: Kind,
        key: str | None,
        type: str | None = None,
        source: str | None = None,
        target: str | None = None,
    ) -> Item:
        """A new item, with no version. Without a key, its id serves as one."""
        id = next(self._ids)
        item = Item(id, kind, key or id, type, source, target)
        self._items[id] = self._keys[kind, item.key] = item
        self._created.append(item)
        return item

    def find_or_create(
        self,
        kind: Kind,
        key: str,
        type: str | None = None,
        source: str | None = None,
        target: str | None = None,
    ) -> Item:
        return self.find(kind, key) or self.create(kind, key, type, source, target)

    def add(
        self,
        item: str,
        tags: Mapping[str, Any],
        parents: Sequence[str] | None = None,
        **fields: Any,
    ) -> Draft:
        """A new version, after the newest unless `parents` are given. `fields` are Draft's."""
        heads = self.heads(item)
        follows = heads[:1] if parents is None else tuple(parents)
        typed = tags if type(tags) is Tags else Tags(tags)
        draft = Draft(next(self._ids), item, follows, typed, **fields)
        self._heads[item] = heads_after(heads, draft)
        self._versions[draft.id] = draft
        self._drafts.append(draft)
        return draft

    def get(self, space: Space[T], key: str) -> T | None:
        record_key = space.name, key
        if record_key in self._records:
            value = self._records[record_key]
        else:
            self.load_records(space, [key])
            value = self._expected[record_key] = self._read[record_key]
        return None if value is None else decode(value, space.type)

    def put(self, space: Space[T], key: str, value: T) -> None:
        self._records[space.name, key] = encode(value)

    def delete(self, space: Space[Any], key: str) -> None:
        self._records[space.name, key] = None

    def touch(self, item: str) -> None:
        """Tell the log's followers that an item's records changed, though its versions did not."""
        self._touched.append(item)

    def made(self, id: str) -> bool:
        """Whether this transaction made an item or a version."""
        return id.startswith(self.id)

    def change(self) -> Change | None:
        """What to commit, or None if nothing was written."""
        if not (self._created or self._drafts or self._records or self._touched):
            return None
        heads = dict(self._heads)
        items = [
            Item(i.id, i.kind, i.key, i.type, i.source, i.target, heads.pop(i.id, ()))
            for i in self._created
        ]
        moves = {id: HeadMove(self._items[id].heads, after) for id, after in heads.items()}
        return Change(
            self.author,
            items,
            self._drafts,
            moves,
            self._records,
            self._expected,
            self._touched,
            interim=self.interim,
        )

    def _maybe_stored(self, keys: list[str]) -> list[str]:
        """The store has nothing yet under a key with one of this transaction's new ids in it."""
        return [key for key in keys if self.id not in key]
