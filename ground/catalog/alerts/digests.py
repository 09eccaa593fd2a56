"""Turning what each crawl recorded into one digest for each subscriber.

Alerts come from the change log and from the news that reviews of causes leave, never from the
present state. So none is lost, however late the digests are made.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import islice
from uuid import uuid4

from ground.catalog.alerts.cause_alerts import cause_events
from ground.catalog.alerts.events import Audience, change_events
from ground.catalog.alerts.subscriber_keys import key_prefix, records_of
from ground.catalog.causes.review import review_causes
from ground.catalog.core.change_log import changed_items
from ground.catalog.core.context import Context
from ground.catalog.core.entries import TYPES
from ground.catalog.core.records.alerts import (
    ALERTS_CURSOR,
    DIGESTS,
    OUTBOX,
    RECIPIENTS,
    SUBSCRIPTIONS,
    OutboxEntry,
    Recipient,
)
from ground.catalog.core.records.causes import CAUSE_NEWS, CAUSES, CauseNews
from ground.catalog.core.records.lineage import UNLINKED
from ground.catalog.core.transaction import Transaction
from ground.catalog.search.indexing import catch_up
from ground.model.access import Caller
from ground.model.alerts import Alert, Digest
from ground.model.dataset import OWNER
from ground.model.graph import Version
from ground.model.names import JOB
from ground.model.search import Condition, IndexQuery
from ground.storage.ports import GraphStore

KEPT_DIGESTS = 200  # for each subscriber
MAX_ALERTS = 200  # in one digest
ABANDONED_AFTER = timedelta(minutes=30)  # a crawl that has written nothing for this long was killed
# A digest's key counts down from these, so that the newest sorts first.
MAX_COMMIT, MAX_NANOSECONDS = 10**15, 10**19

Topic = tuple[str, str, str]  # an item's name, a kind of alert, and its version or cause


@dataclass(slots=True)
class _PendingDigest:
    """One subscriber's alerts, and which of them each webhook wants."""

    subscriber: str
    alerts: dict[Topic, Alert] = field(default_factory=dict)
    webhooks: dict[str, set[Topic]] = field(default_factory=dict)

    def add(self, alert: Alert, about: str, webhook: str | None) -> None:
        """Past MAX_ALERTS, those with a cause are kept, and then the first by name."""
        topic = alert.path[0].name, alert.kind, about
        self.alerts.setdefault(topic, alert)
        if webhook:
            self.webhooks.setdefault(webhook, set()).add(topic)
        if len(self.alerts) > MAX_ALERTS:
            del self.alerts[max(self.alerts, key=lambda at: (not self.alerts[at].cause, at))]


def build_digests(ctx: Context, *, crawl_has_ended: bool = False) -> None:
    """Make the digests for all that has happened since the last, unless a crawl is under way."""
    ctx = ctx.unrestricted()
    review_causes(ctx)
    since, until = ALERTS_CURSOR.get(ctx.store, "") or 0, ctx.store.last_commit()
    news = dict(CAUSE_NEWS.scan(ctx.store))
    if (since == until and not news) or (not crawl_has_ended and _is_crawling(ctx.store, until)):
        return
    collector = _AlertCollector(ctx, since, until)
    for heads in _changed_heads(ctx.store, since, until):
        collector.add_changes(heads)
    for one in news.values():
        collector.add_news(one)

    def plan(tx: Transaction) -> None:
        tx.load_records(CAUSE_NEWS, news)
        is_taken = not all(tx.get(CAUSE_NEWS, key) for key in news)
        if is_taken or (tx.get(ALERTS_CURSOR, "") or 0) != since:
            return  # another process has already built these digests
        tx.put(ALERTS_CURSOR, "", until)
        for key in news:
            tx.delete(CAUSE_NEWS, key)
        for cause, recipients in collector.recipients.items():
            if recipients:
                tx.put(RECIPIENTS, cause, tuple(recipients))
            else:
                tx.delete(RECIPIENTS, cause)
        for pending in collector.pending.values():
            _store_digest(tx, pending, until)

    ctx.transact(plan)


def as_subscriber(ctx: Context, subscriber: str) -> Context:
    """The subscriber's view. A role comes with a token, so here every access rule applies."""
    return ctx.as_caller(Caller(subscriber, "reader"))


def _is_crawling(store: GraphStore, last: int) -> bool:
    if not next(UNLINKED.scan(store), None):
        return False
    return datetime.now(UTC) - store.log(last - 1, 1)[0].time < ABANDONED_AFTER


def _changed_heads(store: GraphStore, since: int, until: int) -> Iterator[dict[str, Version]]:
    """The last version of each dataset, script and job that changed, in batches."""
    seen: set[str] = set()
    for items in changed_items(store, since, until):
        if ids := {item.id for item in items if item.type in (*TYPES, JOB)} - seen:
            seen |= ids
            yield store.latest(ids, until)


