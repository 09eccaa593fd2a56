"""Validating a caller's new items and versions, and adding them to a transaction."""

from typing import Any

from ground.catalog.core.entries import TYPES
from ground.catalog.core.names import resolve
from ground.catalog.core.transaction import Transaction
from ground.catalog.metamodel.constraints import (
    check_definition,
    check_not_reserved,
    check_structure,
    masked_tags,
)
from ground.model.dataset import CONTENT, DESCRIPTION, DIGEST, content_version
from ground.model.errors import Conflict, Invalid, NotFound, StaleHead
from ground.model.graph import EDGE_KINDS, MEMBER_KINDS, Draft, End, Item, Kind, Span
from ground.model.names import checked_name, without_credentials
from ground.model.tags import NO_TAGS, RESERVED, Tags
from ground.model.writes import NewItem, NewVersion


def draft_item(tx: Transaction, new: NewItem) -> Item:
    """Raises Conflict if the key is taken."""
    if tx.find(new.kind, checked_name(new.key, "key")):
        raise Conflict(f'A {_display(new.kind)} already has the key "{new.key}".')
    if new.key.startswith(RESERVED):
        raise Invalid(f'A key may not start with "{RESERVED}", which marks Ground\'s own items.')
    is_reserved = new.type is not None and checked_name(new.type, "type").startswith(RESERVED)
    if is_reserved or new.type in TYPES:
        raise Invalid(f'The type "{new.type}" is Ground\'s own. Crawl or register such things.')
    if new.source is None and new.target is None:
        return tx.create(new.kind, new.key, new.type)
    if new.kind not in EDGE_KINDS:
        raise Invalid(f"A {_display(new.kind)} has no source or target.")
    if new.source is None or new.target is None:
        raise Invalid(f"A new {_display(new.kind)} needs both a source and a target, or neither.")
    source, target = find_item(tx, new.source), find_item(tx, new.target)
    if new.kind == "edge" and not source.kind == target.kind == "node":
        raise Invalid("The source and target of an edge are nodes. A lineage edge joins anything.")
    return tx.create(new.kind, new.key, new.type, source.id, target.id)


def draft_version(tx: Transaction, new: NewVersion) -> Draft:
    """Raises StaleHead if a parent is no longer a head, and Invalid if a rule is broken."""
    item = find_item(tx, new.item, new.kind)
    parents = _parents(tx, item, new)
    parent = tx.version(parents[0]) if parents else None
    tags = _tags(item, parent, new)
    fields: dict[str, Any] = {"removed": True} if new.removed else {}
    if new.structure or (new.structure is None and parent and parent.structure):
        given = new.structure or (parent and parent.structure) or ""
        fields["structure"] = _version_of_kind(tx, given, "structure", "structure").id
        if not new.removed:
            check_structure(tx, tags, fields["structure"])
    if reference := new.reference or (parent and parent.reference):
        if without_credentials(reference.uri) != reference.uri:
            raise Invalid("The uri of a reference may not hold credentials.")
        fields["reference"] = reference
    if item.source:
        fields["source"] = _span(tx, item, "source", parent, new)
        fields["target"] = _span(tx, item, "target", parent, new)
    elif new.source or new.source_until or new.target or new.target_until:
        raise Invalid(f'"{item.key}" has no ends, so its versions have no source or target.')
    if item.kind in MEMBER_KINDS:
        fields["members"] = _members(tx, item, parent, new)
    elif new.members:
        raise Invalid(f"A version of a {_display(item.kind)} has no members.")
    return tx.add(item.id, tags, parents, **fields)


def find_item(tx: Transaction, text: str, kind: Kind = "node") -> Item:
    """An item by its id, its key within `kind`, or its name, even one not yet committed."""
    if found := tx.known(kind, text) or tx.find(kind, text):
        return found
    tx.load([text])
    if found := tx.known(kind, text):
        return found
    if kind != "node":
        raise NotFound(f'No {_display(kind)} has the id or key "{text}".')
    return tx.item(resolve(tx.store, text).id)


