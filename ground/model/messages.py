"""What a cluster's queue carries, and what it says of itself."""

from dataclasses import dataclass
from datetime import datetime

MAX_MESSAGE_BYTES = 950_000  # with its key and headers, under a broker's default of 1 MiB


@dataclass(frozen=True, slots=True)
class Message:
    """One that came down `lane`, of so many `lanes`. Its `place` is its number in that lane.

    `deliveries` counts this one too. More than one means that a worker stopped while it had it.
    """

    key: str
    value: bytes
    lane: int
    lanes: int
    place: int
    deliveries: int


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
