"""The sources that an operator names in the settings, under [sources.NAME]."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.model.names import canonical_uri, within
from ground.model.schedules import next_due
from ground.model.settings import Settings, resolve_secret
from ground.model.uris import DATABASE_DEPTHS, database_uri, scheme_of

SECTION = "sources"
FILE_DATABASES = frozenset({"sqlite", "duckdb"})
SERVER_DATABASES = frozenset(DATABASE_DEPTHS.keys() - FILE_DATABASES - {"hive"})
_IN_FILE_DATABASE = re.compile(r"(.*\.(?:db|sqlite3?|duckdb))/(.+)")


@dataclass(frozen=True, slots=True)
class SourceSettings:
    """How to reach one source, and what to take from it. docs/sources.md explains each."""

    uri: str
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    fold: bool = True
    incremental: bool = True
    schedule: str = ""
    layouts: dict[str, Layout] = field(default_factory=dict)
    read_rows: bool = True
    sample_rows: int | None = None
    whole_rows: int | None = None
    timeout: int = 600
    max_scan_bytes: int = 100 * 10**9
    max_crawl_seconds: int = 3600
    query_history: bool = True
    namespaces: tuple[str, ...] = ()
    dbt_targets: tuple[str, ...] = ()
    kerberos_principal: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    credentials: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for limit in (
            "sample_rows",
            "whole_rows",
            "timeout",
            "max_scan_bytes",
            "max_crawl_seconds",
        ):
            if (value := getattr(self, limit)) is not None and value < 1:
                raise Invalid(f"A source's {limit} must be at least 1.")
        if self.schedule:
            next_due(self.schedule, datetime.now(UTC))

    def arguments(self) -> dict[str, Any]:
        """The options for a driver, with each credential looked up. Raises Invalid."""
        return self.options | {
            key: resolve_secret(place) for key, place in self.credentials.items()
        }


def named_sources(settings: Settings) -> dict[str, SourceSettings]:
    """The named sources, with relative paths resolved. Raises Invalid."""
    return {
        name: replace(source, uri=_absolute(source.uri, settings.folder))
        for name, source in settings.section(SECTION, dict[str, SourceSettings]).items()
    }


def settings_for(location: str, settings: Settings) -> SourceSettings:
    """The settings of the named source that contains a location, or else the defaults."""
    sources = named_sources(settings).values()
    uri = source_uri(location)
    holders = [source for source in sources if within(uri, source_uri(source.uri))]
    exact = [source for source in holders if source.uri == location]
    return next(iter(exact or holders), SourceSettings(location))


def source_uri(location: str) -> str:
    """Like `canonical_uri`, but it also normalises the many ways to write a database's URL.

    >>> source_uri("postgres://ann:p/w@DB:5432/shop"), source_uri("sqlite:////data/shop.db")
    ('postgresql://db/shop', 'file:///data/shop.db')
    """
    if "://" not in location:
        return canonical_uri(location)
    scheme = scheme_of(location)
    if scheme in FILE_DATABASES:
        return canonical_uri(location.partition(":///")[2].partition("?")[0])
    is_server = scheme in (*SERVER_DATABASES, "hive")
    return database_uri(location) if is_server else canonical_uri(location)


def split_file_database(location: str) -> tuple[str, str] | None:
    """The file and the table, if a path or URL leads into a file of SQLite or DuckDB."""
    if not (match := _IN_FILE_DATABASE.fullmatch(location)):
        return None
    uri = source_uri(match[1])
    return (match[1], match[2]) if Path(uri.removeprefix("file://")).is_file() else None


def is_in_database(location: str) -> bool:
    """Whether a path or URL names a database on a server, or a table in any database."""
    is_server = "://" in location and scheme_of(location) in SERVER_DATABASES
    return is_server or split_file_database(location) is not None


def _absolute(uri: str, folder: Path) -> str:
    scheme, _, path = uri.rpartition(":///")
    if scheme in FILE_DATABASES and not path.startswith("/"):
        return f"{scheme}:///{folder / path}"
    return uri if "://" in uri else str(folder / Path(uri).expanduser())