def _parents(tx: Transaction, item: Item, new: NewVersion) -> tuple[str, ...]:
    heads = tx.heads(item.id)
    if new.parents is None:
        if len(heads) > 1:
            raise Conflict(
                f'"{item.key}" has {len(heads)} heads: {", ".join(heads)}. '
                "Name one in parents to follow it, or several to merge them."
            )
        return heads
    parents = tuple(dict.fromkeys(new.parents))
    for id in parents:
        if id not in heads and not _is_version_of(tx, id, item.id):
            raise Invalid(f'In parents, "{id}" is not a version of "{item.key}".')
    stale = any(id not in heads for id in parents) if parents else bool(heads)
    if stale and not new.fork:
        raise StaleHead(
            f'"{item.key}" has moved on: its head is now {" and ".join(heads)}. '
            "Follow that in parents, or set fork to branch on purpose."
        )
    if stale and item.type in TYPES:
        raise Invalid(f"A {item.type} has the history of its source, so it cannot fork.")
    return parents


def _tags(item: Item, parent: Draft | None, new: NewVersion) -> Tags:
    """The caller's tags, plus those that a crawler wrote, which no caller can change."""
    tags = NO_TAGS if new.tags is None else Tags.parse(new.tags)
    if isinstance(description := tags.get(DESCRIPTION), str):
        tags = Tags({**tags, **masked_tags({DESCRIPTION: description})})
    if item.is_internal:
        raise Invalid(f'Only Ground writes the item "{item.key}".')
    if item.type in TYPES and (parent is None or parent.removed or new.removed):
        raise Invalid(f"A {item.type} comes and goes by crawl, register and remove.")
    if item.kind == "structure":
        check_definition(tags)
    crawled = parent.tags.seen() if parent and (item.type or parent.reference) else None
    if not crawled:
        check_not_reserved(tags)
        return tags
    check_not_reserved(key for key in tags if key != CONTENT and tags[key] != crawled.get(key))
    if parent and item.type in TYPES and DIGEST in crawled:
        crawled[CONTENT] = content_version(parent)
    return Tags(tags.written() | crawled)


def _span(
    tx: Transaction, edge: Item, end: End, parent: Draft | None, new: NewVersion
) -> Span | None:
    item: str = getattr(edge, end)
    first, last = getattr(new, end), getattr(new, f"{end}_until")
    for field, id in ((end, first), (f"{end}_until", last)):
        if id is not None and not _is_version_of(tx, id, item):
            raise Invalid(f'In {field}, "{id}" is not a version of "{tx.item(item).key}".')
    newest = next(iter(tx.heads(item)), None)
    inherited: Span | None = getattr(parent, end) if parent and not parent.removed else None
    if first is None and inherited:
        first, last = inherited.first, last or inherited.last
    if (first := first or newest) is None:
        return None
    if edge.kind == "lineage_edge":
        return Span(first, first)
    return Span(first, last or (newest if new.removed else None))


def _members(
    tx: Transaction, graph: Item, parent: Draft | None, new: NewVersion
) -> tuple[str, ...]:
    if new.members is None:
        return parent.members if parent else ()
    tx.load_versions(new.members)
    kind = MEMBER_KINDS[graph.kind]
    return tuple(dict.fromkeys(_version_of_kind(tx, m, kind, "members").id for m in new.members))


def _version_of_kind(tx: Transaction, text: str, kind: Kind, field: str) -> Draft:
    """A version by its id, or the newest of an item."""
    try:
        version: Draft | None = tx.version(text)
    except NotFound:
        try:
            version = tx.latest(find_item(tx, text, kind).id)
        except NotFound:
            version = None
    if version is None or version.removed or tx.item(version.item).kind != kind:
        raise Invalid(
            f'In {field}, "{text}" is no {_display(kind)} with a version, nor a version of one.'
        )
    return version


def _is_version_of(tx: Transaction, version: str, item: str) -> bool:
    try:
        return tx.version(version).item == item
    except NotFound:
        return False


def _display(kind: Kind) -> str:
    return kind.replace("_", " ")
