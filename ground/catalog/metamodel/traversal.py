"""Traversing edges: an item's neighbours, and its transitive closure."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Literal

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.metamodel.items import edges_at, locate, version_at
from ground.model.graph import End, Item, Kind, Span, Version
from ground.model.page import Depth, Limit, Page, page_of
from ground.storage.ports import GraphStore

EdgeDirection = Literal["out", "in", "both"]
EdgeKind = Literal["edge", "lineage_edge"]

_NEAR_ENDS: dict[EdgeDirection, tuple[End, ...]] = {
    "out": ("source",),
    "in": ("target",),
    "both": ("source", "target"),
}
_FAR_END: dict[End, End] = {"source": "target", "target": "source"}


@dataclass(frozen=True, slots=True)
class Neighbour:
    """The item at the far end of an edge, and the version of the edge that leads there."""

    item: Item
    edge: Item
    version: Version


@dataclass(frozen=True, slots=True)
class Reached:
    item: Item
    depth: int


@dataclass(frozen=True, slots=True)
class Closure:
    """The items that an item reaches, nearest first. `partial` if the limit cut it short."""

    items: tuple[Reached, ...]
    partial: bool


@operation("GET /{kind}/{item}/neighbours")
def neighbours(
    ctx: Context,
    item: str,
    kind: Kind = "node",
    direction: EdgeDirection = "both",
    over: EdgeKind = "edge",
    type: str | None = None,
    version: str | None = None,
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[Neighbour]:
    """The items one edge away: now, at a past time, or from one version of the item."""
    start = locate(ctx.store, item, kind)
    if version is None:
        found = _current_edges(ctx.store, {start.id}, direction, over, ctx.at(as_of))
    else:
        wanted = version_at(ctx, start.id, item, as_of, version)
        found = _edges_covering(ctx.store, wanted, direction, over)
    steps = {edge.id: (far, edge, v) for far, edge, v in found if type in (None, edge.type)}
    items = ctx.store.items({far for far, _, _ in steps.values()})
    every = [Neighbour(items[far], edge, v) for far, edge, v in steps.values()]
    return page_of(sorted(every, key=lambda n: (n.item.key, n.edge.key)), limit, cursor)


@operation("GET /{kind}/{item}/closure")
def closure(
    ctx: Context,
    item: str,
    kind: Kind = "node",
    direction: EdgeDirection = "out",
    over: EdgeKind = "edge",
    type: str | None = None,
    depth: Depth | None = None,
    as_of: datetime | None = None,
    limit: Limit = 10_000,
) -> Closure:
    """The transitive closure of an item, over edges of any type or of one."""
    at = ctx.at(as_of)
    frontier = {locate(ctx.store, item, kind).id}
    seen = set(frontier)
    reached: list[Reached] = []
    for distance in count(1):
        steps = _current_edges(ctx.store, frontier, direction, over, at)
        frontier = {far for far, edge, _ in steps if type in (None, edge.type)} - seen
        seen |= frontier
        level = sorted(ctx.store.items(frontier).values(), key=lambda found: found.key)
        reached += [Reached(found, distance) for found in level]
        if not frontier or distance == depth or len(reached) > limit:
            break
    return Closure(tuple(reached[:limit]), partial=len(reached) > limit)


def _current_edges(
    store: GraphStore, ids: set[str], direction: EdgeDirection, over: EdgeKind, at: int | None
) -> Iterator[tuple[str, Item, Version]]:
    """The edges that apply to the newest versions, each with its far end, if not removed."""
    for near in _NEAR_ENDS[direction]:
        edges = edges_at(store, over, near, ids, at)
        end_ids = {id for edge, _ in edges for id in (edge.source, edge.target) if id}
        ends = store.latest(end_ids, at)
        for edge, edge_version in edges:
            far: str = getattr(edge, _FAR_END[near])
            spans = (edge_version.source, edge.source), (edge_version.target, edge.target)
            # A lineage edge records the past, so it still applies after its versions are replaced.
            ended = over == "edge" and any(_span_ended(s, ends.get(id or "")) for s, id in spans)
            if not ended and not (far in ends and ends[far].removed):
                yield far, edge, edge_version


def _span_ended(span: Span | None, newest: Version | None) -> bool:
    return bool(span and span.last and newest and span.last != newest.id)


def _edges_covering(
    store: GraphStore, version: Version, direction: EdgeDirection, over: EdgeKind
) -> Iterator[tuple[str, Item, Version]]:
    """Each edge's newest version that starts at or before `version`, unless it ends before it."""
    before, after = _ancestors_and_descendants(store, version)
    for near in _NEAR_ENDS[direction]:
        for edge, newest in store.edges(over, near, [version.item]):
            for edge_version in _history(store, newest):
                span: Span | None = getattr(edge_version, near)
                if span and span.first not in before:
                    continue
                if (span.last and span.last not in after) if span else edge_version.removed:
                    break
                if not edge_version.removed:  # a removal only closes the previous version's span
                    yield getattr(edge, _FAR_END[near]), edge, edge_version
                    break


def _ancestors_and_descendants(store: GraphStore, version: Version) -> tuple[set[str], set[str]]:
    """The ids of a version's ancestors, and of its descendants. Each includes its own."""
    history = store.history(version.item)
    before, after = {version.id}, {version.id}
    for other in history:
        if other.id in before:
            before.update(other.parents)
    for other in reversed(history):
        if not after.isdisjoint(other.parents):
            after.add(other.id)
    return before, after


def _history(store: GraphStore, newest: Version) -> Iterator[Version]:
    yield newest
    if newest.parents:
        yield from store.history(newest.item, newest.id)
