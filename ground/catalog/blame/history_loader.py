"""Loading past versions, their analyses and the runs that wrote them, in few round trips."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import Generic, TypeVar

from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.view_expansion import expand_views
from ground.catalog.core.entries import brings_content, content_history, modified
from ground.catalog.core.names import names_of
from ground.catalog.core.records.causes import FAILED_CHECKS
from ground.catalog.core.records.datasets import ANALYSES, CODE, REWRITTEN
from ground.catalog.core.records.recipes import RECIPE_RUNS
from ground.catalog.lineage.open_edges import with_unchanged_inputs
from ground.catalog.lineage.traversal import Hop, describe_hop
from ground.model.codec import decode
from ground.model.dataset import content_version
from ground.model.graph import Version
from ground.model.lineage import MODULE_VERSIONS, RECORDS_RUN, VIA_VERSION, LineageEdge, Link
from ground.model.observation import Analysis
from ground.model.row_changes import NewRows
from ground.storage.ports import GraphStore

V = TypeVar("V")

BASELINE_VERSIONS = 8  # earlier versions that show what an ordinary change looks like
RECENT_VERSIONS = 2 * BASELINE_VERSIONS  # read at first for each item; most traces need no more
BATCH_SIZE = 500
MAX_CYCLE_LENGTH = 8  # runs


class BatchLoader(Generic[V]):
    """A cache that, on a miss, also reads the keys that it was told to expect."""

    def __init__(self, read: Callable[[list[str]], Mapping[str, V]]) -> None:
        self._read = read
        self._cache: dict[str, V | None] = {}
        self._expected: dict[str, None] = {}

    def expect(self, keys: Iterable[str | None]) -> None:
        """Queue keys for the next read. This reads nothing."""
        self._expected |= dict.fromkeys(key for key in keys if key and key not in self._cache)

    def prime(self, values: Mapping[str, V | None]) -> None:
        self._cache |= values
        for key in values:
            self._expected.pop(key, None)

    def get(self, key: str | None) -> V | None:
        if not key:
            return None
        if key not in self._cache:
            keys = dict.fromkeys([key, *islice(self._expected, BATCH_SIZE)])
            self.prime({**keys, **self._read(list(keys))})
        return self._cache[key]

    def __getitem__(self, key: str | None) -> V:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value


class HistoryLoader:
    """A cache for one request. Each read queues what a trace is likely to ask for next."""

    def __init__(self, store: GraphStore) -> None:
        self.store = store
        self.versions = BatchLoader(store.versions)
        self.names = BatchLoader(partial(names_of, store))
        self.code = BatchLoader(partial(CODE.many, store))
        self.recipe_runs = BatchLoader(partial(RECIPE_RUNS.many, store))
        self.failed_checks = BatchLoader(partial(FAILED_CHECKS.many, store))
        self._analyses = BatchLoader(partial(store.records, ANALYSES.name))  # decoded on demand
        self._rewritten = BatchLoader(partial(REWRITTEN.many, store))
        self._recent = BatchLoader(self._read_recent)
        self._run_edges = BatchLoader(self._read_run_edges)
        self._inputs = BatchLoader(self._read_inputs)
        self._edges_into = BatchLoader(self._read_edges_into)
        self._decoded: dict[str, Analysis] = {}
        self._baselines: dict[str, list[Version]] = {}
        self._appends: dict[str, list[NewRows]] = {}

    def expect(self, versions: Collection[Version]) -> None:
        """Queue the reads that tracing these versions will need."""
        self.expect_items([version.item for version in versions])
        self._expect_data([content_version(version) for version in versions])

    def expect_items(self, ids: Collection[str]) -> None:
        for loader in (self.names, self.failed_checks, self._recent, self._edges_into):
            loader.expect(ids)

    def analysis(self, version: Version | None) -> Analysis | None:
        if version is None or (stored := self._analyses.get(version.id)) is None:
            return None
        if version.id not in self._decoded:
            self._decoded[version.id] = decode(stored, Analysis)
        return self._decoded[version.id]

    def analyses(self, versions: Collection[Version]) -> list[Analysis | None]:
        self._analyses.expect(version.id for version in versions)
        return list(map(self.analysis, versions))

    def input_analysis(self, input: RunInput) -> Analysis | None:
        return self.analysis(self.versions[input.version]) if input.version else None

    def baseline(self, version: Version) -> list[Version]:
        """The last few versions of its data before this one, newest first."""
        if version.id not in self._baselines:
            earlier = self.content_versions(version.item, version.id)
            self._baselines[version.id] = list(islice(earlier, BASELINE_VERSIONS))
        return self._baselines[version.id]

    def previous(self, version: Version) -> Version | None:
        return next(iter(self.baseline(version)), None)

    def newest(self, item: str) -> Version | None:
        return next(self.content_versions(item), None)

    def content_versions(self, item: str, before: str | None = None) -> Iterator[Version]:
        """The versions in which new data or text arrived, newest first."""
        recent = self._recent.get(item) or []
        starts = {None: 0} | {version.id: at for at, version in enumerate(recent, 1)}
        if before in starts:
            yield from filter(brings_content, recent[starts[before] :])
            if len(recent) < RECENT_VERSIONS:
                return
            before = recent[-1].id
        yield from content_history(self.store, item, before)

    def appends(self, version: Version) -> list[NewRows]:
        """The rows that it and each earlier version appended, back to the last full rewrite."""
        if version.id not in self._appends:
            appended = map(_appended_rows, self.analyses([version, *self.baseline(version)]))
            self._appends[version.id] = list(filter(None, takewhile(bool, appended)))
        return self._appends[version.id]

    def rebuilt_since(self, output: str | None, change: Version) -> bool:
        """Whether an output version was written again after `change`, and came out the same."""
        written = self._rewritten.get(output)
        changed = change.time if change.removed else modified(change)
        return written is not None and changed is not None and written >= changed

    def inputs(self, version: Version | None) -> list[RunInput]:
        """The inputs of the run that wrote a version, in order of name."""
        if version is None:
            return []
        self.versions.prime({version.id: version})
        return [
            replace(one, is_certain=True) if self._is_made_from(one.other_version, version) else one
            for one in self._inputs.get(version.id) or []
        ]

    def code_that_ran(self, version: Version) -> set[str]:
        """The versions of the scripts and modules that wrote a version. It reads no inputs."""
        tags = [edge.tags for edge in self._run_edges.get(version.id) or ()]
        ids = (id for one in tags for id in (one.get(VIA_VERSION), *one.get(MODULE_VERSIONS, ())))
        return set(filter(None, ids))

    def has_run(self, version: Version) -> bool:
        """Whether a run is known to have written a version. It reads no inputs."""
        return bool(self._run_edges.get(version.id))

    def _is_made_from(self, id: str | None, origin: Version) -> bool:
        """Whether a version was made from `origin`. In a cycle, that rules it out as an input."""
        level = {id} if id else set()
        for _ in range(MAX_CYCLE_LENGTH):
            inputs = (input for one in level for input in self._inputs.get(one) or ())
            if origin.id in (level := {input.version for input in inputs if input.version}):
                return True
        return False

    def is_derived(self, version: Version) -> bool:
        """Whether its dataset has upstream lineage now, or had some at this version."""
        edges = self._edges_into.get(version.item) or []
        if not edges or not all(edge.removed for edge in edges):
            return bool(edges)
        past = self.store.latest([edge.item for edge in edges], version.commit)
        return not all(edge.removed for edge in past.values())

    def lineage_edge(self, input: RunInput, link: Link | None) -> LineageEdge:
        hop = Hop(input.edge, input.edge_version, link)
        return describe_hop(hop, {id: self.names[id] for id in hop.ids()})

    def _expect_data(self, ids: Collection[str | None]) -> None:
        for loader in (self.versions, self._analyses, self._inputs, self._run_edges):
            loader.expect(ids)

    def _read_recent(self, items: list[str]) -> dict[str, list[Version]]:
        histories = self.store.histories(items, RECENT_VERSIONS)
        for versions in histories.values():
            self.versions.prime({version.id: version for version in versions})
            self._expect_data([one.id for one in filter(brings_content, versions)][:2])
        return histories

    def _read_inputs(self, outputs: list[str]) -> dict[str, list[RunInput]]:
        self._run_edges.expect(outputs)
        self.versions.expect(outputs)
        of_runs = {
            (output, version.item): version
            for output in outputs
            if (added := self._run_edges.get(output))
            for version in with_unchanged_inputs(self.store, self.versions[output], added)
        }
        edges = self.store.items({edge for _, edge in of_runs})
        found: dict[str, list[RunInput]] = defaultdict(list)
        for (output, edge), version in of_runs.items():
            inputs = expand_views(self.store, self.versions[output], RunInput(edges[edge], version))
            found[output] += [input for input in inputs if input.version != output]
        for output, inputs in found.items():
            self._expect_run(output, inputs)
        for inputs in found.values():
            inputs.sort(key=lambda input: self.names[input.dataset])
        return found

    def _read_run_edges(self, outputs: list[str]) -> dict[str, list[Version]]:
        found: dict[str, list[Version]] = defaultdict(list)
        for version in self.store.edge_versions("target", outputs):
            if version.target and version.tags.get(RECORDS_RUN):
                found[version.target.first].append(version)
        return found

    def _expect_run(self, output: str, inputs: list[RunInput]) -> None:
        self.recipe_runs.expect([output])
        self._rewritten.expect([output])
        self.expect_items([input.dataset for input in inputs])
        self._expect_data([input.version for input in inputs])
        self.names.expect(input.script for input in inputs)
        for loader in (self.versions, self.code):
            loader.expect(input.script_version for input in inputs)

    def _read_edges_into(self, items: list[str]) -> dict[str, list[Version]]:
        found: dict[str, list[Version]] = defaultdict(list)
        for edge, newest in self.store.edges("lineage_edge", "target", items):
            if edge.target and edge.source != edge.target:
                found[edge.target].append(newest)
        return found


def _appended_rows(analysis: Analysis | None) -> NewRows | None:
    """The rows that a version added, if it left every earlier row as it was."""
    if analysis is None or analysis.change is None:
        return None
    return None if analysis.change.removed or analysis.change.changed else analysis.delivery
