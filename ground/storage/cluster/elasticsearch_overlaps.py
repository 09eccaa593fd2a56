"""Finding the indexed lists of hashes that overlap most with given ones."""

from collections.abc import Iterator, Sequence

from more_itertools import sliced

from ground.storage.cluster.elasticsearch_connection import PAGE, ElasticsearchConnection
from ground.storage.cluster.elasticsearch_queries import LISTS, Json, hashes_text, one_of
from ground.storage.ports import Overlap

MAX_CLAUSES = 1024  # the hashes in one query that every server accepts
QUERIES_AT_ONCE = 64
LISTS_PER_QUERY = 30  # fetching this many lists costs what one query does
MAX_FETCHED = 50_000  # bounds memory
FETCHED_AT_ONCE = 2000


class OverlapSearch:
    """The server answers each query, unless fetching every list and counting here is quicker.

    That happens when a crawl has just added a large part of the catalog.
    """

    def __init__(self, elastic: ElasticsearchConnection, alias: str) -> None:
        self._elastic = elastic
        self._alias = alias

    def find(self, queries: Sequence[bytes], limit: int) -> list[list[Overlap]]:
        if len(queries) >= QUERIES_AT_ONCE:
            with self._elastic.client() as client:
                lists = client.count(index=self._alias, query=LISTS)["count"]
            if lists <= min(MAX_FETCHED, LISTS_PER_QUERY * len(queries)):
                return self._count_locally(LISTS, queries, limit)
        terms = [list(dict.fromkeys(hashes_text(query).split())) for query in queries]
        fits = [len(hashes) <= MAX_CLAUSES and limit <= PAGE for hashes in terms]
        answers = self._search_on_server(
            [h for h, fit in zip(terms, fits, strict=True) if fit], limit
        )
        return [
            next(answers)
            if fit
            else self._count_locally(one_of("hashes", hashes), [query], limit)[0]
            for query, hashes, fit in zip(queries, terms, fits, strict=True)
        ]

    def _search_on_server(self, queries: list[list[str]], limit: int) -> Iterator[list[Overlap]]:
        for batch in sliced(queries, QUERIES_AT_ONCE):
            searches = [part for hashes in batch for part in ({}, _search(hashes, limit))]
            with self._elastic.client() as client:
                reply = client.msearch(index=self._alias, searches=searches, filter_path=_WANTED)
            for answer in reply["responses"]:
                if "error" in answer or answer["_shards"]["failed"]:
                    raise self._elastic.down(answer.get("error", "a shard did not answer"))
                ranks = (hit["sort"] for hit in answer.get("hits", {}).get("hits", ()))
                yield [(item, slot, round(shared)) for shared, _, item, slot in ranks]

    def _count_locally(
        self, among: Json, queries: Sequence[bytes], limit: int
    ) -> list[list[Overlap]]:
        from ground.storage.segment import Segment, overlaps_in

        entries: dict[str, tuple[str, list[bytes]]] = {}
        lists = self._elastic.scan(self._alias, among, _ORDER, FETCHED_AT_ONCE, _source=["hashes"])
        for hit in lists:
            name, item, slot = hit["sort"]
            _, slots = entries.setdefault(item, (name, []))
            slots += [b""] * (slot - len(slots))
            slots.append(bytes.fromhex(hit["_source"]["hashes"]))
        if not entries:
            return [[] for _ in queries]
        return overlaps_in([(Segment.build(entries), [])], queries, limit)


_ORDER = ["item_name", "item", "slot"]
_WANTED = "responses.error.root_cause,responses._shards.failed,responses.hits.hits.sort"


def _search(hashes: list[str], limit: int) -> Json:
    return {
        "query": {"match": {"hashes": " ".join(hashes)}},
        "sort": ["_score", *_ORDER],
        "size": limit,
        "stored_fields": "_none_",
        "track_total_hits": False,
    }
