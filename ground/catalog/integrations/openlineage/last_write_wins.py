"""Of all that events say about one thing, the newest holds, whatever order they arrive in."""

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
    """When an event happened. As text, `order` sorts by time, then by a run's natural order."""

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
    """When each facet of one thing was last reported. `known` is what to keep for next time."""

    def __init__(self, known: Mapping[str, str] | None) -> None:
        self.known = dict(known or {})

    def accept(self, facet: str, value: object, order: str) -> bool:
        """Whether `value` is given, and replaces its namesake. Its hash settles a tie."""
        if value is None:
            return False
        stamp = order + xxh3_64_hexdigest(encode(value))[:HASH_LENGTH]
        if stamp <= self.known.get(facet, ""):
            return False
        self.known[facet] = stamp
        return True

    def accept_change(self, facet: str, value: object, order: str) -> bool:
        """The same, if it also differs. A manifest and events then do not undo each other daily."""
        before = self.known.get(facet, "")[-HASH_LENGTH:]
        return self.accept(facet, value, order) and self.known[facet][-HASH_LENGTH:] != before
