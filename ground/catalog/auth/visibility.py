"""What the access rules hide from one caller."""

import re
from collections.abc import Collection, Iterable, Sequence

from ground.catalog.core.entries import content_history, has_tag
from ground.catalog.core.names import candidates
from ground.catalog.core.records.lineage import EDGES_BY_PRODUCER, SCRIPT_LINKS
from ground.catalog.core.records.names import NAMES
from ground.catalog.lineage.same_as import groups
from ground.model.access import AccessRule
from ground.model.graph import Item, Version
from ground.model.names import JOB, within
from ground.storage.ports import GraphStore

_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{20,26}(?![0-9a-f])")  # as a transaction makes them


class Visibility:
    """Decides once for each id whether it is hidden. An instance serves one request.

    These are hidden, with all their versions: what a rule covers, its aliases, scripts and jobs
    that read or write it, and any item whose key or ends name one of those.
    """

    def __init__(self, store: GraphStore, rules: Sequence[AccessRule]) -> None:
        self._store = store
        self._rules = rules
        self._hidden: dict[str, bool] = {}
        self._covered: dict[str, bool] = {}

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
        return any(rule.scope == "source" and within(name, rule.target) for rule in self._rules)

    def _decide(self, items: Collection[Item]) -> None:
        nodes = [item for item in items if item.source is None]
        used = {item.id: self._used_by(item) for item in nodes}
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

    def _used_by(self, item: Item) -> set[str]:
        """The datasets that a script or a job has ever read or written. Its text names them."""
        if item.type not in ("script", JOB):
            return set()
        store = self._store
        edges = store.items(
            [id for _, id in EDGES_BY_PRODUCER.scan(store, f"{item.id}\n")]
        ).values()
        texts = SCRIPT_LINKS.many(
            store, [version.id for version in content_history(store, item.id)]
        )
        return {end or "" for edge in edges for end in (edge.source, edge.target)} | {
            id for links in texts.values() for id in (*links.inputs, *links.outputs)
        }

    def _covered_by_rules(self, ids: set[str]) -> set[str]:
        """The ids that a rule covers, directly or through an alias."""
        if new := ids - self._covered.keys():
            joined = groups(self._store, new)
            members = {member for group in joined.values() for member in group}
            heads, names = self._store.latest(members), NAMES.many(self._store, members)
            direct = {
                id
                for id in members
                if self._applies(id, names[id].name if id in names else "", heads.get(id))
            }
            self._covered |= {id: not direct.isdisjoint(joined[id]) for id in new}
        return {id for id in ids if self._covered[id]}

    def _applies(self, id: str, name: str, head: Version | None) -> bool:
        return self.hides_source(name) or any(
            rule.target == id if rule.scope == "dataset" else has_tag(head, rule.target)
            for rule in self._rules
            if rule.scope != "source"
        )
