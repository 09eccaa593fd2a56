"""From an event's namespace and name to the URI at which a crawl would find the same dataset."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from ground.model.credentials import without_secrets
from ground.model.names import FILE, MAX_NAME_LENGTH, checked_name, within
from ground.model.openlineage import Identifier
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri
from ground.model.uris import (
    AZURE,
    DATABASE_DEPTHS,
    database_uri,
    scheme_of,
    standard_uri,
    table_uri,
)

FILE_DATABASES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}

_cached_masking = lru_cache(maxsize=1 << 14)(without_secrets)


@dataclass(frozen=True, slots=True)
class NamespaceMapping:
    """The URI of a source, and a namespace that events use for it."""

    uri: str
    namespace: str

    def dataset_uri(self, root: str, name: str) -> str | None:
        """The URI of a dataset in this source, if it is in it."""
        stem, extension = posixpath.splitext(self.uri)
        is_file = self.uri.startswith(FILE)
        depth = DATABASE_DEPTHS.get(
            FILE_DATABASES.get(extension, "") if is_file else scheme_of(self.uri)
        )
        if depth is None:
            return self._rebase(self.namespace, _path_uri(root, name))
        table = table_uri(root, *_split_name(name))
        if not is_file and self.uri.count("/") == len("//"):  # a whole server
            return self._rebase(self.namespace, table)
        # A server holds development and production side by side, so the database must be this one.
        database = posixpath.basename(stem if is_file else self.uri)
        if table.removeprefix(self.namespace).count("/") > depth:
            return self._rebase(f"{self.namespace}/{database}", table)
        return self._rebase(self.namespace, table)

    def _rebase(self, prefix: str, uri: str) -> str | None:
        return table_uri(self.uri + uri.removeprefix(prefix)) if within(uri, prefix) else None


def namespace_mappings(settings: Settings) -> list[NamespaceMapping]:
    """The namespaces that the settings map to sources, the most specific first."""
    found = [
        NamespaceMapping(source_uri(source.uri), _namespace_uri(namespace))
        for source in named_sources(settings).values()
        for namespace in source.namespaces
    ]
    return sorted(found, key=lambda mapping: (-len(mapping.namespace), mapping.namespace))


def name_of(given: Identifier) -> str:
    """The catalog's name for a dataset or a job: `NAMESPACE:NAME`. Raises Invalid."""
    checked_name(given.name, "The name of a dataset or a job")
    return checked_name(f"{_masked(given.namespace)}:{given.name}", "A namespace with its name")


def uri_of(given: Identifier, mappings: Sequence[NamespaceMapping]) -> str | None:
    """Where a dataset is, by the settings or else by OpenLineage's naming conventions."""
    root = _namespace_uri(_masked(given.namespace))
    for _, same_namespace in groupby(mappings, key=lambda mapping: mapping.namespace):
        uris = {uri for mapping in same_namespace if (uri := mapping.dataset_uri(root, given.name))}
        if len(uris) == 1:  # with more, it could be development as well as production
            return uris.pop()
    if root == "bigquery":
        return table_uri("bigquery:/", *_split_name(given.name.partition("$")[0]))
    if "://" not in root:
        return None
    scheme, (_, _, path) = scheme_of(root), root.partition("://")
    if scheme in FILE_DATABASES.values():
        names = _split_name(given.name)[-DATABASE_DEPTHS[scheme] :]
        return table_uri(FILE + path, *names) if path.startswith("/") else None
    if scheme in DATABASE_DEPTHS:
        return table_uri(root, *_split_name(given.name))
    return standard_uri(_path_uri(root, given.name))


def masked_name(name: str) -> str:
    """`without_secrets`, cached, since every event repeats the same names."""
    return _cached_masking(name) if len(name) <= MAX_NAME_LENGTH else without_secrets(name)


def _masked(namespace: str) -> str:
    return namespace if scheme_of(namespace) in AZURE else masked_name(namespace)


def _namespace_uri(namespace: str) -> str:
    """A namespace as the start of a URI. One that is not a URL is returned unchanged."""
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


def _split_name(qualified: str) -> list[str]:
    """The parts of a dotted name. A backslash escapes a dot, or another backslash."""
    parts = re.findall(r"(?:\\[.\\]|[^.])+", qualified)
    return [re.sub(r"\\([.\\])", r"\1", name).strip('"`[]') for name in parts]
