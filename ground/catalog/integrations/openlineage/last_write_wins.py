"""When events disagree about a facet, the newest wins, whatever order they arrive in."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from xxhash import xxh3_64_hexdigest

from ground.model.codec import encode
from ground.model.errors import Invalid
from ground.model.openlineage import Event, EventType
from ground.model.times import in_utc

HASH_LENGTH = 8

_TYPES = get_args(EventType)


@dataclass(frozen=True, slots=True)
class EventTime:
    """When an event happened. `order` is text that sorts by time, and then by event type."""

    time: datetime
    order: str

    @classmethod
    def of(cls, event: Event) -> "EventTime":
        """A time with no zone is in UTC. Raises Invalid."""
        try:
            time = in_utc(datetime.fromisoformat(event.event_time))
        except (ValueError, OverflowError):
            raise Invalid(
                f"eventTime must be a time such as 2026-03-01T12:00:00Z: {event.event_time!r:.80}"
            ) from None
        rank = _TYPES.index(event.event_type or "OTHER")
        return cls(time, f"{time.isoformat(timespec='microseconds')[:26]}{rank}")


class LastWriteWins:
    """When each facet of a dataset, job or run was last reported. The caller stores this."""

    def __init__(self, timestamps: Mapping[str, str] | None) -> None:
        self.timestamps = dict(timestamps or {})

    def accept(self, facet: str, value: object, order: str) -> bool:
        """Whether `value` is given and is the facet's newest. Its hash breaks a tie."""
        if value is None:
            return False
        timestamp = order + xxh3_64_hexdigest(encode(value))[:HASH_LENGTH]
        if timestamp <= self.timestamps.get(facet, ""):
            return False
        self.timestamps[facet] = timestamp
        return True

    def accept_change(self, facet: str, value: object, order: str) -> bool:
        """Like `accept`, but the value must also differ from the last one reported.

        Otherwise a dbt manifest and repeated events would overwrite each other every day.
        """
        before = self.timestamps.get(facet, "")[-HASH_LENGTH:]
        return self.accept(facet, value, order) and self.timestamps[facet][-HASH_LENGTH:] != before
