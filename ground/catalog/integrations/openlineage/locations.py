"""From an event's namespace and name to the URI at which a crawl would find the same dataset."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ground.model.credentials import without_secrets
from ground.model.names import FILE, checked, within
from ground.model.openlineage import Identifier
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri
from ground.model.uris import AZURE, database_uri, scheme_of, table_uri

# How many names lead from a database to a table: with a schema, or without.
LEVELS = {
    **dict.fromkeys(("bigquery", "duckdb", "mssql", "postgresql"), 2),
    **dict.fromkeys(("athena", "oracle", "redshift", "snowflake", "trino"), 2),
    **dict.fromkeys(("clickhouse", "hive", "mysql", "sqlite"), 1),
}
FILE_DATABASES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}


@dataclass(frozen=True, slots=True)
class Home:
    """A source, and one namespace under which events speak of it."""

    uri: str
    namespace: str

    def place(self, root: str, name: str) -> str | None:
        """The URI of a dataset in this source, if it is in it."""
        stem, extension = posixpath.splitext(self.uri)
        is_file = self.uri.startswith(FILE)
        levels = LEVELS.get(FILE_DATABASES.get(extension, "") if is_file else scheme_of(self.uri))
        if levels is None:
            return self._under(self.namespace, _path_uri(root, name))
        table = table_uri(root, *_names(name))
        if not is_file and self.uri.count("/") == len("//"):  # a whole server
            return self._under(self.namespace, table)
        # A server holds development and production side by side, so the database must be this one.
        database = posixpath.basename(stem if is_file else self.uri)
        if table.removeprefix(self.namespace).count("/") > levels:
            return self._under(f"{self.namespace}/{database}", table)
        return self._under(self.namespace, table)

    def _under(self, prefix: str, uri: str) -> str | None:
        return table_uri(self.uri + uri.removeprefix(prefix)) if within(uri, prefix) else None


def homes(settings: Settings) -> list[Home]:
    """The namespaces that the settings give to sources, the most exact first."""
    found = [
        Home(source_uri(source.uri), _root(namespace))
        for source in named_sources(settings).values()
        for namespace in source.namespaces
    ]
    return sorted(found, key=lambda home: (-len(home.namespace), home.namespace))


def name_of(given: Identifier) -> str:
    """What a dataset or a job answers to. Raises Invalid."""
    checked(given.name, "The name of a dataset or a job")
    return checked(f"{_masked(given.namespace)}:{given.name}", "A namespace with its name")


def uri_of(given: Identifier, known: Sequence[Home]) -> str | None:
    """Where a dataset is, by the settings or else by OpenLineage's naming conventions."""
    root = _root(_masked(given.namespace))
    for _, equals in groupby(known, key=lambda home: home.namespace):
        uris = {uri for home in equals if (uri := home.place(root, given.name))}
        if len(uris) == 1:  # with more, it could be development as well as production
            return uris.pop()
    if "://" not in root:
        return None
    scheme, (_, _, path) = scheme_of(root), root.partition("://")
    if scheme in FILE_DATABASES.values():
        names = _names(given.name)[-LEVELS[scheme] :]
        return table_uri(FILE + path, *names) if path.startswith("/") else None
    return table_uri(root, *_names(given.name)) if scheme in LEVELS else _path_uri(root, given.name)


def _masked(namespace: str) -> str:
    return namespace if scheme_of(namespace) in AZURE else without_secrets(namespace)


def _root(namespace: str) -> str:
    """A namespace as a URI's start. One that is no URL is left as it is."""
    scheme = scheme_of(namespace)
    if scheme == "file" and not namespace.startswith(f"{FILE}/") and "://" in namespace:
        return FILE + namespace.removeprefix(FILE).removeprefix("localhost")
    if scheme == "file":
        return FILE + _absolute(namespace.partition(":")[2])
    if scheme in AZURE:
        return f"{scheme}://{namespace.partition('://')[2].rstrip('/')}"
    return database_uri(namespace) if "://" in namespace else namespace


def _path_uri(root: str, name: str) -> str:
    return root + _absolute(name)


def _absolute(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/")).rstrip("/")


def _names(qualified: str) -> list[str]:
    return [name.strip('"`[]') for name in qualified.split(".")]
