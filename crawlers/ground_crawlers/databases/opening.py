"""Opening one table of a database by its URL, for `profile`, `audit`, `cat` and `query`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from ground.model.errors import Invalid, NotFound
from ground.model.names import language_of
from ground.model.observation import Observation
from ground.model.settings import Settings
from ground.model.sources import split_file_database
from ground.tables import Table
from ground.tables.databases import SqlTable
from ground_crawlers.databases.crawler import DatabaseCrawler

SHOWN_TABLES = 5


def find_table(
    url: str, settings: Settings, uri: str | None = None
) -> tuple[DatabaseCrawler, Observation]:
    """The table at the end of a URL, or the one with this `uri` in the database at the URL.

    To run SQL on it, use the crawler's `connected()`, and `relation_of` the observation.
    Raises NotFound, Invalid if the URL holds several tables, and Unavailable.
    """
    location, inside = split_file_database(url) or (url, "")
    crawler = DatabaseCrawler(location, settings, whole=True, every_row=True)
    wanted = uri or f"{crawler.uri}/{inside}".removesuffix("/")
    listed = [seen for seen in crawler.observe() if isinstance(seen, Observation)]
    tables = [seen for seen in listed if not language_of(seen.uri)]
    default_schema = f"{crawler.uri}/main/{inside}"  # DuckDB's
    found = next((seen for seen in tables if seen.uri in (wanted, default_schema)), None)
    if found is None:
        if not tables or wanted != crawler.uri:
            raise NotFound(f"There is no table at {wanted}. End the URL with /SCHEMA/TABLE.")
        names = ", ".join(seen.uri.removeprefix(wanted) for seen in tables[:SHOWN_TABLES])
        raise Invalid(f"{wanted} is not one table. End it with a table's name, such as {names}.")
    return crawler, found


def open_database_table(
    url: str, settings: Settings, uri: str | None = None, first_rows: int = 0
) -> Table:
    """All the rows of the table that `find_table` finds, or only its `first_rows`.

    A sample would give wrong sums, so a table that passes the source's budget raises Unreadable.
    """
    crawler, found = find_table(url, settings, uri)
    if not first_rows:
        crawler.plan([found], {})
    opened = crawler.open(replace(found, first_rows=first_rows))
    table = next(opened).table

    def scan(columns: Sequence[str], _keep_open: object = opened) -> Iterable[pa.RecordBatch]:
        yield from table.scan(columns)  # the spooled rows are deleted with `opened`

    return replace(table, scan=scan)


def open_sql_table(url: str, settings: Settings, uri: str | None) -> SqlTable:
    """The same table, to be queried in place."""
    crawler, found = find_table(url, settings, uri)
    return crawler.sql_table(found)
