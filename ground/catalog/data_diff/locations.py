"""Where a table to compare is: a file or a part of one, a folder, a snapshot, or a dataframe."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ground.catalog.core.operation import Client
from ground.catalog.ingest.crawler import Found, crawler_for
from ground.catalog.recipes.masked_table import database_url
from ground.catalog.recipes.running import locate_table
from ground.model.dataset import SNAPSHOT, Dataset
from ground.model.errors import Invalid, NotFound, Unreadable
from ground.model.names import PART, language_of
from ground.model.observation import Failure, Observation
from ground.model.settings import Settings
from ground.model.sources import is_in_database, split_file_database
from ground.quality.data_diff import DifferingRows, differing_rows
from ground.tables import Source, Table, is_table_file, open_table
from ground.tables.databases import database_function, open_in_database

_SNAPSHOT = re.compile(r"(.+)@(\d+)")


@dataclass(frozen=True, slots=True)
class TableLocation:
    """`uri` picks one table of the database at `source`."""

    source: Source
    part: str | None = None
    snapshot: str | None = None
    uri: str | None = None

    @property
    def exists(self) -> bool:
        """Whether it can be opened with no catalog."""
        name = self.source
        return not isinstance(name, str) or "://" in name or _is_path(name) or is_in_database(name)

    @property
    def is_on_server(self) -> bool:
        name = self.source
        return isinstance(name, str) and is_in_database(name) and not split_file_database(name)

    @contextmanager
    def open(self, settings: Settings) -> Iterator[Table]:
        name = self.source
        if isinstance(name, str) and is_in_database(name):
            yield open_in_database(name, settings, self.uri)
        elif isinstance(name, str) and (self.snapshot or _is_folder(name)):
            yield from _open_folder(name, settings, self.snapshot)
        else:
            yield open_table(name, part=self.part)


@contextmanager
def open_differing_rows(
    before: TableLocation, after: TableLocation, settings: Settings
) -> Iterator[DifferingRows]:
    """The rows that differ. Where one server holds both tables, it finds them."""
    if before.is_on_server and after.is_on_server:
        find = database_function("differences")
        with find((before.source, before.uri), (after.source, after.uri), settings) as rows:
            if rows:
                yield rows
                return
    with (
        before.open(settings) as old,
        after.open(settings) as new,
        differing_rows(old, new) as rows,
    ):
        yield rows


def locate(table: Source) -> TableLocation:
    """A path may end with `@` and a snapshot's id, or with `#` and a part, such as a sheet."""
    if not isinstance(table, str | os.PathLike):
        return TableLocation(table)
    name = os.fspath(table)
    if _is_path(name) or is_in_database(name):
        return TableLocation(name)
    if found := _SNAPSHOT.fullmatch(name):
        return TableLocation(found[1], snapshot=found[2])
    file, _, part = name.partition(PART)
    return TableLocation(file, part) if "://" in file or _is_path(file) else TableLocation(name)


def locate_dataset(client: Client, known: Dataset, snapshot: str | None) -> TableLocation:
    """Raises Invalid if it is in no one file or folder, or in a database with no login."""
    if known.uri and is_in_database(known.uri):
        return TableLocation(database_url(known.uri, client.connection.settings), uri=known.uri)
    return TableLocation(*locate_table(client, known.id), snapshot)


def _is_path(name: str) -> bool:
    return Path(name).expanduser().exists()


def _is_folder(name: str) -> bool:
    """An object store has no real folders, so there it is any name that is not a table file's."""
    if "://" not in name or name.startswith(("file:", "http")):
        return Path(name.removeprefix("file://")).expanduser().is_dir()
    return not is_table_file(name)


def _open_folder(name: str, settings: Settings, snapshot: str | None) -> Iterator[Table]:
    """The one table in a folder: partitions, or a Delta or Iceberg table."""
    crawler = crawler_for(name, settings)
    listed = list(crawler.observe())
    if failure := next((seen for seen in listed if isinstance(seen, Failure)), None):
        raise Unreadable(str(failure))
    tables = [one for one in listed if isinstance(one, Observation) and not language_of(one.uri)]
    if len(tables) != 1:
        raise Invalid(f"{name} holds {len(tables)} tables. Give one of them.")
    opened = crawler.open(replace(tables[0], snapshot=snapshot or ""))
    found = next(opened, None)
    if not isinstance(found, Found) or snapshot not in (None, _snapshot_of(found)):
        raise NotFound(f"{name} has no snapshot {snapshot}." if snapshot else f"{name} is empty.")
    if not isinstance(found.content, Table):
        raise Unreadable(f"The rows of {name} cannot be read. `ground crawl` says why.")
    yield found.content
    for _ in opened:  # which raises if the files changed meanwhile
        pass


def _snapshot_of(found: Found) -> str:
    return str(found.tags.get(SNAPSHOT, "")).partition(" ")[0]
