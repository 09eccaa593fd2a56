"""The edges of a run that read many inputs, such as all the files under `raw/*.csv`.

A new version of every edge at every run would grow with the square of the files. So these edge
versions are open: each also covers the output's later versions, until the edge changes. Every run
still adds a version to at least one edge, whose commit tells which of the others were in force.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from ground.catalog.core.entries import content_history
from ground.model.graph import Draft, Span, Version
from ground.model.lineage import RECORDS_RUN, VIA
from ground.storage.ports import GraphStore

MAX_CLOSED_INPUTS = 8  # a run with no more inputs than this adds a version to each of its edges


def is_open(edge: Draft) -> bool:
    return bool(edge.target and edge.target.last is None and edge.tags.get(RECORDS_RUN))


def covering(edge: Version, output: str) -> Version:
    """An open edge version, as it applies to one version of its output."""
    return replace(edge, target=Span(output, output))


def with_unchanged_inputs(
    store: GraphStore, output: Version, added: list[Version]
) -> list[Version]:
    """All the edge versions of the run that wrote `output`, given those that it `added`."""
    runs = {(edge.tags.get(VIA), edge.commit) for edge in added if is_open(edge)}
    if not runs:
        return added
    every = {edge.id for edge, _ in store.edges("lineage_edge", "target", [output.item])}
    others = every - {edge.item for edge in added}
    return added + [
        covering(edge, output.id)
        for via, commit in runs
        for edge in store.latest(others, commit).values()
        if is_open(edge) and edge.tags.get(VIA) == via
    ]


def outputs_covered(store: GraphStore, edges: Iterable[Version]) -> Iterator[tuple[Version, str]]:
    """Each edge version, with each version of its output that it went into."""
    open_by_output: dict[str, list[Version]] = defaultdict(list)
    edges = [edge for edge in edges if edge.target]
    items = store.items({edge.item for edge in edges if is_open(edge)})
    for edge in edges:
        if edge.target:
            yield edge, edge.target.first
        if is_open(edge) and edge.item in items:
            open_by_output[items[edge.item].target or ""].append(edge)
    for output, own in open_by_output.items():
        began = min(edge.commit for edge in own)
        runs = {
            (run.target.first, run.tags.get(VIA), run.commit)
            for run in store.edge_versions("target", _written_after(store, output, began))
            if run.target and is_open(run)
        }
        for edge in own:
            changes = (one.commit for one in store.history(edge.item) if edge.id in one.parents)
            ended = min(changes, default=None)
            for version, via, commit in runs:
                in_force = edge.commit <= commit and (ended is None or commit < ended)
                if in_force and via == edge.tags.get(VIA):
                    yield edge, version


def _written_after(store: GraphStore, item: str, commit: int) -> list[str]:
    versions = takewhile(lambda version: version.commit > commit, content_history(store, item))
    return [version.id for version in versions]
