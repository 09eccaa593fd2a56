"""A dataset's rows on the caller's machine, read with the caller's own rights to its file."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from ground.catalog.core.operation import Client
from ground.catalog.datasets import reads
from ground.catalog.privacy.masking import Mask
from ground.catalog.privacy.row_masking import mask_columns, with_masked_names
from ground.catalog.recipes.running import locate_table
from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.model.names import FILE, within
from ground.model.settings import Settings
from ground.model.sources import is_in_database, named_sources, source_uri
from ground.tables import Table, open_table
from ground.tables.databases import open_in_database


def open_dataset(
    client: Client, name: str, layout: Layout | None = None, first_rows: int = 0
) -> Table:
    """The dataset's file as it is now, masked as the catalog masks it.

    Raises NotFound for one that the caller may not see, and Invalid if it is in no one file or
    has other columns than were labelled.
    """
    table, mask = open_with_mask(client, name, layout, first_rows)
    return _with_notes(mask_columns(table, mask.labels), table)


def open_with_mask(
    client: Client, name: str, layout: Layout | None = None, first_rows: int = 0
) -> tuple[Table, Mask]:
    """The dataset's true rows, and the mask to put on what is computed from them.

    Raises as `open_dataset` does.
    """
    dataset = client.call(reads.dataset, name)
    if dataset.uri and is_in_database(dataset.uri):
        settings = client.connection.settings
        url = database_url(dataset.uri, settings)
        table = open_in_database(url, settings, dataset.uri, first_rows)
    else:
        file, part = locate_table(client, dataset.id)
        table = open_table(file, layout=layout, part=part)
    renamed = with_masked_names(table)
    if renamed.schema.names != [column.name for column in dataset.columns]:
        raise Invalid(
            f"{dataset.name} has other columns than when it was cataloged. Crawl it again or, "
            "if its source pins a layout, give that layout."
        )
    labels = {column.name: column.label for column in dataset.columns if column.label}
    notes = [f"Masked, for their labels: {', '.join(labels)}."] if labels else []
    return _with_notes(renamed, table, notes), Mask(labels)


def _with_notes(view: Table, source: Table, more: Collection[str] = ()) -> Table:
    """A view of `source` that has its notes, and more."""

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from view.scan(columns)
        result.notes = (*source.notes, *more)  # a scan may have added notes

    result = replace(view, scan=scan, notes=(*source.notes, *more))
    return result


def database_url(uri: str, settings: Settings) -> str:
    """The URL of the caller's own named source for a table, since the catalog keeps no login."""
    if uri.startswith(FILE):
        return uri
    for source in named_sources(settings).values():
        if within(uri, source_uri(source.uri)):
            return source.uri
    raise Invalid(
        f"The catalog keeps no login for {uri}. Name its database under [sources] in the "
        "settings, or give this URL with a user."
    )
