"""A dataset's rows, read on request from a source that the operator named in the settings."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from threading import Semaphore
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.ingest import ALL_SOURCES, SEEN, SOURCES
from ground.catalog.ingest.crawler import Crawler, Found, crawler_for
from ground.catalog.metamodel.items import version_at
from ground.catalog.quality.discrepancies import discrepancies_of
from ground.model.browsing import Grid
from ground.model.dataset import DIGEST, NAME, URI
from ground.model.errors import Forbidden, LimitExceeded, NotFound, Unavailable
from ground.model.graph import Version
from ground.model.names import FILE, PART, within
from ground.model.observation import Code, Observation
from ground.model.sources import SourceSettings, named_sources, source_uri

if TYPE_CHECKING:
    from ground.tables import Table

MAX_ROWS = 1000
GRID_ROWS = 250_000  # of a database's table, which is read again for each request
LISTING_TTL = timedelta(minutes=1)  # scrolling asks often, and a large lake is slow to list
# Each request's memory is limited, so this many at once bounds the process. Downloads have their
# own slots, since a slow client would otherwise keep everyone's grid waiting.
MAX_CONCURRENT_READS = 2
SLOT_TIMEOUT_SECONDS = 20

Position = Annotated[int, Meta(ge=0, le=1 << 40)]

_listings: dict[str, tuple[datetime, dict[str, Observation]]] = {}  # by the source's settings
_views, _downloads = Semaphore(MAX_CONCURRENT_READS), Semaphore(MAX_CONCURRENT_READS)


@operation("POST /datasets/{name}/rows")
def rows(
    ctx: Context,
    name: str,
    recipe: str = "",
    start: Position = 0,
    limit: Annotated[int, Meta(ge=1, le=MAX_ROWS)] = 100,
    sort: str | None = None,
    descending: bool = False,
    among: Position = 10_000,
    row: Position | None = None,
) -> Grid:
    """Rows as they are in the source now, after a recipe's steps, with what looks wrong marked.

    A `sort` or a grouping takes the first `among` rows: ask again with more, until the answer is
    `whole`. Given a `row` of the source, the rows start just above it, and not at `start`.
    """
    from ground.wrangling import Recipe
    from ground.wrangling.grid import SortOrder, Window, grid

    steps, version = Recipe.parse(recipe), _latest_version(ctx, name)
    order = None if sort is None else SortOrder(sort, descending)
    window = Window(start, limit, order, among, row)
    discrepancies = discrepancies_of(ctx.store, version)
    with reader_slot(), _open_masked(ctx, version, GRID_ROWS) as (table, is_sample):
        shown = grid(steps, table, version.tags[NAME], window, discrepancies)
    return replace(shown, is_sample=is_sample)


@operation("POST /datasets/{name}/csv")
def rows_as_csv(
    ctx: Context, name: str, recipe: str = "", misfits: bool = False
) -> Generator[bytes, None, None]:
    """All the rows after a recipe's steps, or its `misfits`, as CSV that holds no formula.

    Only the web app calls this. It is no method of a Catalog, and so is not among the API's routes.
    """
    from ground.wrangling import Recipe
    from ground.wrangling.grid import as_csv

    steps, version = Recipe.parse(recipe), _latest_version(ctx, name)
    with reader_slot(_downloads), _open_masked(ctx, version) as (table, is_sample):
        if is_sample:
            raise LimitExceeded(
                f"The server reads only a sample of {version.tags[NAME]}, so the result would lack "
                "rows. An operator can raise its source's sample_rows or whole_rows."
            )
        yield from as_csv(steps, table, version.tags[NAME], misfits)


@contextmanager
def open_rows(ctx: Context, name: str) -> Iterator[tuple["Table", bool]]:
    """A dataset's masked rows and whether they are a sample, for a caller that bounds its reads."""
    with _open_masked(ctx, _latest_version(ctx, name)) as opened:
        yield opened


@contextmanager
def reader_slot(readers: Semaphore = _views) -> Iterator[None]:
    """Wait for a turn to read rows. Raises Unavailable if none comes."""
    if not readers.acquire(timeout=SLOT_TIMEOUT_SECONDS):
        raise Unavailable(
            f"The server reads {MAX_CONCURRENT_READS} tables at a time, and is busy. "
            "Try again in a moment."
        )
    try:
        yield
    finally:
        readers.release()


def _latest_version(ctx: Context, name: str) -> Version:
    named = resolve(ctx.store, name, "dataset")
    return version_at(ctx, named.id, named.name, None)


@contextmanager
def _open_masked(
    ctx: Context, version: Version, first_rows: int = 0
) -> Iterator[tuple["Table", bool]]:
    """The table, masked before anything can look at it, and whether it is only a sample."""
    from ground.catalog.privacy.row_masking import mask_table
    from ground.wrangling.grid import with_small_first_batch

    name, uri = version.tags[NAME], version.tags.get(URI, "")
    source = _source_of(ctx, name, uri)
    crawler = crawler_for(source.uri, ctx.settings)
    # A writer can register any URI. So the source must list it, and a crawl must have found this
    # very dataset there: another would not carry its labels and access rules.
    observation = _find_observation(crawler, source, version)
    if observation and (seen := SEEN.get(ctx.unrestricted().store, observation.uri)):
        for found in crawler.open(replace(observation, first_rows=first_rows)):
            if (
                isinstance(found, Found)
                and seen.parts.get(found.part or "") == version.item
                and found.snapshot in (None, version.tags.get(DIGEST))
                and not isinstance(found.content, Code | Sequence)
            ):
                table = mask_table(
                    ctx.unrestricted().store, version.item, with_small_first_batch(found.content)
                )
                yield table, found.rows is not None
                return
    raise NotFound(f"{name} is not in its source as it was cataloged. Crawl the source again.")


def _source_of(ctx: Context, name: str, uri: str) -> SourceSettings:
    """The named source that allows reading this URI's rows. Raises Forbidden if none does.

    Where one named source lies within another, the inner one decides.
    """
    file, named = uri.partition(PART)[0], named_sources(ctx.settings).values()
    if holders := [source for source in named if within(file, source_uri(source.uri))]:
        inner = max(holders, key=lambda one: (len(source_uri(one.uri)), not one.read_rows))
        if not inner.read_rows:
            raise Forbidden(f"The rows of {name} are hidden: its source has read_rows = false.")
        return next(source for source in holders if source.read_rows)
    crawled = (SOURCES.get(ctx.store, ALL_SOURCES) or {}).values()
    parent = next((one for one in crawled if within(file, one.uri)), None)
    key, place = (parent.name, parent.uri.removeprefix(FILE)) if parent else ("NAME", "PATH")
    raise Forbidden(
        f"{name} is in no source whose rows this server may read. An operator can allow it in "
        f'the catalog\'s ground.toml, with [sources."{key}"] and, under that, uri = "{place}".'
    )


def _find_observation(
    crawler: Crawler, source: SourceSettings, version: Version
) -> Observation | None:
    """Find a dataset in its source's listing, which is cached unless old or before the version."""
    uri, now = version.tags[URI], datetime.now(UTC)
    listed_at, listing = _listings.get(repr(source), (None, {}))
    if listed_at is None or listed_at < max(version.time, now - LISTING_TTL):
        listing = {each.uri: each for each in crawler.observe() if isinstance(each, Observation)}
        _listings[repr(source)] = now, listing
    return listing.get(uri) or listing.get(uri.rpartition(PART)[0])
