"""Subscriptions, digests of alerts, and those that have yet to be sent."""

from dataclasses import dataclass
from datetime import datetime

from ground.catalog.core.space import ADMINS, EVERYONE, ReadersOf, Space
from ground.model.alerts import Digest, Subscription
from ground.model.discrepancy_groups import GroupKey


@dataclass(frozen=True, slots=True)
class OutboxEntry:
    """A digest that has yet to reach a `webhook` or, without one, its subscriber's inbox.

    `alerts` are the places in it of those that go there.
    """

    digest: str
    subscriber: str
    webhook: str | None
    alerts: tuple[int, ...]
    due: datetime
    attempts: int = 0


# By subscriber, then by what they follow.
SUBSCRIPTIONS = Space(
    "subscriptions",
    Subscription,
    visible_to=ReadersOf(value=lambda wanted: [wanted.place.id] if wanted.place else []),
)
# By subscriber, newest first.
DIGESTS = Space(
    "digests",
    Digest,
    visible_to=ReadersOf(
        value=lambda digest: [place.id for one in digest.alerts for place in one.path]
    ),
)
# By digest and webhook.
OUTBOX = Space("outbox", OutboxEntry, visible_to=ADMINS)
# By dataset: the groups of discrepancies that have already been alerted on.
ALERTED = Space("told", tuple[GroupKey, ...], visible_to=ADMINS)
# One record: the last commit that the digests cover.
ALERTS_CURSOR = Space("told_up_to", int, visible_to=EVERYONE)