class _AlertCollector:
    """Collects each subscriber's alerts for the commits after `since`, up to `until`.

    `recipients` has, for each cause with news, all who have now been alerted to it.
    """

    def __init__(self, ctx: Context, since: int, until: int) -> None:
        self._store, self._since, self._until = ctx.store, since, until
        self._subscriptions = [one for _, one in SUBSCRIPTIONS.scan(ctx.store)]
        self._has_owners = cache(partial(_has_owners, ctx))
        self._view_of = cache(partial(as_subscriber, ctx))
        self.pending: dict[str, _PendingDigest] = {}  # by name in lower case
        self.recipients: dict[str, list[Recipient]] = {}

    def add_changes(self, heads: dict[str, Version]) -> None:
        is_owned = any(OWNER in head.tags for head in heads.values())
        if not (self._subscriptions or is_owned or self._has_owners()):
            return
        for id, head in heads.items():
            if head.parents and (
                events := change_events(self._store, id, self._since, self._until)
            ):
                audience = self._audience(id)
                for version, event in events:
                    for one, path in audience.of(event):
                        self._add(
                            Recipient(one.subscriber, one.webhook, path), event.alert(path), version
                        )

    def add_news(self, news: CauseNews) -> None:
        if news.resolved:
            self._add_resolution(news.cause)
        elif self._subscriptions or self._has_owners():
            self._add_effects(news)

    def _add_effects(self, news: CauseNews) -> None:
        """Each subscriber hears of a cause once, for the nearest table that concerns them."""
        known = self._recipients_of(news.cause)
        told = [] if news.is_worse else list(known)
        for id, event in cause_events(self._store, news):
            for one, path in self._audience(id).of(event):
                recipient = Recipient(one.subscriber, one.webhook, path)
                earlier = [old for old in told if _who(old) == _who(recipient)]
                if any(one.webhook in (None, old.webhook) for old in earlier):
                    continue
                if self._add(recipient, event.alert(path), news.cause):
                    told.append(recipient)
        heard = {(_who(one), one.webhook) for one in known}
        known += [one for one in told if (_who(one), one.webhook) not in heard]

    def _add_resolution(self, id: str) -> None:
        cause = CAUSES.get(self._store, id)
        for each in (id, *(cause.merged if cause else ())):
            for one in self._recipients_of(each):
                summary = f"Resolved: {one.path[0].name} no longer has the problem of cause {id}."
                self._add(one, Alert("resolved", summary, one.path, cause=id), id)
            self.recipients[each] = []

    def _recipients_of(self, cause: str) -> list[Recipient]:
        if cause not in self.recipients:
            self.recipients[cause] = list(RECIPIENTS.get(self._store, cause) or ())
        return self.recipients[cause]

    def _audience(self, id: str) -> Audience:
        return Audience(self._store, self._store.items([id])[id], self._since, self._subscriptions)

    def _add(self, recipient: Recipient, alert: Alert, about: str) -> bool:
        """Returns False, and adds nothing, if the alert names something that they cannot see."""
        ids, view = {place.id for place in alert.path}, self._view_of(recipient.subscriber)
        if visible := view.unfiltered is None or len(view.store.items(ids)) == len(ids):
            pending = self.pending.setdefault(_who(recipient), _PendingDigest(recipient.subscriber))
            pending.add(alert, about, recipient.webhook)
        return visible


def _who(recipient: Recipient) -> str:
    return recipient.subscriber.casefold()


def _has_owners(ctx: Context) -> bool:
    return bool(
        catch_up(ctx.store, ctx.index).search(IndexQuery(conditions=(Condition(OWNER),)), 1)
    )


def _store_digest(tx: Transaction, pending: _PendingDigest, until: int) -> None:
    subscriber, now = pending.subscriber, datetime.now(UTC)
    # A failure adds no commit, so digests may share one. Older keys end with its number.
    order = f"{MAX_COMMIT - until - 1} {MAX_NANOSECONDS - time.time_ns():019}"
    key = key_prefix(subscriber) + order
    topics = sorted(pending.alerts)
    alerts = tuple(pending.alerts[topic] for topic in topics)
    for old, _ in islice(records_of(tx.store, DIGESTS, subscriber), KEPT_DIGESTS - 1, None):
        tx.delete(DIGESTS, old)
    tx.put(DIGESTS, key, Digest(str(uuid4()), subscriber, now, alerts))
    for webhook, wanted in [(None, set(topics)), *pending.webhooks.items()]:
        if positions := tuple(at for at, topic in enumerate(topics) if topic in wanted):
            entry = OutboxEntry(key, subscriber, webhook, positions, now)
            tx.put(OUTBOX, f"{key}\n{webhook or ''}", entry)
