"""The operations that search: exact names come first, and the rest by relevance."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.lineage.traversal import reachable
from ground.catalog.metamodel.items import locate
from ground.catalog.search.conditions import parse_condition, typed_conditions
from ground.catalog.search.hits import SOURCE, source_of
from ground.catalog.search.indexing import searchable
from ground.catalog.search.lookup import Lookup
from ground.catalog.search.semantic import model_of
from ground.model.browsing import Facet, FacetedHits, FacetField
from ground.model.dataset import OWNER
from ground.model.errors import LimitExceeded
from ground.model.lineage import Direction
from ground.model.page import Limit, Page, SmallLimit, cursor_offset, page_of
from ground.model.search import (
    Condition,
    Hit,
    IndexQuery,
)
from ground.model.search_terms import single_term

MAX_TAGS = 200
MAX_TEXT = 4000
COUNTED_HITS = 1000  # counting stops here, so that a broad search is as quick as a narrow one


@operation("GET /search", wire_names={"text": "q"})
def search(
    ctx: Context,
    text: str = "",
    limit: Limit = 20,
    tags: list[str] | None = None,
    kind: str | None = None,
    downstream_of: str | None = None,
    upstream_of: str | None = None,
    cursor: str | None = None,
) -> Page[Hit]:
    """Find items by a name, some words or a question, best first.

    It looks in names, columns, descriptions, tags and frequent values. Exact names come first.
    Each of `tags` is a condition, such as "gold", "tier=gold" or "accuracy>=0.9".
    """
    scope = scope_of(tags or (), kind)
    ids = _in_lineage(ctx, {"downstream": downstream_of, "upstream": upstream_of})
    matches = best_matches(ctx, text, replace(scope, ids=ids), cursor_offset(cursor) + limit + 1)
    return page_of(matches, limit, cursor)


def scope_of(tags: Sequence[str], kind: str | None) -> IndexQuery:
    """A query with no terms yet. Raises Invalid or LimitExceeded."""
    if len(tags) > MAX_TAGS:
        raise LimitExceeded(f"A search may have at most {MAX_TAGS} tags.")
    return IndexQuery(conditions=tuple(map(parse_condition, tags)), kind=kind)


def best_matches(
    ctx: Context, text: str, scope: IndexQuery, count: int, shown: int | None = None
) -> list[Hit]:
    """The first `count` in a scope, best first. Raises LimitExceeded for a long text.

    If only the first `shown` will be shown, the others may come without their reasons.
    """
    if len(text) > MAX_TEXT:
        raise LimitExceeded(f"A search may have at most {MAX_TEXT:,} characters.")
    index = searchable(ctx)
    text, conditions = typed_conditions(index, text)
    scope = replace(scope, conditions=(*scope.conditions, *conditions))
    lookup = Lookup(index, text, scope, count)
    if not single_term(text):
        return [] if text else lookup.everything()
    is_name = len(text.split()) == 1
    found = lookup.by_words() if is_name else lookup.exact()
    if len(found) >= count:
        return found
    from ground.catalog.search.relevance import relevant, with_every_word

    if is_name:
        found = _merged(found, with_every_word(index, text, scope, count)) or lookup.despite_typos()
    # A question in a script that leaves no spaces looks like one name.
    if not is_name or not (found or text.isascii()) or model_of(ctx.settings):
        ranked = relevant(ctx, index, text, scope, count, shown or count)
        found = _merged(found, ranked) or lookup.by_words()
    return found[:count]


def _merged(first: list[Hit], more: list[Hit]) -> list[Hit]:
    ids = {hit.id for hit in first}
    return first + [hit for hit in more if hit.id not in ids]


def _in_lineage(ctx: Context, starts: dict[Direction, str | None]) -> tuple[str, ...] | None:
    found = [
        reachable(ctx, locate(ctx.store, name), direction)
        for direction, name in starts.items()
        if name is not None
    ]
    return tuple(sorted(set.intersection(*found))) if found else None


@operation("GET /search/facets", wire_names={"text": "q"})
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
    found = best_matches(ctx, text, scope, COUNTED_HITS + 1, cursor_offset(cursor) + limit)
    counted = found[:COUNTED_HITS]
    facets = sorted(_facets(counted), key=lambda f: (-f.count, f.value))
    hits = tuple(counted[cursor_offset(cursor) :][:limit])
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
