"""What the catalog remembers of past versions, and of how each was made."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile

from ground.catalog.blame.batched_reads import Batched
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.view_expansion import seen_through
from ground.catalog.core.entries import brings_content, content_history, modified
from ground.catalog.core.names import names_of
from ground.catalog.core.records.datasets import ANALYSES, CODE, REWRITTEN
from ground.catalog.core.records.recipes import RECIPE_RUNS
from ground.catalog.lineage.traversal import Hop, describe
from ground.model.codec import decode
from ground.model.dataset import content_version
from ground.model.graph import Version
from ground.model.increments import Delivery, deliveries
from ground.model.lineage import FED, LineageEdge, Link
from ground.model.observation import Analysis
from ground.storage.ports import GraphStore

HABIT = 8  # earlier versions that show what an ordinary change looks like
RECENT = 2 * HABIT  # versions of an item that are read at first; most questions need no more


class HistoryLoader:
    """Reads each thing once, for the length of one question.

    Whatever it reads tells it what will be asked next, so that many trails share each trip.
    """

    def __init__(self, store: GraphStore) -> None:
        self.store = store
        self.code = Batched(partial(CODE.many, store))
        self.recipe_runs = Batched(partial(RECIPE_RUNS.many, store))
        self._versions = Batched(store.versions)
        self._analyses = Batched(partial(store.records, ANALYSES.name))  # decoded only if needed
        self._rewritten = Batched(partial(REWRITTEN.many, store))
        self._names = Batched(partial(names_of, store))
        self._recent = Batched(self._read_recent)
        self._feeds = Batched(self._read_feeds)
        self._edges_into = Batched(self._read_edges_into)
        self._decoded: dict[str, Analysis] = {}
        self._earlier: dict[str, list[Version]] = {}
        self._appends: dict[str, list[Delivery]] = {}

    def expect(self, versions: Collection[Version]) -> None:
        """Say that the data of these versions is about to be traced."""
        self.expect_items([version.item for version in versions])
        self._expect_data([content_version(version) for version in versions])

    def expect_items(self, ids: Collection[str]) -> None:
        for each in (self._names, self._recent, self._edges_into):
            each.expect(ids)

    def expect_versions(self, ids: Iterable[str]) -> None:
        self._versions.expect(ids)

    def version(self, id: str) -> Version:
        return self._versions[id]

    def analysis(self, version: Version | None) -> Analysis | None:
        if version is None or (stored := self._analyses.get(version.id)) is None:
            return None
        if version.id not in self._decoded:
            self._decoded[version.id] = decode(stored, Analysis)
        return self._decoded[version.id]

    def analyses(self, versions: Collection[Version]) -> list[Analysis | None]:
        self._analyses.expect(version.id for version in versions)
        return list(map(self.analysis, versions))

    def earlier(self, version: Version) -> list[Version]:
        """The last few versions of its data before this one, newest first."""
        if version.id not in self._earlier:
            self._earlier[version.id] = list(islice(self.contents(version.item, version.id), HABIT))
        return self._earlier[version.id]

    def previous(self, version: Version) -> Version | None:
        return next(iter(self.earlier(version)), None)

    def newest(self, item: str) -> Version | None:
        """The last version of an item's data or text."""
        return next(self.contents(item), None)

    def contents(self, item: str, before: str | None = None) -> Iterator[Version]:
        """The versions in which new data or text arrived, newest first."""
        recent = self._recent.get(item) or []
        starts = {None: 0} | {version.id: at for at, version in enumerate(recent, 1)}
        if before in starts:
            yield from filter(brings_content, recent[starts[before] :])
            if len(recent) < RECENT:
                return
            before = recent[-1].id
        yield from content_history(self.store, item, before)

    def appends(self, version: Version) -> list[Delivery]:
        """What it and the versions before it each added, newest first, while they only added."""
        if version.id not in self._appends:
            analyses = takewhile(bool, self.analyses([version, *self.earlier(version)]))
            delivered = deliveries([one for one in analyses if one][::-1])
            self._appends[version.id] = list(takewhile(lambda one: one.appended, delivered[::-1]))
        return self._appends[version.id]

    def remade_since(self, made: str, changed: Version) -> bool:
        """Whether a version's data was written again, and came out the same, after a change."""
        written, time = self._rewritten.get(made), modified(changed)
        return written is not None and time is not None and written >= time

    def feeds(self, version: Version | None) -> list[RunInput]:
        """What a version was made from, in order of name."""
        if version is None:
            return []
        self._versions.learn({version.id: version})
        return self._feeds.get(version.id) or []

    def is_derived(self, version: Version) -> bool:
        """Whether anything was said to make its dataset, then or now."""
        edges = self._edges_into.get(version.item) or []
        if not edges or _any_stands(edges):
            return bool(edges)
        return _any_stands(self.store.latest([e.item for e in edges], version.commit).values())

    def name(self, id: str) -> str:
        return self._names[id]

    def hop(self, feed: RunInput, link: Link | None) -> LineageEdge:
        crossing = Hop(feed.edge, feed.state, link)
        return describe(crossing, {id: self.name(id) for id in crossing.ids()})

    def _expect_data(self, ids: Collection[str | None]) -> None:
        for each in (self._versions, self._analyses, self._feeds):
            each.expect(ids)

    def _read_recent(self, items: list[str]) -> dict[str, list[Version]]:
        histories = self.store.histories(items, RECENT)
        for versions in histories.values():
            self._versions.learn({version.id: version for version in versions})
            self._expect_data([one.id for one in filter(brings_content, versions)][:2])
        return histories

    def _read_feeds(self, ids: list[str]) -> dict[str, list[RunInput]]:
        states = self.store.edge_versions("target", ids)
        fed = {(s.target.first, s.item): s for s in states if s.target and s.tags.get(FED)}
        edges = self.store.items({edge for _, edge in fed})
        found: dict[str, list[RunInput]] = defaultdict(list)
        for (made, edge), state in fed.items():
            feeds = seen_through(self.store, self.version(made), RunInput(edges[edge], state))
            found[made] += [feed for feed in feeds if feed.read != made]
        for made, feeds in found.items():
            self._expect_making(made, feeds)
        return {
            made: sorted(feeds, key=lambda feed: self.name(feed.source))
            for made, feeds in found.items()
        }

    def _expect_making(self, made: str, feeds: list[RunInput]) -> None:
        self.recipe_runs.expect([made])
        self._rewritten.expect([made])
        self.expect_items([feed.source for feed in feeds])
        self._expect_data([feed.read for feed in feeds])
        self._names.expect(feed.via for feed in feeds)
        for each in (self._versions, self.code):
            each.expect(feed.ran for feed in feeds)

    def _read_edges_into(self, items: list[str]) -> dict[str, list[Version]]:
        found: dict[str, list[Version]] = defaultdict(list)
        for edge, newest in self.store.edges("lineage_edge", "target", items):
            if edge.target and edge.source != edge.target:
                found[edge.target].append(newest)
        return found


def _any_stands(edges: Iterable[Version]) -> bool:
    return any(not edge.removed for edge in edges)
