"""Datasets that turn out to be the same, joined into a group by same-as edges.

Nothing is moved or rewritten, so a join can be undone: lineage edges stay where they were written,
and are merged as they are read. Each group has a main dataset. Any other member that no crawl has
read is hidden.
"""

from collections.abc import Collection
from dataclasses import replace

from ground.catalog.core.entries import is_read
from ground.catalog.core.names import set_name
from ground.catalog.core.records.names import GROUPS, HIDDEN, NAMES, SAME_AS_EDGES
from ground.catalog.core.transaction import Transaction
from ground.model.errors import LimitExceeded
from ground.model.graph import Item, Version
from ground.model.lineage import RUN_STATE, VIA, links_in
from ground.storage.ports import GraphStore

SAME_AS = "ground.same_as"  # the type of the edge
MAX_MEMBERS = 200  # each member keeps the whole list, so a join costs the square of this
Edge = tuple[Item, Version]


def groups(store: GraphStore, ids: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The members of the group of each id, the main one first."""
    joined = GROUPS.many(store, ids)
    return {id: joined.get(id, (id,)) for id in ids}


def members(tx: Transaction, id: str) -> tuple[str, ...]:
    """The members of the group of `id`, the main one first."""
    return tx.get(GROUPS, id) or (id,)


def join(tx: Transaction, alias: str, dataset: str) -> None:
    """Say that `alias` is `dataset`. Raises LimitExceeded if they would have too many names."""
    edge = tx.find("edge", _key(alias, dataset))
    if alias == dataset or (edge and not _was_unjoined(tx, edge)):
        return
    if not _within_limit(tx, alias, dataset):
        raise LimitExceeded(f"One dataset may have at most {MAX_MEMBERS} names.")
    edge = edge or tx.create("edge", _key(alias, dataset), SAME_AS, alias, dataset)
    tx.add(edge.id, {})
    for end in (alias, dataset):
        tx.put(SAME_AS_EDGES, end, (*(tx.get(SAME_AS_EDGES, end) or ()), edge.id))
    _form_group(tx, alias)


def offer_join(tx: Transaction, alias: str, dataset: str) -> None:
    """Join as an event asks, unless a person has undone this join or the group is full."""
    edges = (tx.find("edge", key) for key in (_key(alias, dataset), _key(dataset, alias)))
    if not any(edge and _was_unjoined(tx, edge) for edge in edges) and _within_limit(
        tx, alias, dataset
    ):
        join(tx, alias, dataset)


def unjoin(tx: Transaction, id: str) -> None:
    """Undo every join that `id` is an end of."""
    ends = {id}
    for edge in map(tx.item, tx.get(SAME_AS_EDGES, id) or ()):
        tx.add(edge.id, {}, removed=True)
        for end in filter(None, (edge.source, edge.target)):
            edges = tx.get(SAME_AS_EDGES, end) or ()
            tx.put(SAME_AS_EDGES, end, tuple(other for other in edges if other != edge.id))
            ends.add(end)
    for end in sorted(ends):
        _form_group(tx, end)


def regroup(tx: Transaction, id: str) -> None:
    """Choose the main dataset again, after a crawl has read this member or found it gone."""
    if tx.get(GROUPS, id):
        _form_group(tx, id)


def _key(alias: str, dataset: str) -> str:
    return f"{SAME_AS}:{alias}:{dataset}"


def _was_unjoined(tx: Transaction, edge: Item) -> bool:
    head = tx.latest(edge.id)
    return head is not None and head.removed


def _within_limit(tx: Transaction, alias: str, dataset: str) -> bool:
    return len({*members(tx, alias), *members(tx, dataset)}) <= MAX_MEMBERS


def _form_group(tx: Transaction, start: str) -> None:
    """The main dataset depends only on the current edges, and not on their order of arrival."""
    found, aliases = [start], set()
    for id in found:
        for edge in map(tx.item, tx.get(SAME_AS_EDGES, id) or ()):
            aliases.add(edge.source)
            found += [end for end in (edge.source, edge.target) if end and end not in found]

    def precedence(id: str) -> tuple[bool, bool, bool, str]:
        head, named = tx.latest(id), tx.get(NAMES, id)
        has_data = head is not None and is_read(head) and not head.removed
        return not has_data, head is None, id in aliases, named.name if named else id

    group = tuple(sorted(found, key=precedence))
    for id in group:
        if len(group) > 1:
            tx.put(GROUPS, id, group)
        else:
            tx.delete(GROUPS, id)
        _update_visibility(tx, id, group[0])


def _update_visibility(tx: Transaction, id: str, main: str) -> None:
    """Hide a member with no data from searches and lists, or show it again if it is `main`."""
    head, named = tx.latest(id), tx.get(NAMES, id)
    if head is None or named is None or is_read(head):
        return
    if id == main and tx.get(HIDDEN, id):
        tx.add(id, head.tags)
        tx.delete(HIDDEN, id)
        set_name(tx, replace(named, state="present"))
    elif id != main and not head.removed:
        tx.add(id, head.tags, removed=True)
        tx.put(HIDDEN, id, True)
        set_name(tx, replace(named, state="removed"))


class AliasGroups:
    """A cache of same-as groups for one traversal."""

    def __init__(self, store: GraphStore) -> None:
        self._store = store
        self._groups: dict[str, tuple[str, ...]] = {}

    def members(self, ids: Collection[str]) -> list[str]:
        """The members of the groups of `ids`, each group with its main dataset first."""
        if missing := {id for id in ids if id not in self._groups}:
            for group in groups(self._store, missing).values():
                self._groups |= dict.fromkeys(group, group)
        return [member for id in ids for member in self._groups[id]]

    def merged(self, edges: list[Edge]) -> list[Edge]:
        """Move edges to the main datasets. Among duplicates, one from a complete run is kept."""
        ends = {end for edge, _ in edges for end in (edge.source, edge.target) if end}
        if len(self.members(ends)) == len(ends):
            return edges
        kept: dict[object, Edge] = {}
        for edge, version in sorted(edges, key=_complete_first):
            moved, state = self._moved(edge, version)
            if moved.source != moved.target or edge.source == edge.target:
                key = moved.source, moved.target, state.tags.get(VIA), *links_in(state.tags)
                kept.setdefault(key, (moved, state))
        return list(kept.values())

    def _moved(self, edge: Item, version: Version) -> Edge:
        """An end that moves loses its span, which referred to another dataset's versions."""
        source, target = (self._groups[end or ""][0] for end in (edge.source, edge.target))
        return replace(edge, source=source, target=target), replace(
            version,
            source=version.source if source == edge.source else None,
            target=version.target if target == edge.target else None,
        )


def _complete_first(edge: Edge) -> tuple[bool, str]:
    state = edge[1].tags.get(RUN_STATE, "")
    return state != "complete", state
