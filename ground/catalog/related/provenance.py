"""The workflows behind tables, from their lineage, in the form that Juneau compares."""

from collections.abc import Collection

from ground.catalog.core.names import names_of
from ground.catalog.lineage.workflows import operations_of
from ground.catalog.metamodel.items import edges_at
from ground.model.graph import Item, Version
from ground.model.lineage import VIA, VIA_VERSION, links_in
from ground.related.provenance import Provenance, Star
from ground.storage.ports import GraphStore

Edges = list[tuple[Item, Version]]

DEPTH, MAX_STARS = 4, 30


def provenance_of(store: GraphStore, ids: Collection[str]) -> dict[str, Provenance]:
    """A star for each table and for each a few steps upstream of it. A source is its id."""
    into: dict[str, Edges] = {}
    level = set(ids)
    for _ in range(DEPTH):
        into |= {id: [] for id in level}
        edges = edges_at(store, "lineage_edge", "target", level, None)
        for edge, version in edges:
            into[edge.target or ""].append((edge, version))
        level = {edge.source or "" for edge, _ in edges} - into.keys()
    scripts = {version.tags.get(VIA_VERSION) for edges in into.values() for _, version in edges}
    steps = {
        script: {step for made in operations for step in made.name.split(".")}
        for script, operations in operations_of(store, list(filter(None, scripts))).items()
    }
    stars = {id: _star(edges, steps) for id, edges in into.items()}
    inputs = {id: {edge.source or "" for edge, _ in edges} for id, edges in into.items()}
    names = names_of(store, set().union(*inputs.values()))
    by_name = {id: sorted(sources, key=names.__getitem__) for id, sources in inputs.items()}
    return {id: tuple(stars.get(at) or (at,) for at in _upstream(id, by_name)) for id in ids}


def _upstream(id: str, inputs: dict[str, list[str]]) -> list[str]:
    reached = [id]
    for at in reached:
        reached += [source for source in inputs.get(at, []) if source not in reached]
        del reached[MAX_STARS:]
    return reached


def _star(edges: Edges, steps: dict[str, set[str]]) -> Star:
    """What a table was made from, and by which scripts, operations and expressions."""
    labels: set[str | None] = set()
    for edge, version in edges:
        tags = version.tags
        labels |= {edge.source, tags.get(VIA), *steps.get(tags.get(VIA_VERSION, ""), ())}
        labels |= {link.expression for link in links_in(tags) if link.role != "copy"}
    return tuple(sorted(filter(None, labels)))
