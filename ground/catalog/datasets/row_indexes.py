"""Storing each dataset's row index, and handing it to whoever reads the dataset's next version."""

from collections.abc import Collection
from dataclasses import replace

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES, ROW_INDEXES
from ground.catalog.core.records.ingest import SEEN
from ground.catalog.core.records.names import ALIASES
from ground.catalog.core.records.privacy import LABELS, QUARANTINED
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.masking_gate import masked_columns
from ground.model.dataset import DIGEST, content_version
from ground.model.graph import Draft
from ground.model.observation import Analysis, Content
from ground.model.row_changes import RowChange, RowIndex
from ground.storage.ports import GraphStore

IndexesByPart = dict[str, RowIndex]


@operation("POST /row-indexes", "writer")
def row_indexes(ctx: Context, places: list[str]) -> dict[str, IndexesByPart]:
    """The row indexes of what is at each URI, or has each name, for a reader to compare with.

    An index could confirm a guess at a masked value. So only an admin gets one that covers a masked
    column, and anyone else is told which columns to leave out of the next.
    """
    if ctx.caller.role == "admin":
        return stored_indexes(ctx.store, places)
    ids = _ids_by_part(ctx.store, places)
    every = [id for parts in ids.values() for id in parts.values()]
    labels, undecided = LABELS.many(ctx.store, every), QUARANTINED.many(ctx.store, every)
    indexes = ROW_INDEXES.many(ctx.store, [id for id in every if id not in undecided])
    for id, index in indexes.items():
        masked = tuple(masked_columns(labels.get(id, {})))
        covers_masked = not set(masked).isdisjoint(index.columns)
        indexes[id] = replace(RowIndex() if covers_masked else index, skipped=masked)
    return _by_place(ids, indexes)


def stored_indexes(store: GraphStore, places: Collection[str]) -> dict[str, IndexesByPart]:
    """As `row_indexes`, for Ground's own processes."""
    ids = _ids_by_part(store, places)
    every = [id for parts in ids.values() for id in parts.values()]
    return _by_place(ids, ROW_INDEXES.many(store, every))


def store_row_index(tx: Transaction, id: str, content: Content, *, new: bool) -> None:
    if content.row_index:
        tx.put(ROW_INDEXES, id, replace(content.row_index, digest=content.digest))
    elif not new:
        tx.delete(ROW_INDEXES, id)


def with_row_change(tx: Transaction, content: Content, head: Draft | None) -> Content:
    """Content whose row change is the one since `head`, or only a difference of row counts."""
    if (analysis := content.analysis) is None:
        return content
    digest = head.tags.get(DIGEST) if head else None
    is_same = digest == content.digest and head is not None and not head.removed
    if digest and digest == content.compared_with and not is_same:
        return content
    last = tx.get(ANALYSES, content_version(head)) if head else None
    settled = Analysis(analysis.profile, analysis.findings)
    if last and is_same:
        settled = replace(settled, change=last.change, delivery=last.delivery, edited=last.edited)
    elif last:
        change = RowChange.of_counts(last.profile.rows, analysis.profile.rows)
        settled = replace(settled, change=change)
    return replace(content, analysis=settled)


def _ids_by_part(store: GraphStore, places: Collection[str]) -> dict[str, dict[str, str]]:
    crawled = {uri: seen.parts for uri, seen in SEEN.many(store, places).items() if seen.parts}
    named = ALIASES.many(store, [place for place in places if place not in crawled])
    return crawled | {name: {"": id} for name, id in named.items()}


def _by_place(
    ids: dict[str, dict[str, str]], indexes: dict[str, RowIndex]
) -> dict[str, IndexesByPart]:
    return {
        place: {part: indexes[id] for part, id in parts.items() if id in indexes}
        for place, parts in ids.items()
    }
