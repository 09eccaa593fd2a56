"""Keeping identities when a file is renamed, or a whole source moves."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.entries import revise
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.core.records.ingest import (
    ALL_SOURCES,
    FORMER_SOURCES,
    HISTORY_CURSORS,
    SEEN,
    SOURCES,
)
from ground.catalog.core.records.integrations import (
    DBT_MEMBERS,
    DBT_NODES,
    GIT_APPLIED,
    GIT_AUTHORS,
    GIT_CODE_KEYS,
    GIT_EDITS,
    GIT_HEADS,
)
from ground.catalog.core.records.names import ALIASES, NAMES
from ground.catalog.core.space import Space
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.resemblance import have_same_rows, have_similar_columns, undated_name
from ground.model import dataset as tag
from ground.model.errors import Conflict, Forbidden, NotFound
from ground.model.names import PART, checked_name, within
from ground.model.observation import Content, LastSeen, Observation, ReadTask, Source
from ground.model.sources import source_uri

MAX_MOVE_CANDIDATES = 20  # bounds the lookups for a new file, when many are missing
KEYED_BY_URI: tuple[Space[Any], ...] = (
    *(ALIASES, HISTORY_CURSORS, DBT_MEMBERS, DBT_NODES),
    *(GIT_HEADS, GIT_APPLIED, GIT_AUTHORS, GIT_EDITS, GIT_CODE_KEYS),
)


class MissingFiles:
    """The files that a crawl no longer found, any of which a new file may be."""

    def __init__(self, sizes: Mapping[str, int], new_sizes: Container[int]) -> None:
        self._sizes = sizes
        self._by_trait: dict[object, list[str]] = {}
        for uri, size in sizes.items():
            # One that may have moved unchanged is left for the new file of its size.
            for trait in [size] if size in new_sizes else [size, *_traits(uri)]:
                self._by_trait.setdefault(trait, []).append(uri)

    def candidates(self, found: Observation) -> tuple[str, ...]:
        """Its partitions, then files of the same size, name or folder, and then any others."""
        if not self._sizes:
            return ()
        ending = "/" + found.uri.rpartition("/")[2]
        likely = [uri for uri in found.locator if uri in self._sizes]
        likely += sorted(self._by_trait.get(found.size, ()), key=lambda u: not u.endswith(ending))
        for trait in _traits(found.uri):
            likely += self._by_trait.get(trait, [])[:MAX_MOVE_CANDIDATES]
        return tuple(dict.fromkeys(likely))[:MAX_MOVE_CANDIDATES]


def _traits(uri: str) -> tuple[object, ...]:
    folder, _, name = uri.rpartition("/")
    return undated_name(uri), name, folder, None


def _vanished(tx: Transaction, task: ReadTask) -> dict[str, LastSeen]:
    """What was at each missing URI that a task's file may have come from."""
    tx.load_records(SEEN, task.vanished)
    seen = {uri: tx.get(SEEN, uri) for uri in task.vanished}
    return {uri: s for uri, s in seen.items() if s and s.parts and s.crawl <= task.crawl}


def moved_ids(tx: Transaction, task: ReadTask, contents: Sequence[Content]) -> list[str | None]:
    """The items of the missing file that this one is, for each of its parts. Empty if none is.

    That file had the same contents, or has become a partition of this dataset. Failing those, it
    had similar columns, and either most of the same rows or the same name but for a date.
    """
    parts = {content.part or "": content for content in contents}
    missing = _vanished(tx, task)
    for matches in (_is_unchanged, _is_successor):
        for uri, before in missing.items():
            if matches(tx, task, uri, before, parts):
                tx.load_records(NAMES, before.parts.values())
                left = {part: id for part, id in before.parts.items() if part not in parts}
                gone = LastSeen(before.source, task.crawl)
                tx.put(SEEN, uri, replace(before, parts=left) if left else gone)
                return [before.parts.get(part) for part in parts]
    return []


