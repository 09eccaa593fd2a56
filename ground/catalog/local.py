"""A catalog whose operations run in this process."""

import getpass
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ground.catalog.auth.access_rules import restricted
from ground.catalog.core.context import Context
from ground.catalog.core.operation import Operation
from ground.model.access import Caller
from ground.model.errors import Invalid, Unavailable
from ground.model.settings import FILE_NAME, Settings
from ground.storage.embedded.graph import SqliteStore
from ground.storage.embedded.index import SqliteIndex
from ground.storage.embedded.pool import PoolQueue
from ground.storage.ports import Broker, GraphStore, Index, Queue

R = TypeVar("R")

STORE_FILE = "catalog.db"


@dataclass(frozen=True)
class LocalConnection:
    """Implements Connection. Whoever can open the stores themselves is an admin."""

    store: GraphStore
    index: Index
    queue: Queue
    settings: Settings
    open_broker: Callable[[], Broker | None] | None = None
    caller: Caller | None = None  # in place of this process's user

    @cached_property
    def broker(self) -> Broker | None:
        """A cluster's."""
        return self.open_broker() if self.open_broker else None

    def context(self, caller: Caller) -> Context:
        """What a caller may see of the catalog, for the length of one request."""
        whole = Context(self.store, self.index, self.settings, caller, lambda: self.broker)
        return restricted(whole)

    def own_context(self) -> Context:
        """That of this process's user."""
        return self.context(self.caller or Caller(_user(), "admin"))

    def call(self, operation: Operation[..., R], arguments: dict[str, Any], key: str | None) -> R:
        return operation.run(self.own_context(), arguments, key)

    def close(self) -> None:
        if broker := vars(self).get("broker"):  # only if it was ever opened
            broker.close()
        self.queue.close()
        self.index.close()
        self.store.close()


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
    return LocalConnection(store, SqliteIndex(location / "index"), PoolQueue(), settings)


def _cluster(path: Path) -> LocalConnection:
    if not path.is_file():
        raise Invalid(f"There is no settings file at {path}.")
    from ground.storage.cluster import open_cluster

    settings = Settings.load(path)
    store, index, open_broker = open_cluster(settings)
    return LocalConnection(store, index, PoolQueue(), settings, open_broker)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number with no name
        return "local"
