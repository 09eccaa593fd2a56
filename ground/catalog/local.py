"""Opening a catalog in this process: in a folder, or on a cluster."""

from pathlib import Path

from ground.catalog.auth.access_rules import restricted
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.search.semantic import index_variant, with_vectors
from ground.model.errors import Invalid, Unavailable
from ground.model.settings import FILE_NAME, Settings
from ground.storage.embedded.graph import SqliteStore
from ground.storage.embedded.index import SqliteIndex
from ground.storage.embedded.pool import PoolQueue

STORE_FILE = "catalog.db"


def open_local(location: Path) -> LocalConnection:
    """Open the cluster in a `.toml` file, or the catalog in a folder, made if need be."""
    if location.suffix == ".toml":
        return _cluster(location)
    try:
        location.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds samples of the data
    except OSError as error:
        raise Unavailable(f"Cannot keep a catalog in {location}: {error.strerror}.") from error
    settings = Settings.load(location / FILE_NAME)
    store = SqliteStore(location / STORE_FILE)
    index = with_vectors(SqliteIndex(location / "index", index_variant(settings)), settings)
    return LocalConnection(store, index, PoolQueue(), settings, restricted)


def _cluster(path: Path) -> LocalConnection:
    if not path.is_file():
        raise Invalid(f"There is no settings file at {path}.")
    from ground.storage.cluster import open_cluster

    settings = Settings.load(path)
    store, index, open_broker = open_cluster(settings, index_variant(settings))
    index = with_vectors(index, settings)
    return LocalConnection(store, index, PoolQueue(), settings, restricted, open_broker)
