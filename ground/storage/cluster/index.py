"""The index on Elasticsearch."""

import re
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Self

from ground.model.search import (
    Candidate,
    Hit,
    IndexDocument,
    IndexQuery,
    QueryTerm,
    RankQuery,
    TermCounts,
)
from ground.storage.cluster.elasticsearch_connection import BulkAction, ElasticsearchConnection
from ground.storage.cluster.elasticsearch_overlaps import OverlapSearch
from ground.storage.cluster.elasticsearch_queries import (
    ITEMS,
    MAPPING,
    ONLY_CANDIDATE,
    ONLY_HIT,
    ORDER,
    Json,
    any_ranking_term,
    decode_candidate,
    decode_hit,
    item_source,
    list_sources,
    nearest_query,
    one_of,
    rank_query,
    search_query,
)
from ground.storage.cluster.settings import ElasticsearchServer
from ground.storage.ports import Overlap

LAYOUT = 7  # raise it when documents or the mapping change, and the index is built again
PROGRESS = "progress"  # the document whose version is the index's position
WRITE_ALIAS = "-writer"  # the suffix of the alias through which a build is written


class ElasticsearchIndex:
    """Implements Index. Each rebuild makes a new index (a build), and an alias names the live one.

    A document's version is the log position that it was read at, so the server refuses a late
    update. A removed item's document is emptied and kept, since the server forgets a deleted one's
    version.
    """

    def __init__(self, elastic: ElasticsearchConnection, alias: str) -> None:
        self._elastic = elastic
        self._alias = alias
        self._overlaps = OverlapSearch(elastic, alias)

    @classmethod
    def connect(cls, server: ElasticsearchServer, variant: str = "") -> Self:
        """Each `variant` is an index of its own."""
        return cls(ElasticsearchConnection(server), f"{server.prefix}.v{LAYOUT}{variant}")

    def position(self) -> int:
        return self._progress()[1]

    def update(
        self, documents: Sequence[IndexDocument], gone: Collection[str], position: int, last: bool
    ) -> None:
        build, reached = self._progress()
        if reached >= position:
            return
        writes = [write for document in documents for write in _actions(document, position)]
        writes += [BulkAction(f"item/{id}", id, position, {}) for id in gone]
        # Writes to a build's own alias never split between builds, or recreate a dropped one.
        results = self._elastic.write(build + WRITE_ALIAS, writes, refresh=True)
        self._drop_stale_lists(build, writes, results)
        if last:
            self._elastic.write(build + WRITE_ALIAS, [BulkAction(PROGRESS, PROGRESS, position, {})])

    def search(self, query: IndexQuery, limit: int) -> list[Hit]:
        found = self._elastic.scan(self._alias, search_query(query), [ORDER], limit, **ONLY_HIT)
        return list(map(decode_hit, islice(found, limit)))

    def counts(self, groups: Sequence[Sequence[QueryTerm]]) -> TermCounts:
        total, *each = self._elastic.count(self._alias, [ITEMS, *map(any_ranking_term, groups)])
        return TermCounts(total, tuple(each))

    def rank(self, query: RankQuery, limit: int) -> list[Candidate]:
        order = ["_score", ORDER]
        found = self._elastic.scan(self._alias, rank_query(query), order, limit, **ONLY_CANDIDATE)
        return [decode_candidate(each, query) for each in islice(found, limit)]

    def nearest(self, vector: bytes, scope: IndexQuery, limit: int) -> list[tuple[str, float]]:
        query, order = nearest_query(vector, scope, limit), ["_score", ORDER]
        found = self._elastic.scan(self._alias, query, order, limit, _source=["id"])
        # The server's score is the cosine, scaled to run from 0 to 1.
        return [(hit["_source"]["id"], 2 * hit["_score"] - 1) for hit in islice(found, limit)]

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[Overlap]]:
        return self._overlaps.find(queries, limit) if self.position() else [[] for _ in queries]

    def indexed(self) -> Iterator[tuple[str, str]]:
        for hit in self._elastic.scan(self._alias, ITEMS, ["id"], _source=["id", "version"]):
            yield hit["_source"]["id"], hit["_source"]["version"]

    @contextmanager
    def rebuild(self) -> Iterator["ElasticsearchIndex"]:
        build = f"{self._alias}.{uuid.uuid4().hex}"
        self._create(build)
        try:
            yield ElasticsearchIndex(self._elastic, build)
        except BaseException:
            with self._elastic.client() as client:
                client.indices.delete(index=build)
            raise
        new = {"add": {"index": build, "alias": self._alias}}
        old = [{"remove_index": {"index": each}} for each in self._live_builds()]
        with self._elastic.client() as client:
            client.indices.update_aliases(actions=[new, *old])

    def close(self) -> None:
        self._elastic.close()

    def _live_builds(self) -> list[str]:
        """Those of every layout and variant, since a purge must leave nothing in any of them."""
        start = f"{self._elastic.server.prefix}.v"
        is_live = re.compile(rf"{re.escape(start)}\d+(-[0-9a-f]+)?").fullmatch
        with self._elastic.client() as client:
            builds = client.indices.get_alias(index=f"{start}*")
        return [build for build in builds if any(map(is_live, builds[build]["aliases"]))]

    def _progress(self) -> tuple[str, int]:
        """The build in use and its position. If there is none, an empty one is made."""
        found = self._elastic.get(self._alias, PROGRESS)
        if found is None:
            first = f"{self._alias}.first"
            self._create(first, self._alias)
            # If another process made it a moment ago, this read waits until it can be searched.
            found = self._elastic.get(self._alias, PROGRESS) or {"_index": first}
        return found["_index"], found.get("_version", 0)

    def _create(self, build: str, *aliases: str) -> None:
        settings = {
            "number_of_shards": self._elastic.server.shards,
            "auto_expand_replicas": "0-1",
            "sort.field": ORDER,
        }
        names: Json = {alias: {} for alias in (build + WRITE_ALIAS, *aliases)}
        with self._elastic.client(ignoring="resource_already_exists_exception") as client:
            client.indices.create(index=build, settings=settings, mappings=MAPPING, aliases=names)

    def _drop_stale_lists(self, build: str, writes: list[BulkAction], results: list[str]) -> None:
        """Delete an item's leftover lists of hashes: older ones, or ours if our update was late.

        Lists are written before their item, so the second of two writers always sees the first's.
        """
        for result, bound in (("updated", "lt"), ("late", "lte")):
            items = [
                write
                for write, found in zip(writes, results, strict=True)
                if found == result and write.id.startswith("item/")
            ]
            if not items:
                continue
            older = {"range": {"position": {bound: items[0].version}}}
            query = {"bool": {"filter": [one_of("item", [item.routing for item in items]), older]}}
            stale = [
                BulkAction(hit["_id"], hit["_routing"], hit["_source"]["position"], None)
                for hit in self._elastic.scan(build, query, ["item", "slot"], _source=["position"])
            ]
            self._elastic.write(build + WRITE_ALIAS, stale, refresh=True)


def _actions(document: IndexDocument, position: int) -> Iterator[BulkAction]:
    id = document.hit.id
    for source in list_sources(document, position):
        yield BulkAction(f"list/{id}/{source['slot']}", id, position, source)
    yield BulkAction(f"item/{id}", id, position, item_source(document))
