"""A database's table. The crawlers have the drivers, so this finds them by an entry point."""

from ground.model.settings import Settings
from ground.tables.table import Table


def open_in_database(url: str, settings: Settings | None = None, uri: str | None = None) -> Table:
    """The table that a URL ends with, or else the one in its database that has this `uri`."""
    from importlib.metadata import entry_points

    opener = entry_points(group="ground.tables")["databases"].load()
    table: Table = opener(url, settings or Settings(), uri)
    return table
