"""The connection to Elasticsearch: writes in bulk, and searches of any length."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from elasticsearch import ApiError, Elasticsearch, NotFoundError, TransportError
from more_itertools import constrained_batches
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

from ground.model.codec import encode
from ground.storage.cluster.elasticsearch_queries import Json
from ground.storage.cluster.settings import ElasticsearchServer
from ground.storage.ports import IndexDown

PAGE = 5000  # within the 10,000 results that a server gives at once
BULK_BYTES = 8 << 20  # in one request, far below the 100 MB that a server accepts
SHARD_START_SECONDS = 10


@dataclass(frozen=True, slots=True)
class BulkAction:
    """Index a document or, without a `source`, delete it, unless a newer version is stored.

    Actions with the same `routing` are applied in order.
    """

    id: str
    routing: str
    version: int
    source: Json | None

    def lines(self) -> bytes:
        target = {
            "_id": self.id,
            "routing": self.routing,
            "version": self.version,
            "version_type": "external_gte",
        }
        if self.source is None:
            return encode({"delete": target})
        return encode({"index": target}) + b"\n" + encode(self.source)


class ElasticsearchConnection:
    """May be shared by threads. A missing index is treated as an empty one."""

    def __init__(self, server: ElasticsearchServer) -> None:
        self.server = server
        scheme, context = "https" if server.tls else "http", server.tls_context()
        tls: Json = {"ssl_context": context} if context else {}
        self._client = Elasticsearch(
            [f"{scheme}://{address}" for address in server.addresses],
            basic_auth=server.login(),
            request_timeout=server.timeout,
            meta_header=False,
            **tls,
        )

    @contextmanager
    def client(self, ignoring: str | None = None) -> Iterator[Elasticsearch]:
        """The official client. Its errors become IndexDown, except the error type `ignoring`."""
        try:
            yield self._client
        except TransportError as error:
            raise self.down(error.errors[-1] if error.errors else error) from error
        except ApiError as error:
            match error.body:
                case {"error": {"type": type, "reason": reason}}:
                    if type != ignoring:
                        raise self.down(f"{type}: {reason}") from error
                case _:
                    cause = f"it answered with status {error.status_code}: {error.message:.200}"
                    raise self.down(cause) from error

    def down(self, cause: object) -> IndexDown:
        return IndexDown(f"Search is unavailable. {self.server.error_message(cause)}")

    def get(self, index: str, id: str) -> Json | None:
        """The server's reply about a document, found or not. None if there is no such index.

        An index is visible before its shards have started, so this waits for them.
        """
        retrying = Retrying(
            retry=retry_if_exception(_is_starting),
            wait=wait_exponential(multiplier=0.02, max=0.5),
            stop=stop_after_delay(min(SHARD_START_SECONDS, self.server.timeout)),
            reraise=True,
        )
        with self.client(ignoring="index_not_found_exception") as client:
            try:
                return dict(retrying(client.get, index=index, id=id, routing=id).body)
            except NotFoundError as error:
                if isinstance(error.body, dict) and "found" in error.body:
                    return error.body
                raise
        return None

    def write(
        self, alias: str, actions: Sequence[BulkAction], *, refresh: bool = False
    ) -> list[str]:
        """Returns each action's result: "created", "updated", "late" and so on.

        With `refresh`, searches see all of them on return.
        """
        results: list[str] = []
        wanted = "items.*.result,items.*.status,items.*.error"
        encoded = (action.lines() for action in actions)
        with self.client() as client:
            for lines in constrained_batches(encoded, BULK_BYTES, strict=False):
                body: Any = b"\n".join(lines)  # msgspec encodes faster than the client would
                reply = client.bulk(index=alias, body=body, require_alias=True, filter_path=wanted)
                results += [self._result(*item.values()) for item in reply["items"]]
            if refresh and actions:
                client.indices.refresh(index=alias, ignore_unavailable=True)
        return results

    def scan(
        self, index: str, query: Json, order: list[str], page: int = PAGE, **parts: object
    ) -> Iterator[Json]:
        """Every match, with the `parts` of it that are asked for. No two may tie in `order`."""
        size = min(page, PAGE)
        body: Json = {"query": query, "sort": order, "size": size, "track_total_hits": False}
        while size:
            with self.client() as client:
                hits = client.search(
                    index=index,
                    body=body | parts,
                    ignore_unavailable=True,
                    allow_partial_search_results=False,
                )["hits"]["hits"]
            yield from hits
            if len(hits) < size:
                return
            body["search_after"] = hits[-1]["sort"]

    def count(self, index: str, queries: list[Json]) -> list[int]:
        """How many documents match each query, in one request."""
        body = {"size": 0, "aggs": {"each": {"filters": {"filters": queries}}}}
        with self.client() as client:
            reply = client.search(
                index=index, body=body, ignore_unavailable=True, allow_partial_search_results=False
            ).body
        if "aggregations" not in reply:
            return [0] * len(queries)
        return [bucket["doc_count"] for bucket in reply["aggregations"]["each"]["buckets"]]

    def close(self) -> None:
        self._client.close()

    def _result(self, reply: Json) -> str:
        if reply["status"] == HTTPStatus.CONFLICT:
            return "late"
        if "error" in reply and reply["status"] != HTTPStatus.NOT_FOUND:
            raise self.down(reply["error"]["reason"])
        return str(reply.get("result"))


def _is_starting(error: BaseException) -> bool:
    return isinstance(error, ApiError) and error.status_code == HTTPStatus.SERVICE_UNAVAILABLE
