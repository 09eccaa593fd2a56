"""The catalog's sketches and provenance, for the related-table search. This imports NumPy."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fsspec.registry import known_implementations

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.lineage.workflows import operations_of
from ground.catalog.metamodel.items import edges_at
from ground.catalog.related.declared_keys import declared_keys
from ground.model.dataset import NAME, PRIMARY_KEY, URI, description_of
from ground.model.graph import Item, Version
from ground.model.lineage import VIA, VIA_VERSION, links_in
from ground.model.names import FILE, PART
from ground.related.provenance import Provenance, Star
from ground.related.sketch_view import TableView
from ground.storage.ports import GraphStore
from ground.tables import is_table_file

Edges = list[tuple[Item, Version]]
MAX_PROVENANCE_DEPTH, MAX_STARS = 4, 30  # bound the work for a table with much upstream
_DATABASE_FILE = re.compile(r"\.(?:db|duckdb|ddb|sqlite3?)/")


@dataclass(frozen=True, slots=True)
class CatalogSketchIndex:
    """Implements SketchIndex. Provenance costs a walk of the graph, so it is optional.

    With `hides_masked`, masked columns seem to hold no values.
    """

    ctx: Context
    with_provenance: bool = False
    hides_masked: bool = False
    without: Collection[str] = ()

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[tuple[str, int, int]]]:
        answers = self.ctx.index.overlaps(queries, limit) if queries else []
        if not self.hides_masked:
            return answers
        sketches = SKETCHES.many(self.ctx.store, {hit[0] for hits in answers for hit in hits})
        masked = {
            (id, slot)
            for id, sketch in sketches.items()
            for slot, column in enumerate(sketch.columns, 1)
            if column.masked
        }
        return [[hit for hit in hits if hit[:2] not in masked] for hits in answers]

    def tables(self, ids: Sequence[str]) -> list[TableView]:
        store = self.ctx.store
        sketches = SKETCHES.many(store, [id for id in ids if id not in self.without])
        if self.hides_masked:
            sketches = {id: sketch.without_masked_values() for id, sketch in sketches.items()}
        heads = store.latest(sketches) if sketches else {}
        provenance = provenance_of(store, heads) if self.with_provenance else {}
        return [
            TableView(
                id,
                head.tags[NAME],
                sketches[id],
                description_of(head) or "",
                provenance.get(id, ()),
                readable_location(head.tags.get(URI)),
                tuple(head.tags.get(PRIMARY_KEY, ())),
                frozenset(column for key in declared_keys(head) for column, _ in key.on),
                _qualified(head.tags.get(URI, "")),
            )
            for id, head in heads.items()
            if not head.removed
        ]


def _qualified(uri: str) -> tuple[str, ...]:
    """The schema and name of a table on a server or in a database's file. Empty for a file."""
    scheme, _, place = uri.partition("://")
    if scheme in known_implementations:
        parts = _DATABASE_FILE.split(place)
        place = f"/{parts[-1]}" if parts[1:] else ""
    return tuple(place.split("/")[1:][-2:])


def readable_location(uri: str | None) -> str | None:
    """What `ground.read` takes to open the table at `uri`, if that is a whole file."""
    if uri is None or PART in uri or not is_table_file(uri):
        return None
    return uri.removeprefix(FILE)


def provenance_of(store: GraphStore, ids: Collection[str]) -> dict[str, Provenance]:
    """For each table, a star for it and for each table a few steps upstream.

    A star is the set of labels on a table's incoming lineage. A table with none has just its id.
    """
    into: dict[str, Edges] = {}
    level = set(ids)
    for _ in range(MAX_PROVENANCE_DEPTH):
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
