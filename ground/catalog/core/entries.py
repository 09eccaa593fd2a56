"""How datasets and scripts are stored: one node each, with large data in records beside it."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from ground.catalog.core.names import set_name
from ground.catalog.core.records.datasets import ROW_INDEXES, SKETCHES
from ground.catalog.core.records.names import ALIASES, NAMES
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import (
    COLUMNS,
    CONTENT,
    DIGEST,
    MODIFIED,
    NAME,
    OWNER,
    SOURCE_OWNER,
    URI,
    content_version,
)
from ground.model.errors import Conflict, NotFound
from ground.model.graph import Draft, Version
from ground.model.names import NamedItem, match_column_name
from ground.model.uris import standard_uri
from ground.storage.ports import GraphStore

TYPES = ("dataset", "script")
HISTORY_BATCH = 50


def identify(tx: Transaction, type: str, name: str, uri: str | None) -> str | None:
    """The id of the item that is now at `uri`, or else is now called `name`.

    Raises Conflict if that is a script where a dataset is wanted, or the reverse.
    """
    for alias in dict.fromkeys(filter(None, (uri, uri and standard_uri(uri), name))):
        id = tx.get(ALIASES, alias)
        named = tx.get(NAMES, id) if id else None
        if named is None:
            continue
        head = tx.latest(named.id)
        if named.name == name or head is None or head.tags.get(URI) in (alias, None):
            if named.type != type and not is_read(head):  # a job reported reading this script
                continue
            if named.type != type:
                raise Conflict(f'"{name}" is a {named.type}. Give this {type} another name.')
            return named.id
    return None


def is_read(version: Draft | None) -> bool:
    """Whether this was crawled or registered, and not merely mentioned by a script or event."""
    return version is not None and DIGEST in version.tags


def revise(tx: Transaction, head: Draft, changes: Mapping[str, Any]) -> Draft:
    """A version with the same content as `head`, and these tags changed. None deletes a tag.

    Returns `head` itself if nothing would change.
    """
    tags = {key: value for key, value in {**head.tags, **changes}.items() if value is not None}
    if tags == head.tags and all(type(v) is type(head.tags[k]) for k, v in tags.items()):
        return head
    if DIGEST in tags:
        tags[CONTENT] = content_version(head)
    return tx.add(
        head.item,
        tags,
        removed=head.removed,
        structure=head.structure,
        reference=head.reference,
        source=head.source,
        target=head.target,
        members=head.members,
    )


def with_source_owner(head: Draft | None, tags: Mapping[str, Any]) -> Mapping[str, Any]:
    """If `tags` give the source's owner, make that the owner, unless a person chose another."""
    is_chosen = head and head.tags.get(OWNER) != head.tags.get(SOURCE_OWNER) and OWNER in head.tags
    return (
        tags
        if is_chosen or SOURCE_OWNER not in tags
        else {OWNER: tags[SOURCE_OWNER] or None, **tags}
    )


def mark_removed(tx: Transaction, id: str) -> str | None:
    """Mark a dataset or script removed, and return its name, unless it is removed already."""
    head, named = tx.latest(id), tx.get(NAMES, id)
    if head is None or head.removed or named is None:
        return None
    tx.add(id, {**head.tags, CONTENT: content_version(head)}, removed=True)
    tx.delete(SKETCHES, id)
    tx.delete(ROW_INDEXES, id)
    set_name(tx, NamedItem(id, named.name, named.type, "removed"))
    return str(head.tags[NAME])


def content_history(store: GraphStore, id: str, before: str | None = None) -> Iterator[Version]:
    """The versions in which new data or text arrived, newest first."""
    while batch := store.history(id, before, HISTORY_BATCH):
        yield from filter(brings_content, batch)
        if len(batch) < HISTORY_BATCH:
            return
        before = batch[-1].id


def brings_content(version: Draft) -> bool:
    """Whether new data or text arrived in this version, as opposed to a change of tags."""
    return DIGEST in version.tags and CONTENT not in version.tags


def modified(version: Draft) -> datetime | None:
    """When the content was written, by its source's clock."""
    time: datetime | None = version.tags.get(MODIFIED)
    return time


def as_time(seconds: float | None) -> datetime | None:
    """A source's Unix time as a datetime, or None if it is missing or out of range."""
    try:
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
    except (OverflowError, OSError, ValueError):
        return None


def column_named(head: Draft, column: str) -> str:
    """A column's name in the letter case that its dataset uses. Raises NotFound."""
    if (name := match_column_name(column, head.tags.get(COLUMNS, []))) is not None:
        return name
    raise NotFound(f'{head.tags[NAME]} has no column "{column}".')


def has_tag(version: Version | None, tag: str) -> bool:
    """Whether a version has a tag such as "secret", or "tier=gold", in any letter case."""
    key, compares, wanted = tag.casefold().partition("=")
    for name, value in version.tags.items() if version else ():
        if name.casefold() == key:
            values = value if isinstance(value, list) else [value]
            if any(str(v).casefold() == wanted if compares else v is not False for v in values):
                return True
    return False


def columns_ever_seen(store: GraphStore, id: str) -> set[str]:
    return {name for past in content_history(store, id) for name in past.tags.get(COLUMNS, ())}
