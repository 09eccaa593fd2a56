"""Faceted search: hits, with counts by kind, source, owner and tag."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.search.indexing import SOURCE, source_of
from ground.catalog.search.ranking import best_matches, scope_of, with_matching_columns
from ground.model.browsing import Facet, FacetedHits, FacetField
from ground.model.dataset import OWNER
from ground.model.page import SmallLimit, cursor_offset
from ground.model.search import Condition, Hit

COUNTED_HITS = 1000  # counting stops here, so that a broad search is as quick as a narrow one


@operation("GET /search/facets", spelled={"text": "q"})
def faceted_search(
    ctx: Context,
    text: str = "",
    kind: str | None = None,
    source: str | None = None,
    owner: str | None = None,
    tags: list[str] | None = None,
    limit: SmallLimit = 20,
    cursor: str | None = None,
) -> FacetedHits:
    """Search, and count the best 1,000 hits by kind, source, owner and tag."""
    scope = scope_of([*(tags or ()), *([f"{OWNER}={owner}"] if owner else ())], kind)
    if source is not None:
        scope = replace(scope, conditions=(*scope.conditions, Condition(SOURCE, "=", (source,))))
    found = best_matches(ctx, text, scope, COUNTED_HITS + 1)
    counted = found[:COUNTED_HITS]
    facets = sorted(_facets([hit for hit, _ in counted]), key=lambda f: (-f.count, f.value))
    hits = tuple(map(with_matching_columns, counted[cursor_offset(cursor) :][:limit]))
    return FacetedHits(hits, len(counted), len(found) > len(counted), tuple(facets))


def _facets(hits: list[Hit]) -> Iterator[Facet]:
    values: dict[FacetField, Iterable[str | None]] = {
        "kind": (hit.kind for hit in hits),
        "source": map(source_of, hits),
        "owner": (hit.owner for hit in hits),
        "tag": (tag for hit in hits for tag in hit.tags),
    }
    for field, every in values.items():
        yield from (Facet(field, value, count) for value, count in Counter(every).items() if value)
