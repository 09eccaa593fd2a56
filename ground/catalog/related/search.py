"""The operations that find related tables, and the columns that hold a value."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from ground.analysis import analyse
from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import Client, Upload, operation
from ground.catalog.core.settings import effective_settings
from ground.catalog.privacy.pii_detection import is_sensitive
from ground.catalog.search.indexing import catch_up
from ground.model.errors import Invalid, NotFound
from ground.model.match import Holder, Match, Matches, Task
from ground.model.names import canonical_uri
from ground.model.page import Page
from ground.model.settings import Settings
from ground.model.sketch import TableSketch

if TYPE_CHECKING:
    from ground.related.sketch_view import TableView

MAX_MATCHES = 1000
MatchLimit = Annotated[int, Meta(ge=1, le=MAX_MATCHES)]

UNCATALOGED = "query"  # the name of a query that has no other


@operation("GET /datasets/{name}/related")
def related_to_dataset(
    ctx: Context, name: str, task: str = "join", column: str | None = None, limit: MatchLimit = 10
) -> Page[Match]:
    """The tables that best answer a task for a dataset, best first.

    The task is join, keys, union, augment, features, cleaning, contains, or one in the settings.
    """
    from ground.catalog.related.sketch_index import CatalogSketchIndex

    named = resolve(ctx.store, name, "dataset")
    if found := CatalogSketchIndex(ctx, with_provenance=True).tables([named.id]):
        return _search(ctx, found[0], task, column, limit)
    why = "was removed" if named.state == "removed" else "has not been read"
    raise Invalid(f"{named.name} {why}, so it has no values to compare. Crawl its data first.")


@operation("POST /related")
def related_to_upload(
    ctx: Context,
    file: Upload,
    task: str = "join",
    column: str | None = None,
    limit: MatchLimit = 10,
) -> Page[Match]:
    """The same for an uploaded file, which is not kept."""
    return related_to_sketch(ctx, _sketch(file.path, ctx.settings), task, column, limit)


@operation("POST /related/sketch", body="sketch")
def related_to_sketch(
    ctx: Context,
    sketch: TableSketch,
    task: str = "join",
    column: str | None = None,
    limit: MatchLimit = 10,
    uri: str | None = None,
) -> Page[Match]:
    """The same for a table that the caller has sketched. `uri` is only quoted in the code."""
    from ground.catalog.related.sketch_index import readable_location
    from ground.related.sketch_view import TableView

    query = TableView(
        "", uri.rpartition("/")[2] if uri else UNCATALOGED, sketch, location=readable_location(uri)
    )
    return _search(ctx, query, task, column, limit)


@operation("GET /values")
def holding(ctx: Context, value: str, limit: MatchLimit = 20) -> Page[Holder]:
    """The columns that hold a value, in any type, case or padding, and then those that may."""
    from ground.catalog.related.sketch_index import CatalogSketchIndex
    from ground.related.value_search import find_holders

    if is_sensitive(value):  # it is masked even where its column is not
        return Page([])
    catch_up(ctx.store, ctx.index)
    return Page(find_holders(value, CatalogSketchIndex(ctx), limit))


def related(
    client: Client, name: Any, task: str = "join", column: str | None = None, limit: int = 10
) -> Matches:
    """The tables that best answer a task, for a dataset, a file or a dataframe.

    A file or a dataframe is read here, and only its sketch is sent. Raises NotFound if `name`
    is neither a dataset nor a file, and Invalid for an unknown task.
    """
    uri = None
    if isinstance(name, str | os.PathLike):
        try:
            return Matches(client.call(related_to_dataset, name, task, column, limit))  # type: ignore[arg-type]
        except NotFound:
            if not _is_file(os.fspath(name)):
                raise
        uri = canonical_uri(os.fspath(name))
    sketch = _sketch(name, effective_settings(client))
    return Matches(client.call(related_to_sketch, sketch, task, column, limit, uri))


def _search(
    ctx: Context, query: "TableView", name: str, column: str | None, limit: int
) -> Page[Match]:
    from ground.catalog.related.sketch_index import CatalogSketchIndex
    from ground.related.search import find_related
    from ground.related.tasks import TASKS

    tasks = TASKS | ctx.settings.section("tasks", dict[str, Task])
    if name not in tasks:
        raise Invalid(f'There is no task "{name}". Use: {", ".join(tasks)}.')
    catch_up(ctx.store, ctx.index)
    index = CatalogSketchIndex(
        ctx,
        with_provenance=bool(query.provenance) and "provenance" in tasks[name].weights,
        # An upload can hold any guess at a masked column's values.
        hides_masked=not query.id and ctx.caller.role != "admin",
    )
    return Page(find_related(query, index, tasks[name], column, limit))


def _sketch(source: Any, settings: Settings) -> TableSketch:
    from ground.tables import open_table

    return analyse(open_table(source), settings).sketch or TableSketch(0, ())


def _is_file(location: str) -> bool:
    from ground.tables import is_table_file

    return is_table_file(location) if "://" in location else Path(location).expanduser().is_file()
