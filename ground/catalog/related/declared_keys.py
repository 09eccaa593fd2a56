"""The foreign keys that databases declare, as known joins."""

from collections.abc import Collection
from posixpath import commonpath

from ground.catalog.core.names import candidates
from ground.catalog.core.records.related import AWAITING_PARENTS, JOINED
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.joins import record_joins
from ground.model.dataset import FOREIGN_KEYS, NAME
from ground.model.foreign_keys import DeclaredKey, parse_foreign_keys
from ground.model.graph import Draft
from ground.model.match import KnownJoin
from ground.storage.ports import GraphStore


def declared_keys(head: Draft) -> list[DeclaredKey]:
    return parse_foreign_keys(head.tags.get(FOREIGN_KEYS, ()))


def record_declared_keys(changed: Collection[str], tx: Transaction) -> None:
    """Record the keys of these datasets, and of any whose parent table had not yet arrived."""
    awaiting = dict(AWAITING_PARENTS.scan(tx.store))
    heads = tx.store.latest({*changed, *awaiting})
    tx.load_records(JOINED, [f"{id}\nforeign key" for id in heads])
    for id, head in heads.items():
        keys = [] if head.removed else declared_keys(head)
        parents = [_parent(tx.store, head.tags[NAME], key.parent) for key in keys]
        found = zip(parents, keys, strict=True)
        joins = [KnownJoin(id, parent, key.on, "foreign key") for parent, key in found if parent]
        record_joins(tx, id, "foreign key", joins)
        if all(parents) and id in awaiting:
            tx.delete(AWAITING_PARENTS, id)
        elif not all(parents) and id not in awaiting:
            tx.put(AWAITING_PARENTS, id, True)


def _parent(store: GraphStore, child: str, name: str) -> str | None:
    """The table of this name in the child's own source, and of several the nearest to it."""
    source, folder = child.partition("/")[0], child.rpartition("/")[0]
    for text in (name, f"{folder}/{name}", f"{folder}/{name.rpartition('.')[2]}"):
        found = [c for c in candidates(store, text, "dataset") if c.name.startswith(f"{source}/")]
        if found:
            return max(found, key=lambda named: len(commonpath([named.name, child]))).id
    return None
