"""Seeing through a view, or any table on the way whose data the catalog has never read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from ground.catalog.blame.inputs import RunInput, chooses_rows
from ground.catalog.lineage.linking import as_written
from ground.model.graph import Item, Span, Version
from ground.model.lineage import (
    OTHER_SOURCE,
    OTHER_VIA,
    VIA,
    VIA_VERSION,
    Link,
    Role,
    link_tags,
    links_from,
    links_in,
)
from ground.model.script_lineage import STAR
from ground.model.tags import Tags
from ground.storage.ports import GraphStore

MAX_DEPTH = 20


def seen_through(
    store: GraphStore, made: Version, feed: RunInput, depth: int = 0
) -> list[RunInput]:
    """A feed and, if its input has no data of its own, that input's feeds as feeds of `made`."""
    if feed.read is not None or depth == MAX_DEPTH:
        return [feed]
    behind = [
        inner
        for edge, newest in store.edges("lineage_edge", "target", [feed.source])
        if edge.source not in (feed.source, made.item)
        and (joined := _joined(store, made, feed, edge, newest))
        for inner in seen_through(store, made, joined, depth + 1)
    ]
    return [replace(feed, is_hollow=bool(behind)), *behind]


def _joined(
    store: GraphStore, made: Version, outer: RunInput, edge: Item, newest: Version
) -> RunInput | None:
    """An edge into the view as it stood when `made` was written, carried on to `made`."""
    if VIA not in newest.tags:
        return None
    known = outer.state.commit
    script = as_written(store, newest.tags[VIA], made, known)
    read = as_written(store, edge.source or "", made, known)
    states = (state for state in store.history(edge.id) if not state.removed)
    state = next((s for s in states if s.tags.get(VIA_VERSION) == script.version), None)
    if state is None:
        return None
    doubts = {OTHER_VIA: script.other, OTHER_SOURCE: read.other}
    tags = {**state.tags, **link_tags(dict.fromkeys(_carried(state.tags, outer))), **doubts}
    carried = replace(
        state,
        tags=Tags({key: value for key, value in tags.items() if value is not None}),
        source=Span(read.version, read.version) if read.version else None,
        target=outer.state.target,
        commit=known,
    )
    return RunInput(replace(edge, target=made.item), carried)


def _carried(inner: Tags, outer: RunInput) -> Iterator[Link]:
    """The inner links, each leading on to the column that its own target goes into."""
    yield from filter(chooses_rows, links_in(inner))
    for onward in links_in(outer.state.tags):
        if onward.source == STAR:
            yield from (onward,) if onward.role == "indirect" else links_in(inner)
            continue
        for link in links_from(inner, onward.source, "upstream"):
            if not chooses_rows(link):
                role = max(link.role, onward.role, key=get_args(Role).index)
                yield replace(link, target=onward.target, role=role)
