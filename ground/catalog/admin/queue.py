"""Looking into a cluster's queue."""

from ground.catalog.core.operation import Client
from ground.catalog.ingest.workers.dispatch import broker_of
from ground.catalog.ingest.workers.messages import EndOfCrawl
from ground.model.codec import encode
from ground.model.messages import DeadLetter, QueueStatus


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
