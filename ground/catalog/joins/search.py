"""The operations that find related tables, and verify the best joins."""

import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ground.analysis import analyse
from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, Upload, operation
from ground.catalog.core.settings import effective_settings
from ground.catalog.joins.verifying import in_source, on_this_machine, verified_matches
from ground.catalog.related.search import (
    MatchLimit,
    cataloged_table,
    related_to_sketch,
    search_lake,
)
from ground.model.errors import NotFound
from ground.model.match import Match, Matches
from ground.model.names import canonical_uri
from ground.model.page import Page
from ground.model.settings import Settings
from ground.model.sketch import TableSketch

if TYPE_CHECKING:
    from ground.tables import Table


@operation("GET /datasets/{name}/related")
def related_to_dataset(
    ctx: Context, name: str, task: str = "join", column: str | None = None, limit: MatchLimit = 10
) -> Page[Match]:
    """The tables that best answer a task for a dataset, best first.

    The task is join, keys, union, augment, features, cleaning, contains, or one in the settings.
    """
    query, read = cataloged_table(ctx, name), partial(in_source, ctx)
    found = search_lake(ctx, query, task, column, limit)
    return Page(verified_matches(found, partial(read, query.id), read))


@operation("POST /related")
def related_to_upload(
    ctx: Context,
    file: Upload,
    task: str = "join",
    column: str | None = None,
    limit: MatchLimit = 10,
) -> Page[Match]:
    """The same for an uploaded file, which is not kept. The code reads it by its own name."""
    from ground.tables import open_table

    table = open_table(file.path)
    sketch = _sketch(table, ctx.settings)
    found = related_to_sketch(ctx, sketch, task, column, limit, Path(file.path).name)
    return Page(verified_matches(found, lambda: nullcontext(table), partial(in_source, ctx)))


def related(
    client: Client, name: Any, task: str = "join", column: str | None = None, limit: int = 10
) -> Matches:
    """The tables that best answer a task, for a dataset, a file or a dataframe.

    A file or a dataframe is read here, and only its sketch is sent. Raises NotFound if `name`
    is neither a dataset nor a file, and Invalid for an unknown task.
    """
    uri, read = None, partial(on_this_machine, client)
    if isinstance(name, str | os.PathLike):
        try:
            found = client.call(related_to_dataset, name, task, column, limit)  # type: ignore[arg-type]
            return Matches(verified_matches(found, partial(read, name), read))
        except NotFound:
            if not _is_file(os.fspath(name)):
                raise
        uri = canonical_uri(os.fspath(name))
    from ground.tables import open_table

    table = open_table(name)
    sketch = _sketch(table, effective_settings(client))
    found = client.call(related_to_sketch, sketch, task, column, limit, uri)
    return Matches(verified_matches(found, lambda: nullcontext(table), read))


def _sketch(table: "Table", settings: Settings) -> TableSketch:
    return analyse(table, settings).sketch or TableSketch(0, ())


def _is_file(location: str) -> bool:
    from ground.tables import is_table_file

    return is_table_file(location) if "://" in location else Path(location).expanduser().is_file()
