"""The connection to Elasticsearch: writes in bulk, and searches of any length."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlencode

from elastic_transport import NodeConfig, Transport, TransportError, Urllib3HttpNode
from elastic_transport.client_utils import basic_auth_to_header, url_to_node_config

from ground.model.codec import encode
from ground.storage.cluster.elasticsearch_queries import Json
from ground.storage.cluster.settings import ElasticsearchServer
from ground.storage.ports import IndexDown

PAGE = 5000  # within the 10,000 results that a server gives at once
BULK_BYTES = 8 << 20


@dataclass(frozen=True, slots=True)
class BulkAction:
    """A document to put or, without a `source`, to delete, unless its `version` is behind.

    Those with the same `routing` are applied in order.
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


class _Node(Urllib3HttpNode):
    """Trusts what its TLS context does. Its base would add every public authority to that."""

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        self.pool.ca_certs = None  # type: ignore[attr-defined]


class ElasticsearchConnection:
    """May be shared by threads. An index that is not there is taken to be empty.

    It stands on the official client's transport, which loads in a fraction of the client's time.
    """

    def __init__(self, server: ElasticsearchServer) -> None:
        self.server = server
        scheme, context = "https" if server.tls else "http", server.tls_context()
        nodes = [
            url_to_node_config(f"{scheme}://{address}").replace(
                ssl_context=context, request_timeout=server.timeout
            )
            for address in server.addresses
        ]
        self._transport = Transport(nodes, _Node, meta_header=False)
        login = server.login()
        self._headers = {"authorization": basic_auth_to_header(login)} if login else {}

    def ask(
        self,
        method: str,
        path: str,
        body: Json | list[bytes] | None = None,
        *,
        allowing: str | None = None,
        **options: str,
    ) -> Json:
        """The reply to a request. Raises IndexDown for any type of error but the one allowed."""
        form = "application/x-ndjson" if isinstance(body, list) else "application/json"
        target, headers = f"/{path}?{urlencode(options)}", self._headers | {"content-type": form}
        try:
            meta, reply = self._transport.perform_request(
                method, target, body=body, headers=headers
            )
        except TransportError as error:
            raise self.down(error.errors[-1] if error.errors else error) from error
        match reply:
            case {"error": {"type": type, "reason": reason}} if type != allowing:
                raise self.down(f"{type}: {reason}")
            case {"error": {"type": _}} | {"found": False}:
                return dict(reply)
            case dict() if meta.status < HTTPStatus.MULTIPLE_CHOICES:
                return reply
        raise self.down(f"it answered with status {meta.status}: {reply!r:.200}")

    def down(self, cause: object) -> IndexDown:
        return IndexDown(f"Search is unavailable. {self.server.fault(cause)}")

    def get(self, index: str, id: str) -> Json | None:
        """What the server says of a document, found or not. None if there is no such index."""
        reply = self.ask(
            "GET", f"{index}/_doc/{id}", allowing="index_not_found_exception", routing=id
        )
        return None if "error" in reply else reply

    def write(
        self, alias: str, writes: Sequence[BulkAction], *, refresh: bool = False
    ) -> list[str]:
        """Returns what became of each: "created", "updated", "late" and so on.

        With `refresh`, all of them can be found on return.
        """
        results: list[str] = []
        wanted = "items.*.result,items.*.status,items.*.error"
        for lines in _bounded(write.lines() for write in writes):
            reply = self.ask(
                "POST", f"{alias}/_bulk", lines, require_alias="true", filter_path=wanted
            )
            results += [self._result(*item.values()) for item in reply["items"]]
        if refresh and writes:
            self.ask("POST", f"{alias}/_refresh", ignore_unavailable="true")
        return results

    def scan(
        self, index: str, query: Json, order: list[str], page: int = PAGE, **parts: object
    ) -> Iterator[Json]:
        """Every match, with the `parts` of it that are asked for. No two may tie in `order`."""
        size = min(page, PAGE)
        request: Json = {"query": query, "sort": order, "size": size, **parts}
        while size:
            yield from (hits := self._search(index, request))
            if len(hits) < size:
                return
            request["search_after"] = hits[-1]["sort"]

    def close(self) -> None:
        self._transport.close()

    def _search(self, index: str, request: Json) -> list[Json]:
        reply = self.ask(
            "POST",
            f"{index}/_search",
            request | {"track_total_hits": False},
            ignore_unavailable="true",
            allow_partial_search_results="false",
        )
        return list(reply["hits"]["hits"])

    def _result(self, reply: Json) -> str:
        if reply["status"] == HTTPStatus.CONFLICT:
            return "late"
        if "error" in reply and reply["status"] != HTTPStatus.NOT_FOUND:
            raise self.down(reply["error"]["reason"])
        return str(reply.get("result"))


def _bounded(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for line in lines:
        if size > BULK_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(line)
        size += len(line)
    if batch:
        yield batch
