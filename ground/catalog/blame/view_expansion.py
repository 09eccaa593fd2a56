"""Expanding a view, or any table that was never crawled, into the inputs behind it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from ground.catalog.blame.inputs import RunInput, filters_rows
from ground.catalog.lineage.linking import version_when_written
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

MAX_DEPTH = 20  # of views on views; this also ends a cycle


def expand_views(
    store: GraphStore, output: Version, input: RunInput, depth: int = 0
) -> list[RunInput]:
    """`input` and, if it has no data in the catalog, its own inputs as inputs of `output`."""
    if input.version is not None or depth == MAX_DEPTH:
        return [input]
    behind = [
        inner
        for edge, newest in store.edges("lineage_edge", "target", [input.dataset])
        if edge.source not in (input.dataset, output.item)
        and (direct := _direct_input(store, output, input, edge, newest))
        for inner in expand_views(store, output, direct, depth + 1)
    ]
    return [replace(input, is_view=bool(behind)), *behind]


def _direct_input(
    store: GraphStore, output: Version, view: RunInput, edge: Item, newest: Version
) -> RunInput | None:
    """An edge into the view, as it was when `output` was written, redirected to `output`."""
    if VIA not in newest.tags:
        return None
    commit = view.edge_version.commit
    script = version_when_written(store, newest.tags[VIA], output, commit)
    read = version_when_written(store, edge.source or "", output, commit)
    versions = (version for version in store.history(edge.id) if not version.removed)
    inner = next((v for v in versions if v.tags.get(VIA_VERSION) == script.version), None)
    if inner is None:
        return None
    others = {OTHER_VIA: script.other, OTHER_SOURCE: read.other}
    tags = {**inner.tags, **link_tags(dict.fromkeys(_composed_links(inner.tags, view))), **others}
    redirected = replace(
        inner,
        tags=Tags({key: value for key, value in tags.items() if value is not None}),
        source=Span(read.version, read.version) if read.version else None,
        target=view.edge_version.target,
        commit=commit,
    )
    return RunInput(replace(edge, target=output.item), redirected)


def _composed_links(inner: Tags, view: RunInput) -> Iterator[Link]:
    """Links a -> b into the view and b -> c out of it, as links a -> c."""
    yield from filter(filters_rows, links_in(inner))
    for outer in links_in(view.edge_version.tags):
        if outer.source == STAR:
            yield from (outer,) if outer.role == "indirect" else links_in(inner)
            continue
        for link in links_from(inner, outer.source, "upstream"):
            if not filters_rows(link):
                role = max(link.role, outer.role, key=get_args(Role).index)
                yield replace(link, target=outer.target, role=role)
