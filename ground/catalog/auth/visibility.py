"""What the access rules hide from one caller."""

import re
from collections.abc import Collection, Iterable, Sequence

from ground.catalog.core.entries import content_history
from ground.catalog.core.names import candidates
from ground.catalog.core.records.lineage import EDGES_BY_PRODUCER, SCRIPT_LINKS
from ground.catalog.privacy.coverage import Coverage
from ground.model.access import AccessRule
from ground.model.graph import Item
from ground.model.names import JOB
from ground.storage.ports import GraphStore

_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{20,26}(?![0-9a-f])")  # as a transaction makes them


class Visibility:
    """Decides once for each id whether it is hidden. An instance serves one request.

    These are hidden, with all their versions: what a rule covers, scripts and jobs
    that read or write it, and any item whose key or ends name one of those.
    """

    def __init__(self, store: GraphStore, rules: Sequence[AccessRule]) -> None:
        self._store = store
        self._coverage = Coverage(store, rules)
        self._hidden: dict[str, bool] = {}

    def hidden(self, ids: Iterable[str]) -> set[str]:
        """Those of these ids, of items or of versions, that the caller may not see."""
        asked = set(ids)
        if new := asked - self._hidden.keys():
            self._hidden |= dict.fromkeys(new, False)  # which ends any cycle
            items = self._store.items(new)
            self._decide(items.values())
            versions = self._store.versions(new - items.keys())
            owners = self.hidden(version.item for version in versions.values())
            self._hidden |= {id: version.item in owners for id, version in versions.items()}
        return {id for id in asked if self._hidden[id]}

    def _mention_hidden(self, texts: Sequence[str]) -> list[bool]:
        """For each text, whether it has the id of something hidden in it."""
        ids = [_ID.findall(text) for text in texts]
        hidden = self.hidden(id for group in ids for id in group)
        return [not hidden.isdisjoint(group) for group in ids]

    def hides_name(self, name: str) -> bool:
        """Whether a name, or a URI, is that of something hidden."""
        found = candidates(self._store, name)
        return self.hides_source(name) or bool(self.hidden(named.id for named in found))

    def hides_source(self, name: str) -> bool:
        """Whether a rule covers a source, or all that is under a name."""
        return bool(self._coverage.source_rules(name))

    def _decide(self, items: Collection[Item]) -> None:
        nodes = [item for item in items if item.source is None]
        used = {item.id: used_by(self._store, item) for item in nodes}
        covered = self._covered_by_rules(
            {*(item.id for item in items), *(i for s in used.values() for i in s)}
        )
        for item in items:
            self._hidden[item.id] = not covered.isdisjoint((item.id, *used.get(item.id, ())))
        # Keys name only items that are keyed by name, so one pass is enough: nodes, then edges.
        for group in (nodes, [item for item in items if item.source]):
            texts = [f"{item.key} {item.source} {item.target}" for item in group]
            for item, mentions_hidden in zip(group, self._mention_hidden(texts), strict=True):
                self._hidden[item.id] |= mentions_hidden

    def _covered_by_rules(self, ids: set[str]) -> set[str]:
        return {id for id, rules in self._coverage.rules_of(ids).items() if rules}


def used_by(store: GraphStore, item: Item) -> set[str]:
    """The datasets that a script or a job has ever read or written. Its text names them."""
    if item.type not in ("script", JOB):
        return set()
    edges = store.items([id for _, id in EDGES_BY_PRODUCER.scan(store, f"{item.id}\n")]).values()
    texts = SCRIPT_LINKS.many(store, [version.id for version in content_history(store, item.id)])
    return {end or "" for edge in edges for end in (edge.source, edge.target)} | {
        id for links in texts.values() for id in (*links.inputs, *links.outputs)
    }
