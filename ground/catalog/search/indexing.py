"""Keeping the search index up to date with the change log."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from more_itertools import chunked, mark_ends

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.model.graph import Commit, Item
from ground.storage.ports import GraphStore, Index, IndexDown

MAX_PENDING_COMMITS = 200  # a search catches up itself if the index is this far behind
ITEMS_PER_BATCH = 500  # bounds the sketches in memory
MAX_WRITER_LAG = timedelta(seconds=2)  # how far the index may fall behind a long write
MAX_READER_LAG = timedelta(seconds=10)  # a crawl that has not indexed for this long has died


def catch_up(store: GraphStore, index: Index) -> Index:
    """Index all that has been committed. Whoever reads the index calls this first."""
    for batch in follow_log(store, index.position(), size=ITEMS_PER_BATCH):
        if batch.position <= index.position():  # another process has got ahead
            continue
        from ground.catalog.search.documents import documents_of  # most searches index nothing

        for _, last, ids in mark_ends(chunked(batch.item_ids, ITEMS_PER_BATCH)):
            items = _indexable(store, ids)
            found = documents_of(store, items)
            index.update(list(found.values()), items.keys() - found.keys(), batch.position, last)
    return index


def searchable(ctx: Context) -> Index:
    """The caller's index, with every write that has returned. A running crawl is not waited for."""
    unfiltered = ctx.unrestricted()
    commits = unfiltered.store.log(unfiltered.index.position(), MAX_PENDING_COMMITS, no_wait=True)
    crawling = len(commits) < MAX_PENDING_COMMITS and all(commit.interim for commit in commits)
    if not crawling or _first_is_older(commits, MAX_READER_LAG):
        catch_up(unfiltered.store, unfiltered.index)
    return ctx.index


def index_if_lagging(ctx: Context, lag: timedelta = MAX_WRITER_LAG) -> None:
    """Index during a long write, so that no search has to. An index outage is ignored."""
    unfiltered = ctx.unrestricted()
    with suppress(IndexDown):
        if _first_is_older(unfiltered.store.log(unfiltered.index.position(), 1, no_wait=True), lag):
            catch_up(unfiltered.store, unfiltered.index)


@operation("POST /index/rebuild", "admin")
def reindex(ctx: Context) -> int:
    """Build the index afresh, while the old one goes on answering. Returns its size."""
    with ctx.index.rebuild() as fresh:
        catch_up(ctx.store, fresh)
    return sum(1 for _ in catch_up(ctx.store, ctx.index).indexed())


def _indexable(store: GraphStore, ids: Collection[str]) -> dict[str, Item]:
    return {id: item for id, item in store.items(ids).items() if not item.is_internal}


def _first_is_older(commits: list[Commit], age: timedelta) -> bool:
    """A commit from the future counts as old, since the clock must have been set back."""
    return bool(commits) and not timedelta() <= datetime.now(UTC) - commits[0].time < age
