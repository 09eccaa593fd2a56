"""Ranking: search runs a series of ever looser queries, and earlier hits rank higher."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, cast

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.lineage.traversal import reachable
from ground.catalog.metamodel.items import locate
from ground.catalog.search.indexing import SOURCE, searchable, source_of
from ground.model.browsing import Facet, FacetedHits, FacetField
from ground.model.dataset import OWNER
from ground.model.errors import Invalid, LimitExceeded
from ground.model.lineage import Direction
from ground.model.page import Limit, Page, SmallLimit, cursor_offset, page_of
from ground.model.search import (
    MAX_EDITS,
    MAX_FUZZY_LENGTH,
    WORD_FIELDS,
    Comparison,
    Condition,
    Hit,
    IndexQuery,
    QueryTerm,
)
from ground.model.search_terms import comparable_value, single_term, words
from ground.model.times import in_utc
from ground.storage.ports import Index

MAX_WORDS = 32
MAX_TEXT = 4000
# A word may have one typo from 4 letters, and two from 8. In a shorter word, that many edits
# would match unrelated words.
MIN_LETTERS_FOR_ONE_TYPO, MIN_LETTERS_FOR_TWO_TYPOS = 4, 8

Terms = tuple[QueryTerm, ...]
MatchedHit = tuple[Hit, Terms]  # with the query that found it

_CONDITION = re.compile(r"([^<>=]+?)\s*(?:(<=|>=|=|<|>)\s*(.*))?", re.DOTALL)
_NUMBER = re.compile(r"-?\d{1,18}|(-?\d*\.?\d+(e[-+]?\d{1,2})?)", re.IGNORECASE)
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
    """Find items by their names, columns, descriptions and tags.

    An exact name comes first, then an exact column, whole words, prefixes, and typos.
    Each of `tags` is a condition, such as "gold", "tier=gold" or "accuracy>=0.9".
    """
    scope = scope_of(tags or (), kind)
    ids = _in_lineage(ctx, {"downstream": downstream_of, "upstream": upstream_of})
    matches = best_matches(ctx, text, replace(scope, ids=ids), cursor_offset(cursor) + limit + 1)
    page = page_of(matches, limit, cursor)
    return Page(map(with_matching_columns, page), page.next)


def scope_of(tags: Sequence[str], kind: str | None) -> IndexQuery:
    """A query with no terms yet. Raises Invalid or LimitExceeded."""
    if len(tags) > MAX_WORDS:
        raise LimitExceeded(f"A search may have at most {MAX_WORDS} tags.")
    return IndexQuery(conditions=tuple(map(_condition, tags)), kind=kind)


def best_matches(ctx: Context, text: str, scope: IndexQuery, count: int) -> list[MatchedHit]:
    """The first `count` in a scope, best first. Raises LimitExceeded for a long text."""
    if len(text) > MAX_TEXT or len(words(text)) > MAX_WORDS:
        raise LimitExceeded(
            f"A search may have at most {MAX_WORDS} words, in {MAX_TEXT:,} characters."
        )
    if text.strip() and not words(text):
        return []
    index = searchable(ctx)

    @cache
    def query(terms: Terms) -> list[Hit]:
        hits = index.search(replace(scope, terms=terms), count)
        return sorted(hits, key=lambda hit: not f"/{hit.name}".endswith(f"/{text}"))

    found = _run_queries(query, list(_exact_queries(text)), count)
    return found or _run_queries(query, list(_fuzzy_queries(index, text)), count)


def with_matching_columns(match: MatchedHit) -> Hit:
    """A hit with only the columns that match the most terms."""
    hit, terms = match
    counts = {column: _terms_in(column, terms) for column in hit.columns}
    most = max(counts.values(), default=0)
    return replace(hit, columns=tuple(c for c, count in counts.items() if count == most > 0))


def _run_queries(
    query: Callable[[Terms], list[Hit]], queries: list[Terms], count: int
) -> list[MatchedHit]:
    """Run the queries in order, until there are `count` hits or no more can be found.

    The last query is the loosest: it finds all that any other query on words does.
    """
    matches: dict[str, MatchedHit] = {}
    for terms in queries:
        matches |= {hit.id: (hit, terms) for hit in query(terms) if hit.id not in matches}
        if len(matches) >= count:
            break
        about_words = all(term.field in WORD_FIELDS for term in terms)
        if about_words and all(hit.id in matches for hit in query(queries[-1])):
            break
    return list(matches.values())[:count]


def _exact_queries(text: str) -> Iterator[Terms]:
    typed = words(text)
    if not typed:
        yield ()
        return
    yield (QueryTerm("title", single_term(text)),)
    yield (QueryTerm("column", single_term(text)),)
    for prefix in (False, True):
        for field in WORD_FIELDS:
            yield tuple(QueryTerm(field, word, prefix) for word in typed)


def _fuzzy_queries(index: Index, text: str) -> Iterator[Terms]:
    """Only a word that no indexed word starts with is a typo, so "male" never finds "sale"."""
    typed = words(text)
    edits = {word: _max_typos(word) for word in typed if not _is_indexed_prefix(index, word)}
    if any(edits.values()):
        yield (QueryTerm("title", single_term(text), edits=_max_typos(single_term(text))),)
        for field in WORD_FIELDS:
            yield tuple(QueryTerm(field, w, w not in edits, edits.get(w, 0)) for w in typed)


def _is_indexed_prefix(index: Index, word: str) -> bool:
    return bool(index.search(IndexQuery((QueryTerm("words", word, prefix=True),)), 1))


def _max_typos(word: str) -> int:
    """How many typos a word can have and still match."""
    if word.isdigit() or not MIN_LETTERS_FOR_ONE_TYPO <= len(word) <= MAX_FUZZY_LENGTH:
        return 0
    return 1 if len(word) < MIN_LETTERS_FOR_TWO_TYPOS else MAX_EDITS


@lru_cache(maxsize=1024)  # the hits of one search share many of their columns
def _terms_in(column: str, terms: Terms) -> int:
    column_words = *words(column), single_term(column)
    return sum(any(_term_matches(term, word) for word in column_words) for term in terms)


def _term_matches(term: QueryTerm, word: str) -> bool:
    if not term.edits:
        return word.startswith(term.text) if term.prefix else word == term.text
    from rapidfuzz.distance import OSA

    return OSA.distance(term.text, word) <= term.edits


def _condition(text: str) -> Condition:
    if not (match := _CONDITION.fullmatch(text.strip())):
        raise Invalid(f'In tags, "{text}" is not a condition such as gold, tier=gold or rows>100.')
    key, comparison, literal = match.groups()
    if comparison is None:
        return Condition(key)
    values = [comparable_value(value) for value in _interpretations(literal)]
    # "5" may be the number or the text, but a range is of one type.
    return Condition(
        key, cast(Comparison, comparison), tuple(values[: 2 if comparison == "=" else 1])
    )


def _interpretations(literal: str) -> list[Any]:
    """What a literal may mean, likeliest first. A time with no zone is in UTC."""
    if number := _NUMBER.fullmatch(literal):
        return [float(literal) if number[1] else int(literal), literal]
    with suppress(ValueError, OverflowError):
        return [in_utc(datetime.fromisoformat(literal)), literal]
    return [literal]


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
