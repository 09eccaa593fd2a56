"""How documents and queries are spelled for Elasticsearch.

An item is one document, and each list of its hashes another. The mapping is fixed: users' tags
are values of one field, and text arrives already cut into terms.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

from ground.model.codec import decode, encode
from ground.model.errors import LimitExceeded
from ground.model.search import Condition, Field, Hit, IndexDocument, IndexQuery, QueryTerm
from ground.model.sketch import HASH_BYTES

Json = dict[str, Any]

MAX_TERMS = 1 << 16  # the most that a server takes in one `terms` query, by default
MAX_BOUND_BYTES = 900  # a server compiles a range into an automaton of at most 1,000 states

_SORTED = {"type": "keyword"}
_FOUND = {"type": "keyword", "doc_values": False}
_KEPT = {"type": "keyword", "doc_values": False, "index": False}
# A short beginning has too many words to gather for each search, so it is a term of its own.
_WORDS: Json = {
    "type": "text",
    "analyzer": "keyword",
    "index_options": "docs",
    "norms": False,
    "index_prefixes": {"min_chars": 1, "max_chars": 5},
}
_COPIED = _WORDS | {"copy_to": "terms.words"}  # so that any term is sought in one field
_TERMS: dict[Field, object] = {
    "title": _FOUND,
    "column": _FOUND,
    "name_words": _COPIED,
    "column_words": _COPIED,
    "words": _WORDS,
}
ORDER = "place"  # of the documents on disk, so that a search stops at the last hit of its page
MAPPING = {
    "dynamic": "strict",
    "_source": {"excludes": ["hit", "terms", "tags", "tag_keys"]},
    "properties": {
        "id": _SORTED,
        "place": _SORTED,
        "kind": _FOUND,
        "version": _KEPT,
        "hit": {"type": "binary", "doc_values": True},  # read without unpacking its neighbours
        "terms": {"properties": _TERMS},
        "tags": _FOUND,
        "tag_keys": _FOUND,
        "item": _SORTED,
        "item_name": _SORTED,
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

_RANGES = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


def item_source(document: IndexDocument) -> Json:
    hit = document.hit
    return {
        "id": hit.id,
        "place": document.place,
        "kind": hit.kind,
        "version": document.version,
        "hit": b64encode(encode(hit)).decode(),
        "terms": document.terms,
        "tags": [_tag(key, value) for key, value in document.tags if value is not None],
        "tag_keys": [key for key, _ in document.tags],
    }


def hit_in(found: Json) -> Hit:
    """That of a document which was found with ONLY_HIT."""
    return decode(b64decode(found["fields"]["hit"][0]), Hit)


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


def matching(query: IndexQuery) -> Json:
    clauses = [ITEMS, *map(_has_term, query.terms), *map(_has_tag, query.conditions)]
    if query.kind:
        clauses.append({"term": {"kind": query.kind}})
    if query.ids is not None:
        clauses.append(one_of("id", list(query.ids)))
    return {"bool": {"filter": clauses}}


def one_of(field: str, values: list[str]) -> Json:
    starts = range(0, len(values) or 1, MAX_TERMS)
    return _any([{"terms": {field: values[start : start + MAX_TERMS]}} for start in starts])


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
    return _any([_compared(key, _RANGES[comparison], value) for value in condition.values])


def _compared(key: str, bound: str, value: str | float) -> Json:
    """A range that is closed, at its other end, by the last tag of the same key and type."""
    start = _start(key, value)
    if len(_tag(key, value).encode()) > MAX_BOUND_BYTES:
        raise LimitExceeded(f"A range's tag and bound may have at most {MAX_BOUND_BYTES} bytes.")
    other = (
        {"gte": start} if bound.startswith("l") else {"lt": start[:-1] + chr(ord(start[-1]) + 1)}
    )
    return {"range": {"tags": {bound: _tag(key, value), **other}}}


def _tag(key: str, value: str | float) -> str:
    """Text that sorts as the values of one key do."""
    return _start(key, value) + (value if isinstance(value, str) else _sortable(value))


def _start(key: str, value: str | float) -> str:
    return f"{len(key)}:{key}:{'t' if isinstance(value, str) else 'n'}"


def _sortable(number: float) -> str:
    """The nearest float, then what a large integer is beyond that, each as digits that sort.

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
