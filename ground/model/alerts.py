"""Who wants to hear of what, and what they are told."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ground.model.lineage import Place

Happening = Literal["schema", "script", "removal", "discrepancies"]


@dataclass(frozen=True, slots=True)
class Subscription:
    """A wish to hear of one `place`, or of all that has a `tag`, and of all that is upstream.

    `webhook` names one in the catalog's settings.
    """

    subscriber: str
    place: Place | None = None
    tag: str | None = None
    webhook: str | None = None


@dataclass(frozen=True, slots=True)
class Flagged:
    """A column's `count` new discrepancies of one kind, and the `id` of the worst."""

    id: str
    column: str | None
    kind: str
    count: int


@dataclass(frozen=True, slots=True)
class Alert:
    """One change. `path` leads from what changed to what was subscribed to.

    Its `flags` have no reasons, which may quote the data.
    """

    kind: Happening
    summary: str
    path: tuple[Place, ...]
    diff: str | None = None
    flags: tuple[Flagged, ...] = ()

    def commands(self) -> Iterator[str]:
        """What to run to follow up its flags."""
        yield from (f"ground blame {flag.id}" for flag in self.flags)
        for column in dict.fromkeys(flag.column for flag in self.flags):
            narrowed = ["--column", column] if column else []
            yield shlex.join(["ground", "why", self.path[0].name, *narrowed])


@dataclass(frozen=True, slots=True)
class Digest:
    """All that one subscriber is told of one crawl."""

    id: str
    subscriber: str
    time: datetime
    alerts: tuple[Alert, ...]

    @property
    def title(self) -> str:
        more = len(self.alerts) - 1
        return self.alerts[0].summary + (f" And {more:,} more." if more else "")

    @property
    def text(self) -> str:
        """For people."""
        return "\n\n".join("\n".join(filter(None, _lines(alert))) for alert in self.alerts)


@dataclass(frozen=True, slots=True)
class Sent:
    """What one round of deliveries came to. Each of `failed` will be tried again."""

    delivered: int
    failed: tuple[str, ...]


def _lines(alert: Alert) -> tuple[str | None, ...]:
    path = " -> ".join(map(str, alert.path)) if len(alert.path) > 1 else None
    return alert.summary, path, alert.diff, *alert.commands()
