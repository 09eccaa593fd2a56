"""Reading lineage with each same-as group of datasets merged into its main dataset."""

from collections.abc import Collection
from dataclasses import replace

from ground.catalog.lineage.same_as import groups
from ground.model.graph import Item, Version
from ground.model.lineage import RUN_STATE, VIA, links_in
from ground.storage.ports import GraphStore

Edge = tuple[Item, Version]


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
