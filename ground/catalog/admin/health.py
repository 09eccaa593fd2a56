"""Whether the store, the index and the queue answer, and what is waiting in the queue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.operation import Client
from ground.catalog.ingest.workers.dispatch import broker_of
from ground.catalog.ingest.workers.messages import EndOfCrawl
from ground.model.codec import encode
from ground.model.errors import GroundError
from ground.model.messages import DeadLetter, QueueStatus

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Health:
    """`faults` maps "store", "index" and "queue" to why each is unusable, or to None.

    `index_lag` is the number of commits that are not yet indexed.
    """

    faults: dict[str, str | None]
    index_lag: int | None
    queue: QueueStatus | None

    @property
    def failing(self) -> list[str]:
        return [fault for fault in self.faults.values() if fault]


def health(connection: LocalConnection) -> Health:
    """Probe the store, the index and, on a cluster, the queue."""
    faults: dict[str, str | None] = {}

    def probe(name: str, check: Callable[[], T]) -> T | None:
        faults[name] = None
        try:
            return check()
        except GroundError as error:
            faults[name] = str(error)
            return None

    last = probe("store", connection.store.last_commit)
    indexed = probe("index", connection.index.position)
    queue = probe("queue", connection.broker.status) if connection.broker else None
    lag = None if last is None or indexed is None else max(0, last - indexed)
    return Health(faults, lag, queue)


def queue_status(client: Client) -> QueueStatus:
    """How a cluster's workers are doing."""
    return broker_of(client.connection).status()


def dead_letters(client: Client) -> list[DeadLetter]:
    """The messages that a cluster's workers gave up on, oldest first."""
    return broker_of(client.connection).dead_letters()


def replay_dead_letters(client: Client) -> list[DeadLetter]:
    """Give the workers every dead letter again, and return them."""
    broker = broker_of(client.connection)
    if letters := broker.replay():
        broker.send_to_all(encode(EndOfCrawl(None)))
    return letters
