"""Subscriptions, alert digests, and the outbox of digests that have yet to be sent."""

from dataclasses import dataclass, replace
from datetime import datetime

from ground.catalog.core.space import ADMINS, EVERYONE, ReadersOf, Space, Viewer
from ground.model.alerts import Digest, Subscription
from ground.model.discrepancy_groups import GroupKey
from ground.model.lineage import Place


@dataclass(frozen=True, slots=True)
class OutboxEntry:
    """A digest that has yet to reach a `webhook` or, without one, its subscriber's inbox.

    `alerts` are the indexes of the digest's alerts that go to this destination.
    """

    digest: str
    subscriber: str
    webhook: str | None
    alerts: tuple[int, ...]
    due: datetime
    attempts: int = 0


@dataclass(frozen=True, slots=True)
class Recipient:
    """Somebody who was alerted to a cause, and the `path` by which it concerned them."""

    subscriber: str
    webhook: str | None
    path: tuple[Place, ...]


def _without_hidden_alerts(digest: Digest, viewer: Viewer) -> Digest:
    hidden = viewer.hidden(place.id for alert in digest.alerts for place in alert.path)
    shown = (one for one in digest.alerts if hidden.isdisjoint(place.id for place in one.path))
    return replace(digest, alerts=tuple(shown))


# By subscriber, then by what they follow.
SUBSCRIPTIONS = Space(
    "subscriptions",
    Subscription,
    visible_to=ReadersOf(
        value=lambda subscription: [subscription.place.id] if subscription.place else []
    ),
)
# By subscriber, newest first. Access rules may leave one with no alerts.
DIGESTS = Space("digests", Digest, visible_to=ReadersOf(redact=_without_hidden_alerts))
# By digest and webhook.
OUTBOX = Space("outbox", OutboxEntry, visible_to=ADMINS)
# By cause: those who must be told when it is resolved.
RECIPIENTS = Space("cause_recipients", tuple[Recipient, ...], visible_to=ADMINS)
# By dataset: the groups that format 1 alerted on. It is declared so that old catalogs open whole.
ALERTED = Space("told", tuple[GroupKey, ...], visible_to=ADMINS)
# One record: the last commit that the digests cover.
ALERTS_CURSOR = Space("told_up_to", int, visible_to=EVERYONE)
