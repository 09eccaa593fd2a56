"""Strong links between tables, kept as versioned edges."""

from collections.abc import Collection
from functools import cache, partial
from itertools import filterfalse, islice

from more_itertools import chunked
from xxhash import xxh3_64_hexdigest

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of, resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import LINKS_CURSOR
from ground.catalog.core.records.names import NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.traversal import walk
from ground.catalog.metamodel.items import edges_at, locate
from ground.catalog.related.declared_keys import record_declared_keys
from ground.model.codec import encode
from ground.model.graph import End, Item, Span, Version
from ground.model.lineage import Direction, Place
from ground.model.match import LINK, StrongLink
from ground.model.page import Limit, Page, page_of
from ground.storage.ports import GraphStore

CURSOR = f"{LINK}:2"  # under a new name, the next crawl links every table again
KIND, CONFIDENCE = "ground.kind", "ground.confidence"
SOURCE_COLUMN, TARGET_COLUMN = "ground.source_column", "ground.target_column"

TABLES_PER_BATCH = 500
MAX_LINEAGE_DEPTH = 6  # how many steps are searched for the tables that one derives from
ENDS: tuple[End, ...] = ("source", "target")


@operation("GET /datasets/{name}/links")
def links(
    ctx: Context, name: str, limit: Limit | None = None, cursor: str | None = None
) -> Page[StrongLink]:
    """The likely foreign keys, copies and subsets that have a dataset at either end."""
    item = locate(ctx.store, resolve(ctx.store, name, "dataset").id)
    related = cache(partial(lineage_relatives, ctx.store, item))

    def is_backwards(link: StrongLink) -> bool:
        """A derived table may hold its input's keys, but the input does not refer to it."""
        if link.kind != "foreign_key":
            return False
        if link.source.id == item.id:
            return link.target.id in related("downstream")
        return link.source.id in related("upstream")

    return page_of(list(filterfalse(is_backwards, links_of(ctx.store, [item.id]))), limit, cursor)


def lineage_relatives(store: GraphStore, item: Item, direction: Direction) -> set[str]:
    """The ids of the tables that one is made from, or that are made from it."""
    levels = islice(walk(store, item, None, direction), MAX_LINEAGE_DEPTH)
    return {hop.far(direction)[0] for level in levels for hop in level}


def links_of(store: GraphStore, ids: Collection[str]) -> list[StrongLink]:
    """The present links with any of these datasets at either end, by name."""
    edges = _edges(store, ids)
    names = names_of(store, {id or "" for edge, _ in edges for id in (edge.source, edge.target)})

    def place(id: str | None, column: str | None) -> Place:
        return Place(id or "", names[id or ""], column)

    found = (
        StrongLink(
            version.tags[KIND],
            place(edge.source, version.tags.get(SOURCE_COLUMN)),
            place(edge.target, version.tags.get(TARGET_COLUMN)),
            version.tags[CONFIDENCE],
        )
        for edge, version in edges
    )
    return sorted(found, key=lambda link: (link.kind, str(link.source), str(link.target)))


def link_related(ctx: Context) -> None:
    """Link the tables that have been indexed since the last call, and unlink what has changed."""
    start = position = LINKS_CURSOR.get(ctx.store, CURSOR) or 0
    indexed = ctx.index.position()
    changed: dict[str, str] = {}
    for batch in follow_log(ctx.store, start, indexed) if start < indexed else ():
        named = NAMES.many(ctx.store, batch.item_ids)
        changed |= {id: item.name for id, item in named.items() if item.type == "dataset"}
        position = batch.position
    # By name, since related tables are often adjacent.
    ids = sorted(changed, key=changed.__getitem__)
    for tables in chunked(ids, TABLES_PER_BATCH):
        _relink(ctx, tables)
        ctx.transact(partial(record_declared_keys, tables))
    if position > start:
        ctx.transact(lambda tx: tx.put(LINKS_CURSOR, CURSOR, position))


def _relink(ctx: Context, ids: list[str]) -> None:
    from ground.catalog.related.sketch_index import CatalogSketchIndex
    from ground.related.links import strong_links

    index = CatalogSketchIndex(ctx)
    before = [edge for edge, _ in _edges(ctx.store, ids)]
    linked = {(edge.source or "", edge.target or "") for edge in before}
    found = strong_links(index.tables(ids), index, linked)
    ctx.transact(partial(_store_links, {_key(link): link for link in found}, before))


def _store_links(found: dict[str, StrongLink], before: list[Item], tx: Transaction) -> None:
    tx.load_keys("edge", {*found, *(edge.key for edge in before)})
    tx.load({end.id for link in found.values() for end in (link.source, link.target)})
    tx.load_heads()
    for key, link in sorted(found.items()):
        edge = tx.find_or_create("edge", key, LINK, link.source.id, link.target.id)
        head, tags = tx.latest(edge.id), _tags(link)
        if head is None or head.removed or head.tags != tags:
            source, target = (Span(tx.heads(end.id)[0]) for end in (link.source, link.target))
            tx.add(edge.id, tags, source=source, target=target)
    for edge in before:
        head = tx.latest(edge.id)
        if edge.key not in found and head and not head.removed:
            tx.add(edge.id, head.tags, removed=True)


def _edges(store: GraphStore, ids: Collection[str]) -> list[tuple[Item, Version]]:
    touching = (pair for end in ENDS for pair in edges_at(store, "edge", end, ids, None))
    return list({edge.id: (edge, state) for edge, state in touching if edge.type == LINK}.values())


def _key(link: StrongLink) -> str:
    columns = xxh3_64_hexdigest(encode([link.kind, link.source.column, link.target.column]))
    return f"{LINK}:{link.source.id}:{link.target.id}:{columns}"


def _tags(link: StrongLink) -> dict[str, str | float]:
    columns = {SOURCE_COLUMN: link.source.column, TARGET_COLUMN: link.target.column}
    named = {tag: column for tag, column in columns.items() if column is not None}
    return {KIND: link.kind, CONFIDENCE: link.confidence, **named}
