"""The replies to writes that came with an idempotency key."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ground.catalog.core.space import EVERYONE, ReadersOf, Space


@dataclass(frozen=True, slots=True)
class Reply:
    digest: str
    result: Any


def _strings(result: Any) -> Iterator[str]:
    """A reply is plain JSON, in which any string may be an id."""
    if isinstance(result, str):
        yield result
    elif isinstance(result, list | dict):
        for part in [*result, *result.values()] if isinstance(result, dict) else result:
            yield from _strings(part)


# By caller and idempotency key.
REPLIES = Space("replies", Reply, visible_to=ReadersOf(value=lambda reply: _strings(reply.result)))
# The key of each reply, by the day on which it was made.
REPLY_DAYS = Space("reply_days", str, visible_to=EVERYONE)
