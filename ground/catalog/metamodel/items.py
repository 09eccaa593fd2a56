"""Reading items and versions."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of, resolve
from ground.catalog.core.operation import operation
from ground.catalog.metamodel.external import refresh_external
from ground.model.errors import Invalid, NotFound
from ground.model.graph import End, Item, Kind, Version, heads_of
from ground.model.page import Limit, Page, paged
from ground.storage.ports import GraphStore

SCAN_BATCH = 500


@operation("GET /{kind}/{item}")
def item(ctx: Context, item: str, kind: Kind = "node", as_of: datetime | None = None) -> Item:
    """An item by its id or key, with its heads. An external item is refreshed first."""
    found, at = locate(ctx.store, item, kind), ctx.at(as_of)
    if at is None:
        return refresh_external(ctx, found)
    if not (past := _item_at(ctx.store, found, at)).heads:
        raise NotFound(f'"{item}" had no version at {as_of}.')
    return past


@operation("GET /{kind}")
def items(
    ctx: Context,
    kind: Kind = "node",
    key: str | None = None,
    type: str | None = None,
    removed: bool = False,
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
    internal: bool = False,
) -> Page[Item]:
    """List the items of a kind in order of key: all, those of one type, or the one with a key.

    With `internal`, the list also has what Ground made itself, such as lineage edges.
    """
    at = ctx.at(as_of)

    def listed() -> Iterator[Item]:
        if key is None:
            batches = scan_items(ctx.store, kind, type, cursor or "", at)
        else:
            batches = iter([list(ctx.store.find(kind, [key]).values())])
        for batch in batches:
            newest = ctx.store.latest([found.id for found in batch], at)
            for found in batch:
                latest = newest.get(found.id)
                own = found.is_internal and type is None and key is None and not internal
                if not own and (removed or latest is None or not latest.removed):
                    yield found if at is None else _item_at(ctx.store, found, at)

    return paged(lambda count: list(islice(listed(), count)), limit, lambda found: found.key)


@operation("POST /names")
def names(ctx: Context, ids: list[str]) -> dict[str, str]:
    """Each item's name, or else its key. Only the web app calls this."""
    return names_of(ctx.store, ids)


@operation("GET /{kind}/{item}/heads")
def heads(
    ctx: Context, item: str, kind: Kind = "node", as_of: datetime | None = None
) -> Page[Version]:
    """An item's heads, newest first: one, unless it has been forked."""
    found, at = locate(ctx.store, item, kind), ctx.at(as_of)
    ids = (refresh_external(ctx, found) if at is None else _item_at(ctx.store, found, at)).heads
    versions = ctx.store.versions(ids)
    return Page(versions[id] for id in ids)


@operation("GET /{kind}/{item}/versions")
def versions(
    ctx: Context,
    item: str,
    kind: Kind = "node",
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[Version]:
    """An item's whole history, newest first, with every fork and merge."""
    return history_of(ctx, locate(ctx.store, item, kind).id, as_of, limit, cursor)


@operation("GET /versions/{id}")
def version(ctx: Context, id: str) -> Version:
    """A version by its id."""
    if (found := ctx.store.versions([id]).get(id)) is None:
        raise NotFound(f'No version has the id "{id}".')
    return found


def locate(store: GraphStore, text: str, kind: Kind = "node") -> Item:
    """An item by its id, by its key within `kind`, or by its name. Raises NotFound or Ambiguous."""
    if found := store.items([text]).get(text) or store.find(kind, [text]).get(text):
        return found
    if kind != "node":
        raise NotFound(f'No {kind.replace("_", " ")} has the id or key "{text}".')
    id = resolve(store, text).id
    return store.items([id])[id]


def scan_items(
    store: GraphStore, kind: Kind, type: str | None = None, after: str = "", at: int | None = None
) -> Iterator[list[Item]]:
    """Every item of a kind, in batches."""
    while batch := store.scan(kind, type, after, SCAN_BATCH, at):
        yield batch
        after = batch[-1].key


def history_of(
    ctx: Context, id: str, as_of: datetime | None, limit: int | None, cursor: str | None
) -> Page[Version]:
    at = ctx.at(as_of)
    return paged(lambda count: ctx.store.history(id, cursor, count, at), limit, lambda v: v.id)


def version_at(
    ctx: Context, id: str, name: str, as_of: datetime | None, wanted: str | None = None
) -> Version:
    """An item's newest version, now or at a time, or else the one `wanted`. Raises NotFound."""
    if wanted is None:
        found = ctx.store.latest([id], ctx.at(as_of)).get(id)
        if found is None:
            raise NotFound(
                f"{name} had no version at {as_of}." if as_of else f"{name} has no version."
            )
        return found
    if as_of is not None:
        raise Invalid("Give either a version or as_of.")
    if (found := version(ctx, wanted)).item != id:
        raise NotFound(f'{name} has no version "{wanted}".')
    return found


def edges_at(
    store: GraphStore, kind: Kind, end: End, ids: Collection[str], at: int | None
) -> list[tuple[Item, Version]]:
    """The edges with one of `ids` at `end`, each in its version as of commit `at`."""
    edges = store.edges(kind, end, ids) if ids else []
    if at is not None:
        past = store.latest([edge.id for edge, _ in edges], at)
        edges = [(edge, past[edge.id]) for edge, _ in edges if edge.id in past]
    return [(edge, latest) for edge, latest in edges if not latest.removed]


def _item_at(store: GraphStore, found: Item, at: int) -> Item:
    return replace(found, heads=heads_of(reversed(store.history(found.id, at=at))))
