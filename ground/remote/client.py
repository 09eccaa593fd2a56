"""The client for a catalog that is served at a URL."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote

import httpx

from ground.catalog.core.operation import Operation, Upload
from ground.model.codec import decode, encode, parse
from ground.model.errors import GroundError, NotFound, Unauthenticated, Unavailable, Unreadable
from ground.model.names import without_credentials
from ground.model.page import Page
from ground.model.settings import Settings
from ground.remote import wire
from ground.remote.negotiate import NegotiateAuth
from ground.storage.embedded.pool import PoolQueue

R = TypeVar("R")

TIMEOUT = httpx.Timeout(600, connect=10)


class HttpConnection:
    """Implements Connection. A crawl reads the data locally, and sends only its results."""

    def __init__(self, url: str, token: str | None) -> None:
        self.queue = PoolQueue()
        self.settings = Settings()
        self._url = without_credentials(url).rstrip("/").removesuffix(wire.PREFIX)
        if token and not (token.strip().isascii() and token.strip().isprintable()):
            raise Unauthenticated("That is not a token: it has characters that no token has.")
        headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        auth = None if token else NegotiateAuth(f"{self._url}{wire.PREFIX}/openapi.json")
        with self._translating_errors():
            self._http = httpx.Client(
                base_url=self._url + wire.PREFIX, headers=headers, timeout=TIMEOUT, auth=auth
            )

    def call(self, operation: Operation[..., R], arguments: dict[str, Any], key: str | None) -> R:
        if wire.reply_type(operation) is None:
            return cast(R, self._stream(operation, arguments))
        reply = self._fetch(operation, arguments, key)
        if not isinstance(reply, wire.Results):
            return cast(R, reply)
        page = Page(reply.results, reply.next)
        while page.next and wire.pages_to_the_end(operation) and arguments.get("limit") is None:
            reply = self._fetch(operation, arguments | {"cursor": page.next}, key)
            page += reply.results
            page.next = reply.next
        return cast(R, page)

    def close(self) -> None:
        self._http.close()

    def _fetch(
        self, operation: Operation[..., Any], arguments: dict[str, Any], key: str | None
    ) -> Any:
        wanted = wire.reply_type(operation)
        with self._send(operation, arguments, key) as reply:
            return parse(reply.read(), wanted, what=f"The reply from {self._url}")

    def _stream(self, operation: Operation[..., Any], arguments: dict[str, Any]) -> Iterator[bytes]:
        with self._send(operation, arguments, None) as reply:
            yield from reply.iter_bytes()

    @contextmanager
    def _send(
        self, operation: Operation[..., Any], arguments: dict[str, Any], key: str | None
    ) -> Iterator[httpx.Response]:
        headers = {wire.IDEMPOTENCY_KEY: quote(key)} if key else {}
        with self._translating_errors(), ExitStack() as files:
            path, options = _request(operation, arguments, files)
            if "content" in options:
                headers["Content-Type"] = "application/json"
            with self._http.stream(
                operation.route.method, path, headers=headers, **options
            ) as reply:
                if not reply.is_success:
                    raise self._error(reply)
                yield reply

    def _error(self, reply: httpx.Response) -> GroundError:
        if reply.headers.get("Content-Type") == wire.PROBLEM_TYPE:
            return decode(reply.read(), wire.Problem).error()
        return Unavailable(f"{self._url} answered {reply.status_code}, and not as Ground does.")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL) as error:
            raise Unavailable(
                f"Cannot reach {self._url}: {error}. Is `ground serve` running?"
            ) from error
        except httpx.HTTPError as error:
            raise Unavailable(
                f"The connection to {self._url} failed: {error}. A write may or may not have been "
                "made; under an idempotency key, it is safe to repeat."
            ) from error


def _request(
    operation: Operation[..., Any], arguments: dict[str, Any], files: ExitStack
) -> tuple[str, dict[str, Any]]:
    """The path of a call, and the rest of its arguments as httpx takes them."""
    route, rest = operation.route, {k: v for k, v in arguments.items() if v is not None}
    path = route.paths[0]
    if "{kind}" in path:
        path = path.replace("{kind}", wire.COLLECTIONS[rest.pop("kind", "node")])
    for name in [name for name in rest if f"{{{name}}}" in path]:
        path = path.replace(f"{{{name}}}", _path_segment(str(rest.pop(name))))
    rest = {route.wire_names.get(name, name): value for name, value in rest.items()}

    if route.body:
        body = encode(rest.pop(route.body))
        return path, {"content": body, "params": _as_params(rest)}
    if uploads := {name: rest.pop(name) for name in list(rest) if isinstance(rest[name], Upload)}:
        try:
            opened = {
                name: files.enter_context(Path(u.path).open("rb"))  # noqa: SIM115
                for name, u in uploads.items()
            }
        except OSError as error:
            raise Unreadable(f"Cannot read {error.filename}: {error.strerror}.") from error
        return path, {"files": opened, "data": _as_params(rest)}
    if route.method == "POST":
        return path, {"content": encode(rest)}
    return path, {"params": _as_params(rest)}


def _path_segment(name: str) -> str:
    """A name as one segment of a path, even if it has slashes or is all dots."""
    if not name:
        raise NotFound("Nothing has an empty name.")
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def _as_params(arguments: dict[str, Any]) -> dict[str, list[str]]:
    """For a query string or a form: a list repeats its key, and what is not text is JSON."""
    plain: dict[str, Any] = decode(encode(arguments), dict)
    lists = {key: value if isinstance(value, list) else [value] for key, value in plain.items()}
    return {
        key: [value if isinstance(value, str) else encode(value).decode() for value in values]
        for key, values in lists.items()
    }
