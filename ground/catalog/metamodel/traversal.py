"""Following edges: an item's neighbours, and all that it reaches."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Literal

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.metamodel.items import edges_at, locate, version_at
from ground.model.graph import End, Item, Kind, Span, Version
from ground.model.page import Depth, Limit, Page, window
from ground.storage.ports import GraphStore

Way = Literal["out", "in", "both"]
EdgeKind = Literal["edge", "lineage_edge"]

_NEAR_ENDS: dict[Way, tuple[End, ...]] = {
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
    """All that an item reaches, nearest first. `partial` if the limit cut it short."""

    items: tuple[Reached, ...]
    partial: bool


@operation("GET /{kind}/{item}/neighbours")
def neighbours(
    ctx: Context,
    item: str,
    kind: Kind = "node",
    direction: Way = "both",
    over: EdgeKind = "edge",
    type: str | None = None,
    version: str | None = None,
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[Neighbour]:
    """The items one edge away: now, at a time, or by the edges that cover one version."""
    start = locate(ctx.store, item, kind)
    if version is None:
        found = _standing(ctx.store, [start.id], direction, over, ctx.at(as_of))
    else:
        found = _covering(
            ctx.store, version_at(ctx, start.id, item, as_of, version), direction, over
        )
    steps = {edge.id: (far, edge, state) for far, edge, state in found if type in (None, edge.type)}
    items = ctx.store.items({far for far, _, _ in steps.values()})
    every = [Neighbour(items[far], edge, state) for far, edge, state in steps.values()]
    return window(sorted(every, key=lambda n: (n.item.key, n.edge.key)), limit, cursor)


@operation("GET /{kind}/{item}/closure")
def closure(
    ctx: Context,
    item: str,
    kind: Kind = "node",
    direction: Way = "out",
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
        steps = _standing(ctx.store, frontier, direction, over, at)
        frontier = {far for far, edge, _ in steps if type in (None, edge.type)} - seen
        seen |= frontier
        level = sorted(ctx.store.items(frontier).values(), key=lambda found: found.key)
        reached += [Reached(found, distance) for found in level]
        if not frontier or distance == depth or len(reached) > limit:
            break
    return Closure(tuple(reached[:limit]), partial=len(reached) > limit)


def _standing(
    store: GraphStore, ids: Collection[str], direction: Way, over: EdgeKind, at: int | None
) -> Iterator[tuple[str, Item, Version]]:
    """The far end of each edge that covers the newest versions, and leads to nothing removed."""
    for near in _NEAR_ENDS[direction]:
        edges = edges_at(store, over, near, ids, at)
        ends = store.latest(
            {id for edge, _ in edges for id in (edge.source, edge.target) if id}, at
        )
        for edge, state in edges:
            far: str = getattr(edge, _FAR_END[near])
            spans = (state.source, edge.source), (state.target, edge.target)
            # Lineage is about the past, so it outlives the versions that it joins.
            ended = over == "edge" and any(_ended(span, ends.get(id or "")) for span, id in spans)
            if not ended and not (far in ends and ends[far].removed):
                yield far, edge, state


def _ended(span: Span | None, newest: Version | None) -> bool:
    return bool(span and span.last and newest and span.last != newest.id)


def _covering(
    store: GraphStore, version: Version, direction: Way, over: EdgeKind
) -> Iterator[tuple[str, Item, Version]]:
    """For each edge, the newest of its versions to start by `version`, unless it ends before."""
    before, after = _kin(store, version)
    for near in _NEAR_ENDS[direction]:
        for edge, newest in store.edges(over, near, [version.item]):
            for state in _history(store, newest):
                span: Span | None = getattr(state, near)
                if span and span.first not in before:
                    continue
                if (span.last and span.last not in after) if span else state.removed:
                    break
                if not state.removed:  # a removal only closes the span of the version before it
                    yield getattr(edge, _FAR_END[near]), edge, state
                    break


def _kin(store: GraphStore, version: Version) -> tuple[set[str], set[str]]:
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
