"""What the catalog remembers of past versions, and of how each was made."""

from collections.abc import Collection
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from ground.catalog.blame.feeds import Feed
from ground.catalog.blame.views import seen_through
from ground.catalog.entries import ANALYSES, REWRITTEN, content_history, modified
from ground.catalog.metamodel.items import edges_at
from ground.catalog.names import names_of
from ground.catalog.tracing.lineage import Crossing, describe
from ground.model.dataset import content_version
from ground.model.graph import Version
from ground.model.lineage import FED, LineageEdge, Link
from ground.model.observation import Analysis
from ground.storage.ports import GraphStore

if TYPE_CHECKING:
    from ground.structure.drift.deliveries import Delivery

HABIT = 8  # earlier versions that show what an ordinary change looks like


class Evidence:
    """Reads each thing once, for the length of one question."""

    def __init__(self, store: GraphStore) -> None:
        self.store = store
        self._versions: dict[str, Version] = {}
        self._analyses: dict[str, Analysis | None] = {}
        self._feeds: dict[str, list[Feed]] = {}
        self._earlier: dict[str, list[Version]] = {}
        self._appends: dict[str, list[Delivery]] = {}
        self._derived: dict[str, bool] = {}
        self._names: dict[str, str] = {}

    def load(self, versions: Collection[Version]) -> None:
        """Fetch, in a few trips, what blame first asks about each of many versions."""
        ids = [content_version(version) for version in versions]
        self._versions |= self.store.versions(ids)
        self._analyses |= ANALYSES.many(self.store, ids)
        self._names |= names_of(self.store, [version.item for version in versions])

    def version(self, id: str) -> Version:
        if id not in self._versions:
            self._versions |= self.store.versions([id])
        return self._versions[id]

    def analysis(self, version: Version | None) -> Analysis | None:
        if version and version.id not in self._analyses:
            self._analyses[version.id] = ANALYSES.get(self.store, version.id)
        return self._analyses[version.id] if version else None

    def earlier(self, version: Version) -> list[Version]:
        """The last few versions of its data before this one, newest first."""
        if version.id not in self._earlier:
            history = content_history(self.store, version.item, version.id)
            self._earlier[version.id] = list(islice(history, HABIT))
        return self._earlier[version.id]

    def previous(self, version: Version) -> Version | None:
        return next(iter(self.earlier(version)), None)

    def newest(self, item: str) -> Version | None:
        """The last version of an item's data or text."""
        return next(content_history(self.store, item), None)

    def appends(self, version: Version) -> list["Delivery"]:
        """What it and the versions before it each added, newest first, while they only added."""
        from ground.structure.drift.deliveries import deliveries

        if version.id not in self._appends:
            analyses = takewhile(bool, map(self.analysis, [version, *self.earlier(version)]))
            delivered = deliveries([one for one in analyses if one][::-1])
            self._appends[version.id] = list(takewhile(lambda one: one.appended, delivered[::-1]))
        return self._appends[version.id]

    def remade_since(self, made: str, changed: Version) -> bool:
        """Whether a version's data was written again, and came out the same, after a change."""
        written, time = REWRITTEN.get(self.store, made), modified(changed)
        return written is not None and time is not None and written >= time

    def feeds(self, version: Version | None) -> list[Feed]:
        """What a version was made from, in order of name."""
        if version is None:
            return []
        if version.id not in self._feeds:
            states = self.store.edge_versions("target", [version.id])
            fed = {state.item: state for state in states if state.tags.get(FED)}
            edges = self.store.items(fed)
            feeds = [Feed(edges[id], state) for id, state in fed.items()]
            feeds = [f for one in feeds for f in seen_through(self.store, version, one)]
            feeds = [feed for feed in feeds if feed.read != version.id]
            self._feeds[version.id] = sorted(feeds, key=lambda feed: self.name(feed.source))
        return self._feeds[version.id]

    def is_derived(self, version: Version) -> bool:
        """Whether anything was said to make its dataset, then or now."""
        if version.id not in self._derived:
            self._derived[version.id] = any(
                edge.source != edge.target
                for at in (None, version.commit)
                for edge, _ in edges_at(self.store, "lineage_edge", "target", [version.item], at)
            )
        return self._derived[version.id]

    def name(self, id: str) -> str:
        if id not in self._names:
            self._names |= names_of(self.store, [id])
        return self._names[id]

    def hop(self, feed: Feed, link: Link | None) -> LineageEdge:
        crossing = Crossing(feed.edge, feed.state, link)
        return describe(crossing, {id: self.name(id) for id in crossing.ids()})
