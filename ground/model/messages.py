"""The messages in a cluster's queue, and the queue's status."""

from dataclasses import dataclass
from datetime import datetime

MAX_MESSAGE_BYTES = 950_000  # with its key and headers, under a broker's default of 1 MiB


@dataclass(frozen=True, slots=True)
class Message:
    """A message at `offset` in one of a topic's `partitions`.

    `deliveries` includes this one. More than one means that a worker stopped while handling it.
    """

    key: str
    value: bytes
    partition: int
    partitions: int
    offset: int
    deliveries: int


@dataclass(frozen=True, slots=True)
class Chunks:
    """Where the broker keeps rows that are too many for one message."""

    partition: int
    offsets: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A message that kept failing. Its `key` is the URI of what it was about."""

    key: str
    cause: str
    time: datetime


@dataclass(frozen=True, slots=True)
class QueueStatus:
    """The workers that are running, the messages that wait for them, and the dead letters."""

    workers: int
    waiting: int
    dead: int