def _is_unchanged(
    tx: Transaction, task: ReadTask, uri: str, before: LastSeen, parts: dict[str, Content]
) -> bool:
    heads = {part: tx.latest(id) for part, id in before.parts.items()}
    return parts.keys() == heads.keys() and (
        uri in task.observation.locator
        or all(head and head.tags.get(tag.DIGEST) == parts[p].digest for p, head in heads.items())
    )


def _is_successor(
    tx: Transaction, task: ReadTask, uri: str, before: LastSeen, parts: dict[str, Content]
) -> bool:
    for part in parts.keys() & before.parts.keys():
        content, head = parts[part], tx.latest(before.parts[part])
        if head and have_similar_columns(content.columns, head.tags.get(tag.COLUMNS, ())):
            if undated_name(uri) == undated_name(task.observation.uri):
                return True
            sketch = tx.get(SKETCHES, head.item)
            if sketch and content.sketch and have_same_rows(content.sketch, sketch):
                return True
    return False


@operation("POST /sources/move", "writer")
def move_source(ctx: Context, source: str, uri: str) -> Source:
    """Say that a source is now at another path or URL. All that is known of its data stays.

    Raises Conflict if another source is there.
    """
    uri = source_uri(checked_name(uri, "uri"))
    if (old := (SOURCES.get(ctx.store, ALL_SOURCES) or {}).get(source)) is None:
        raise NotFound(f'No source is named "{source}". `ground sources` lists them.')
    if ctx.unfiltered and _seen_in(ctx, old) != _seen_in(ctx.unfiltered, old):
        raise Forbidden(f'"{source}" holds something that you may not see. Ask an admin.')

    def plan(tx: Transaction) -> None:
        known = tx.get(SOURCES, ALL_SOURCES) or {}
        for other in known.values():
            if other.name != source and (within(uri, other.uri) or within(other.uri, uri)):
                raise Conflict(f"Another source is at {uri}, or overlaps it. Remove that first.")
        if (old := known.get(source)) and old.uri != uri:
            tx.put(SOURCES, ALL_SOURCES, known | {source: Source(source, uri)})
            _rekey(tx, old.uri, uri)
            add_audit_entry(tx, "move source", source, f"from {old.uri} to {uri}")

    ctx.unrestricted().write(plan)
    return Source(source, uri)


def remember_sources(tx: Transaction, gone: Sequence[Source]) -> None:
    """Keep the names and URIs of sources that are no more, since access rules may use them."""
    if gone:
        known = tx.get(FORMER_SOURCES, ALL_SOURCES) or ()
        tx.put(FORMER_SOURCES, ALL_SOURCES, tuple(dict.fromkeys((*known, *gone))))


def _seen_in(ctx: Context, source: Source) -> list[str]:
    return [uri for uri, _ in SEEN.scan(ctx.store, source.uri) if within(uri, source.uri)]


def _rekey(tx: Transaction, old: str, new: str) -> None:
    def is_inside(key: str) -> bool:
        return key.startswith(old) and key[len(old) :][:1] in ("", "/", PART, "\n")

    def moved(key: str) -> str:
        return new + key.removeprefix(old)

    former = tx.get(FORMER_SOURCES, ALL_SOURCES) or ()
    remember_sources(tx, [replace(s, uri=moved(s.uri)) for s in former if is_inside(s.uri)])
    for space in KEYED_BY_URI:
        for key, value in space.scan(tx.store, old):
            if is_inside(key):
                tx.put(space, moved(key), value)
    seen = {uri: state for uri, state in SEEN.scan(tx.store, old) if is_inside(uri)}
    for uri in seen:
        tx.delete(SEEN, uri)
    for uri, state in seen.items():
        tx.put(SEEN, moved(uri), state)
    ids = {id for key, id in ALIASES.scan(tx.store, old) if is_inside(key)}
    tx.load(ids)
    tx.load_heads()
    for head in filter(None, map(tx.latest, sorted(ids))):
        if is_inside(uri := head.tags.get(tag.URI, "")):
            revise(tx, head, {tag.URI: moved(uri)})
