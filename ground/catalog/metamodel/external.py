"""External items: they refer to a URI, and get a new version when its content has changed."""

import posixpath
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import unquote, urlencode

from xxhash import xxh3_128

from ground.catalog.core.context import Context
from ground.catalog.core.entries import revise
from ground.catalog.core.transaction import Transaction
from ground.model.access import Caller
from ground.model.errors import Unavailable
from ground.model.graph import Item, Reference
from ground.model.names import FILE, canonical_uri, within
from ground.model.sources import named_sources

OBSERVED = "ground.observed"  # when this state was first seen
PRESENT = "ground.present"
SIZE = "ground.size"
FINGERPRINT = "ground.fingerprint"
VALUE = "ground.value"  # the content itself, if it is a short text

MAX_VALUE_BYTES = 16 << 10
MAX_READ_BYTES = 64 << 20  # of larger content, only this much and the size are compared
TIMEOUT_SECONDS = 10


def refresh_external(ctx: Context, item: Item) -> Item:
    """Read what an item refers to, and add a version if that has changed.

    Only a reference within a source in the settings is followed.
    Raises Unavailable if that source cannot be reached.
    """
    roots = [canonical_uri(source.uri) for source in named_sources(ctx.settings).values()]
    head = ctx.store.latest([item.id]).get(item.id) if roots else None
    if head is None or head.removed or head.reference is None:
        return item
    uri = _resolved_uri(head.reference.uri)
    if not any(within(uri, root) for root in roots):
        return item
    state = _current_state(replace(head.reference, uri=uri))

    def plan(tx: Transaction) -> tuple[str, ...]:
        now = tx.latest(item.id)
        if now and now.id == head.id and any(now.tags.get(k) != v for k, v in state.items()):
            revise(tx, now, {**state, OBSERVED: datetime.now(UTC)})
        return tx.heads(item.id)

    return replace(item, heads=replace(ctx, caller=Caller("ground", "writer")).transact(plan))


def _resolved_uri(uri: str) -> str:
    """The URI with its symbolic links and ".." resolved, or "" if its target is not certain."""
    if "\0" in uri or "::" in uri or not ("://" in uri or uri.startswith("/")):
        return ""
    canonical = canonical_uri(uri)
    if canonical.startswith(FILE):
        return canonical
    path = unquote(unquote(canonical.partition("://")[2])).replace("\\", "/")
    return canonical if posixpath.normpath(path) == path else ""


def _current_state(reference: Reference) -> dict[str, object]:
    try:
        size, start = _read(reference)
    except FileNotFoundError:
        return {PRESENT: False, SIZE: None, FINGERPRINT: None, VALUE: None}
    except OSError as error:
        raise Unavailable(f"Cannot observe {reference.uri}: {error}.") from error
    text = start.decode(errors="replace") if size <= MAX_VALUE_BYTES else None
    return {PRESENT: True, SIZE: size, FINGERPRINT: xxh3_128(start).hexdigest(), VALUE: text}


def _read(reference: Reference) -> tuple[int, bytes]:
    """The content's size, and its first bytes."""
    if reference.uri.startswith(("http://", "https://")):
        return _http_get(f"{reference.uri}?{urlencode(reference.parameters)}".removesuffix("?"))
    import fsspec

    files, path = fsspec.url_to_fs(reference.uri)
    with files.open(path) as file:
        return files.size(path), file.read(MAX_READ_BYTES)


def _http_get(url: str) -> tuple[int, bytes]:
    """Follows no redirect, since one could lead out of the source."""
    import httpx

    body = bytearray()
    try:
        with httpx.stream("GET", url, timeout=TIMEOUT_SECONDS) as reply:
            if reply.status_code in (404, 410):
                raise FileNotFoundError(url)
            for chunk in reply.raise_for_status().iter_bytes():
                body += chunk
                if len(body) >= MAX_READ_BYTES:
                    break
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise OSError(error) from error
    return min(len(body), MAX_READ_BYTES), bytes(body[:MAX_READ_BYTES])
