"""The catalog as a search for related tables sees it. This imports the numerical libraries."""

from collections.abc import Sequence
from dataclasses import dataclass

from ground.catalog.core.context import Context
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.related.provenance import provenance_of
from ground.model.dataset import NAME, URI, description_of
from ground.model.names import FILE, PART
from ground.related.sketch_view import TableView
from ground.tables import is_table_file


@dataclass(frozen=True, slots=True)
class CatalogSketchIndex:
    """Implements Lake. Lineage costs a walk of the graph, so it is read only if `traced`."""

    ctx: Context
    traced: bool = False

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[tuple[str, int, int]]]:
        return self.ctx.index.overlaps(queries, limit) if queries else []

    def tables(self, ids: Sequence[str]) -> list[TableView]:
        store = self.ctx.store
        sketches = SKETCHES.many(store, ids)
        heads = store.latest(sketches) if sketches else {}
        provenance = provenance_of(store, heads) if self.traced else {}
        return [
            TableView(
                id,
                head.tags[NAME],
                sketches[id],
                description_of(head) or "",
                provenance.get(id, ()),
                readable(head.tags.get(URI)),
            )
            for id, head in heads.items()
            if not head.removed
        ]


def readable(uri: str | None) -> str | None:
    """What `ground.read` takes to open the table at `uri`, if that is a whole file."""
    if uri is None or PART in uri or not is_table_file(uri):
        return None
    return uri.removeprefix(FILE)
