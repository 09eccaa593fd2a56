"""A database's table. The crawlers have the drivers, so this finds them by an entry point."""

from typing import Any

from ground.model.settings import Settings
from ground.tables.table import Table


def open_in_database(
    url: str, settings: Settings | None = None, uri: str | None = None, *, every_row: bool = False
) -> Table:
    """The table that a URL ends with, or else the one in its database that has this `uri`.

    Unless `every_row` is set, a large table is sampled as it is for a crawl.
    """
    table: Table = database_function("databases")(url, settings or Settings(), uri, every_row)
    return table


def database_function(name: str) -> Any:
    from importlib.metadata import entry_points

    return entry_points(group="ground.tables")[name].load()
