"""Keeping the search index up to date with the change log."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from more_itertools import chunked, mark_ends

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.entries import TYPES
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.core.records.stewardship import USAGE_TOTALS
from ground.model.dataset import (
    COLUMN_COMMENTS,
    COLUMNS,
    DESCRIPTION,
    INPUTS,
    NAME,
    ON_COLUMNS,
    OUTPUTS,
    OWNER,
    description_of,
)
from ground.model.graph import Commit, Item, Version
from ground.model.names import stem
from ground.model.search import Hit, IndexDocument
from ground.model.search_terms import comparable_value, single_term, words
from ground.model.sketch import TableSketch
from ground.model.words import base_name, header_words
from ground.storage.ports import GraphStore, Index, IndexDown

MAX_PENDING_COMMITS = 200  # a search catches up itself if the index is this far behind
ITEMS_PER_BATCH = 500  # bounds the sketches in memory
MAX_DESCRIPTION_LENGTH = 200
MAX_LABEL_LENGTH = 40  # a longer value is prose, which no other item will share
SOURCE = "ground.source"  # a tag that only the index has
MAX_WRITER_LAG = timedelta(seconds=2)  # how far the index may fall behind a long write
MAX_READER_LAG = timedelta(seconds=10)  # a crawl that has not indexed for this long has died


def catch_up(store: GraphStore, index: Index) -> Index:
    """Index all that has been committed. Whoever reads the index calls this first."""
    for batch in follow_log(store, index.position(), size=ITEMS_PER_BATCH):
        if batch.position <= index.position():  # another process has got ahead
            continue
        for _, last, ids in mark_ends(chunked(batch.item_ids, ITEMS_PER_BATCH)):
            items = _indexable(store, ids)
            found = _documents(store, items)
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


def popularity(uses: int) -> int:
    """A log scale, so that a dataset needs reindexing only when its uses double."""
    return uses.bit_length()


def source_of(hit: Hit) -> str | None:
    """The first part of a dataset's or a script's name, if it has several."""
    source, slash, _ = hit.name.partition("/")
    return source if slash and hit.kind in TYPES else None


@operation("POST /index/rebuild", "admin")
def reindex(ctx: Context) -> int:
    """Build the index afresh, while the old one goes on answering. Returns its size."""
    with ctx.index.rebuild() as fresh:
        catch_up(ctx.store, fresh)
    return sum(1 for _ in catch_up(ctx.store, ctx.index).indexed())


def documents(store: GraphStore, ids: Collection[str]) -> dict[str, IndexDocument]:
    """The documents of those items that should have one."""
    return _documents(store, _indexable(store, ids))


def _indexable(store: GraphStore, ids: Collection[str]) -> dict[str, Item]:
    return {id: item for id, item in store.items(ids).items() if not item.is_internal}


def _documents(store: GraphStore, items: dict[str, Item]) -> dict[str, IndexDocument]:
    versions = store.latest(items)
    datasets = [id for id, item in items.items() if item.type == "dataset"]
    sketches, uses = SKETCHES.many(store, datasets), USAGE_TOTALS.many(store, datasets)
    return {
        id: _document(items[id], version, sketches.get(id), uses.get(id, 0))
        for id, version in versions.items()
        if not version.removed
    }


def _first_is_older(commits: list[Commit], age: timedelta) -> bool:
    """A commit from the future counts as old, since the clock must have been set back."""
    return bool(commits) and not timedelta() <= datetime.now(UTC) - commits[0].time < age


def _document(item: Item, version: Version, sketch: TableSketch | None, uses: int) -> IndexDocument:
    hit = _hit(item, version)
    tags = [
        (key, element if element is None else comparable_value(element))
        for key, value in version.tags.written().items()
        for element in ((value or [None]) if isinstance(value, list) else [value])
    ]
    prose = [
        description_of(version) or "",
        *version.tags.get(COLUMN_COMMENTS, ()),
        *(part for tag in tags for part in tag if isinstance(part, str)),
        *(str(value) for key, value in version.tags.items() if key.startswith(ON_COLUMNS)),
    ]
    name, last, own = hit.name, hit.name.rpartition("/")[2], base_name(hit.name)
    titles = _joined([name, stem(name), last, stem(last), own, own.rpartition(".")[2]])
    singular = header_words(own)  # so that "store" finds stores.csv by its name
    return IndexDocument(
        hit,
        version.id,
        terms={
            "title": titles,
            "column": _joined(hit.columns),
            "name_words": _words([name, *singular]) + titles,
            "column_words": _words(hit.columns) + _joined(hit.columns),
            "words": _words(prose) + _joined(dict(tags)),
        },
        tags=(*tags, (SOURCE, source_of(hit))),
        postings=sketch.postings(name) if sketch else (),
        popularity=popularity(uses),
    )


def _hit(item: Item, version: Version) -> Hit:
    description, owner = description_of(version), version.tags.get(OWNER)
    labels = (
        key if value is True else f"{key}={value}"
        for key, value in version.tags.written().items()
        if key not in (DESCRIPTION, OWNER, INPUTS, OUTPUTS)
        and (value is True or (isinstance(value, str) and 0 < len(value) <= MAX_LABEL_LENGTH))
    )
    return Hit(
        item.id,
        version.tags.get(NAME, item.key),
        item.type or item.kind,
        description and description[:MAX_DESCRIPTION_LENGTH],
        tuple(version.tags.get(COLUMNS, ())),
        str(owner) if owner else None,
        tuple(labels),
    )


def _words(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for text in texts for word in words(text)))


def _joined(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys(map(single_term, names))))
