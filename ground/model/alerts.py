"""Who wants to hear of what, and what they are told."""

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
class Alert:
    """One change. `path` leads from what changed to what was subscribed to.

    `flags` has the id of a discrepancy of each new kind. Their reasons may quote the data, and
    so are not sent.
    """

    kind: Happening
    summary: str
    path: tuple[Place, ...]
    diff: str | None = None
    flags: tuple[str, ...] = ()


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
    return alert.summary, path, alert.diff, *(f"ground blame {id}" for id in alert.flags)
