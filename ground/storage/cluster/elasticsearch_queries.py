"""Documents and queries in Elasticsearch's JSON.

An item is one document, and each list of its hashes is another. The mapping is fixed: users' tags
are values of one field, and text arrives already tokenised.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from more_itertools import sliced

from ground.model.codec import decode, encode
from ground.model.errors import LimitExceeded
from ground.model.search import (
    Candidate,
    Condition,
    Features,
    Field,
    Hit,
    IndexDocument,
    IndexQuery,
    QueryTerm,
    RankQuery,
    ranking_token,
)
from ground.model.sketch import HASH_BYTES

Json = dict[str, Any]

MAX_TERMS = 1 << 16  # the most that a server takes in one `terms` query, by default
MIN_NEIGHBOURS, MAX_NEIGHBOURS = 500, 10_000  # that a vector search compares; more miss fewer
MAX_BOUND_BYTES = 900  # a server compiles a range into an automaton of at most 1,000 states

_SORTABLE = {"type": "keyword"}
_SEARCHABLE = {"type": "keyword", "doc_values": False}
_STORED = {"type": "keyword", "doc_values": False, "index": False}
# A short prefix matches too many words to expand in each search, so prefixes are indexed.
_WORDS: Json = {
    "type": "text",
    "analyzer": "keyword",
    "index_options": "docs",
    "norms": False,
    "index_prefixes": {"min_chars": 1, "max_chars": 5},
}
_COPIED = _WORDS | {"copy_to": "terms.words"}  # so that one field holds every term
_TERMS: dict[Field, object] = {
    "title": _SEARCHABLE,
    "column": _SEARCHABLE,
    "name_words": _COPIED,
    "column_words": _COPIED,
    "words": _WORDS,
}
ORDER = "place"  # the index's sort field, so that a search can stop at the end of its page
MAPPING = {
    "dynamic": "strict",
    "_source": {"excludes": ["hit", "features", "terms", "ranking", "vector", "tags", "tag_keys"]},
    "properties": {
        "id": _SORTABLE,
        "place": _SORTABLE,
        "kind": _SEARCHABLE,
        "version": _STORED,
        "hit": {"type": "binary", "doc_values": True},  # read without decompressing `_source`
        "features": {"type": "binary", "doc_values": True},
        "terms": {"properties": _TERMS},
        "ranking": _SEARCHABLE,
        "vector": {"type": "dense_vector", "element_type": "byte", "similarity": "cosine"},
        "tags": _SEARCHABLE,
        "tag_keys": _SEARCHABLE,
        "item": _SORTABLE,
        "item_name": _SORTABLE,
        "slot": {"type": "integer"},
        "position": {"type": "long"},
        "hashes": {  # so that a match scores the number of hashes shared
            "type": "text",
            "analyzer": "whitespace",
            "similarity": "boolean",
            "index_options": "docs",
            "norms": False,
        },
    },
}

ITEMS: Json = {"exists": {"field": "id"}}
LISTS: Json = {"exists": {"field": "item"}}
ONLY_HIT: Json = {"stored_fields": "_none_", "docvalue_fields": ["hit"]}
ONLY_CANDIDATE: Json = ONLY_HIT | {"docvalue_fields": ["hit", "features"]}

_RANGES = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


def item_source(document: IndexDocument) -> Json:
    hit = document.hit
    return {
        "id": hit.id,
        "place": document.place,
        "kind": hit.kind,
        "version": document.version,
        "hit": b64encode(encode(hit)).decode(),
        "features": b64encode(encode(document.features)).decode(),
        "terms": document.terms,
        "ranking": list(document.ranking_tokens()),
        "tags": [_tag(key, value) for key, value in document.tags if value is not None],
        "tag_keys": [key for key, _ in document.tags],
    } | ({"vector": _numbers(document.vector)} if document.vector else {})


def decode_hit(found: Json) -> Hit:
    """The Hit in a document that was fetched with ONLY_HIT."""
    return decode(b64decode(found["fields"]["hit"][0]), Hit)


def decode_candidate(found: Json, query: RankQuery) -> Candidate:
    """The Candidate in a document that `rank_query` found, fetched with ONLY_CANDIDATE."""
    places = sorted(tuple(map(int, name.split())) for name in found.get("matched_queries", ()))
    matched: dict[int, QueryTerm] = {}
    for group, alternative in places:
        matched.setdefault(group, query.groups[group][alternative][0])
    features = decode(b64decode(found["fields"]["features"][0]), Features)
    return Candidate(decode_hit(found), features, matched)


def list_sources(document: IndexDocument, position: int) -> Iterator[Json]:
    for slot, hashes in enumerate(document.postings):
        if hashes:
            yield {
                "item": document.hit.id,
                "item_name": document.hit.name,
                "slot": slot,
                "position": position,
                "hashes": hashes_text(hashes),
            }


def hashes_text(hashes: bytes) -> str:
    return hashes.hex(" ", HASH_BYTES)


def search_query(query: IndexQuery) -> Json:
    clauses = [ITEMS, *map(_has_term, query.terms), *map(_has_tag, query.conditions)]
    if query.kind:
        clauses.append({"term": {"kind": query.kind}})
    if query.ids is not None:
        clauses.append(one_of("id", list(query.ids)))
    return {"bool": {"filter": clauses}}


def rank_query(query: RankQuery) -> Json:
    """Each alternative is named by its place, so that a reply says which of them matched."""

    def weighted(term: QueryTerm, weight: int, name: str) -> Json:
        return {
            "constant_score": {"filter": any_ranking_term([term]), "boost": weight, "_name": name}
        }

    groups = [
        {"dis_max": {"queries": [weighted(*each, f"{n} {at}") for at, each in enumerate(group)]}}
        for n, group in enumerate(query.groups)
        if group
    ]
    filters = [search_query(query.scope), *([any_ranking_term(query.among)] if query.among else [])]
    least = 0 if query.among else 1
    return {"bool": {"filter": filters, "should": groups, "minimum_should_match": least}}


def nearest_query(vector: bytes, scope: IndexQuery, limit: int) -> Json:
    visited = min(MAX_NEIGHBOURS, max(limit, MIN_NEIGHBOURS))
    knn = {"field": "vector", "query_vector": _numbers(vector), "filter": search_query(scope)}
    return {"knn": knn | {"k": min(limit, visited), "num_candidates": visited}}


def _numbers(vector: bytes) -> list[int]:
    return memoryview(vector).cast("b").tolist()


def any_ranking_term(terms: Sequence[QueryTerm]) -> Json:
    exact = [ranking_token(term.field, term.text) for term in terms]
    clauses: list[Json] = [{"terms": {"ranking": exact}}]
    for term, token in zip(terms, exact, strict=True):
        if term.prefix:
            clauses.append({"prefix": {"ranking": token}})
        if term.edits:
            fuzzy = {"value": token, "fuzziness": term.edits, "rewrite": "constant_score_boolean"}
            fuzzy["prefix_length"] = len(token) - len(term.text)
            clauses.append({"fuzzy": {"ranking": fuzzy}})
    return _any(clauses) if clauses[1:] else clauses[0]


def one_of(field: str, values: list[str]) -> Json:
    batches = list(sliced(values, MAX_TERMS)) or [values]  # no clause at all would match everything
    return _any([{"terms": {field: batch}} for batch in batches])


def _has_term(term: QueryTerm) -> Json:
    tests: Json = {"prefix" if term.prefix else "term": term.text}
    if term.edits:
        # This rewrite keeps every match, and builds its automaton once for all segments.
        rewrite = "constant_score_boolean"
        tests["fuzzy"] = {"value": term.text, "fuzziness": term.edits, "rewrite": rewrite}
    return _any([{test: {f"terms.{term.field}": value}} for test, value in tests.items()])


def _has_tag(condition: Condition) -> Json:
    key, comparison = condition.key, condition.comparison
    if not condition.values:
        return {"term": {"tag_keys": key}}
    if comparison == "=":
        return {"terms": {"tags": [_tag(key, value) for value in condition.values]}}
    return _any([_tag_range(key, _RANGES[comparison], value) for value in condition.values])


def _tag_range(key: str, bound: str, value: str | float) -> Json:
    """A range query that matches only tags with the same key and the same type of value."""
    start = _tag_prefix(key, value)
    if len(_tag(key, value).encode()) > MAX_BOUND_BYTES:
        raise LimitExceeded(f"A range's tag and bound may have at most {MAX_BOUND_BYTES} bytes.")
    other = (
        {"gte": start} if bound.startswith("l") else {"lt": start[:-1] + chr(ord(start[-1]) + 1)}
    )
    return {"range": {"tags": {bound: _tag(key, value), **other}}}


def _tag(key: str, value: str | float) -> str:
    """A tag as one keyword. The keywords of one key sort in the order of their values."""
    return _tag_prefix(key, value) + (value if isinstance(value, str) else _sortable(value))


def _tag_prefix(key: str, value: str | float) -> str:
    return f"{len(key)}:{key}:{'t' if isinstance(value, str) else 'n'}"


def _sortable(number: float) -> str:
    """Hex digits that sort as numbers do: the nearest float, then a large integer's remainder.

    >>> numbers = [-2.5, -1, 0, 2**60, 2**60 + 1, 1e30]
    >>> sorted(numbers, key=_sortable) == numbers and _sortable(7) == _sortable(7.0)
    True
    """
    nearest = number + 0.0  # which also turns -0.0 into 0.0
    (bits,) = struct.unpack(">q", struct.pack(">d", nearest))
    rest = number - int(nearest) if isinstance(number, int) else 0
    return f"{~bits if bits < 0 else bits + 2**63:016x}{rest + 2**15:04x}"


def _any(clauses: list[Json]) -> Json:
    return {"bool": {"should": clauses}}
