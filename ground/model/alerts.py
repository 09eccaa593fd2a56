"""Subscriptions, and the alerts that subscribers receive."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ground.model.lineage import Place

AlertKind = Literal["schema", "script", "removal", "discrepancies", "failure", "resolved"]


@dataclass(frozen=True, slots=True)
class Subscription:
    """A request for alerts on one `place`, or on anything with a `tag`, and on their upstream.

    `webhook` names a webhook in the catalog's settings.
    """

    subscriber: str
    place: Place | None = None
    tag: str | None = None
    webhook: str | None = None


@dataclass(frozen=True, slots=True)
class NewDiscrepancies:
    """A column's `count` new discrepancies of one kind, and the `id` of the worst."""

    id: str
    column: str | None
    kind: str
    count: int


@dataclass(frozen=True, slots=True)
class Alert:
    """One change. `path` leads from what changed to what was subscribed to.

    `flags` are its new discrepancies. They omit reasons, since a reason may quote the data.
    `cause` is the id of the cause that it is about.
    """

    kind: AlertKind
    summary: str
    path: tuple[Place, ...]
    diff: str | None = None
    flags: tuple[NewDiscrepancies, ...] = ()
    cause: str | None = None

    def commands(self) -> Iterator[str]:
        """The commands to run to investigate it."""
        if self.cause:
            yield f"ground cause {self.cause}"
        yield from (f"ground blame {one.id}" for one in self.flags)
        for column in dict.fromkeys(one.column for one in self.flags):
            narrowed = ["--column", column] if column else []
            yield shlex.join(["ground", "why", self.path[0].name, *narrowed])


@dataclass(frozen=True, slots=True)
class Digest:
    """All the alerts for one subscriber from one crawl."""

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
        """The alerts as plain text."""
        return "\n\n".join("\n".join(filter(None, _lines(alert))) for alert in self.alerts)


@dataclass(frozen=True, slots=True)
class SendResult:
    """The result of one round of sending. Each of `failed` will be retried."""

    delivered: int
    failed: tuple[str, ...]


def _lines(alert: Alert) -> tuple[str | None, ...]:
    path = " -> ".join(map(str, alert.path)) if len(alert.path) > 1 else None
    return alert.summary, path, alert.diff, *alert.commands()
