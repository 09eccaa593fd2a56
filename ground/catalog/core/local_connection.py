"""The connection to a catalog whose operations run in this process."""

import getpass
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ground.catalog.core.context import Context
from ground.catalog.core.operation import Operation
from ground.model.access import Caller
from ground.model.settings import Settings
from ground.storage.ports import Broker, GraphStore, Index, Queue

R = TypeVar("R")


@dataclass(frozen=True)
class LocalConnection:
    """Implements Connection. Whoever can open the stores themselves is an admin."""

    store: GraphStore
    index: Index
    queue: Queue
    settings: Settings
    access_filter: Callable[[Context], Context]
    open_broker: Callable[[], Broker | None] | None = None
    caller: Caller | None = None  # in place of this process's user

    @cached_property
    def broker(self) -> Broker | None:
        """The cluster's message broker, opened on first use. None for an embedded catalog."""
        return self.open_broker() if self.open_broker else None

    def context(self, caller: Caller) -> Context:
        """What a caller may see of the catalog, for the length of one request."""
        unfiltered = Context(
            self.store, self.index, self.settings, caller, self.access_filter, lambda: self.broker
        )
        return self.access_filter(unfiltered)

    def own_context(self) -> Context:
        """The context of the user who runs this process."""
        return self.context(self.caller or Caller(_user(), "admin"))

    def call(self, operation: Operation[..., R], arguments: dict[str, Any], key: str | None) -> R:
        return operation.run(self.own_context(), arguments, key)

    def close(self) -> None:
        if broker := vars(self).get("broker"):  # only if it was ever opened
            broker.close()
        self.queue.close()
        self.index.close()
        self.store.close()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number with no name
        return "local"
