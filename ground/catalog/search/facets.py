"""A search with the ways to narrow it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ground.catalog.context import Context
from ground.catalog.operation import operation
from ground.catalog.search.indexing import SOURCE, source_of
from ground.catalog.search.ranking import best_matches, scope_of, shown
from ground.model.browsing import Facet, Faceted
from ground.model.dataset import DESCRIPTION, OWNER
from ground.model.graph import Version
from ground.model.page import Few, position
from ground.model.search import Condition, Hit

COUNTED_HITS = 1000  # counting stops here, so that a broad search is as quick as a narrow one
LONGEST_FACET = 40  # a longer value is prose, which no other item will share


@operation("GET /search/facets", spelled={"text": "q"})
def faceted_search(
    ctx: Context,
    text: str = "",
    kind: str | None = None,
    source: str | None = None,
    owner: str | None = None,
    tags: list[str] | None = None,
    limit: Few = 20,
    cursor: str | None = None,
) -> Faceted:
    """Search, and count the best 1,000 hits by kind, source, owner and tag."""
    scope = scope_of([*(tags or ()), *([f"{OWNER}={owner}"] if owner else ())], kind)
    if source is not None:
        scope = replace(scope, conditions=(*scope.conditions, Condition(SOURCE, "=", (source,))))
    found = best_matches(ctx, text, scope, COUNTED_HITS + 1)
    counted = found[:COUNTED_HITS]
    versions = ctx.store.latest([hit.id for hit, _ in counted])
    counts = Counter(facet for hit, _ in counted for facet in _facets(hit, versions.get(hit.id)))
    facets = sorted(
        (Facet(field, value, count) for (field, value), count in counts.items()),
        key=lambda facet: (-facet.count, facet.value),
    )
    hits = tuple(map(shown, counted[position(cursor) :][:limit]))
    return Faceted(hits, len(counted), len(found) > len(counted), tuple(facets))


def _facets(hit: Hit, version: Version | None) -> Iterator[tuple[Any, str]]:
    yield "kind", hit.kind
    if source := source_of(hit):
        yield "source", source
    for key, value in (version.tags.written() if version else {}).items():
        if key == OWNER:
            yield from [("owner", str(value))] if value else []
        elif value is True:
            yield "tag", key
        elif key != DESCRIPTION and isinstance(value, str) and 0 < len(value) <= LONGEST_FACET:
            yield "tag", f"{key}={value}"
