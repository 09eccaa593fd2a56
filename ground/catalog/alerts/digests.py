"""Following the change log, and turning each crawl into one digest for each subscriber."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import islice
from uuid import uuid4

from ground.catalog.alerts.events import Audience, alert_events
from ground.catalog.core.change_log import changed_items
from ground.catalog.core.context import Context
from ground.catalog.core.entries import TYPES
from ground.catalog.core.records.alerts import (
    ALERTED,
    ALERTS_CURSOR,
    DIGESTS,
    OUTBOX,
    SUBSCRIPTIONS,
    OutboxEntry,
)
from ground.catalog.core.records.lineage import UNLINKED
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.discrepancies import discrepancies_by_item
from ground.catalog.search.indexing import catch_up
from ground.model.access import Caller
from ground.model.alerts import Alert, Digest, Subscription
from ground.model.dataset import OWNER
from ground.model.discrepancy_groups import GroupKey, group_key
from ground.model.graph import Version
from ground.model.names import JOB
from ground.model.search import Condition, IndexQuery
from ground.storage.ports import GraphStore

KEPT_DIGESTS = 200  # for each subscriber
MAX_ALERTS = 200  # in one digest
ABANDONED_AFTER = timedelta(minutes=30)  # a crawl that has written nothing for this long was killed
MAX_COMMIT = 10**15  # keys count down from this, so that the newest digest sorts first


@dataclass(slots=True)
class _PendingDigest:
    """One subscriber's alerts, by item and kind, and which of them each webhook wants."""

    alerts: dict[tuple[str, str], Alert] = field(default_factory=dict)
    webhooks: dict[str, set[tuple[str, str]]] = field(default_factory=dict)

    def add(self, alert: Alert, webhook: str | None) -> None:
        """Only the first MAX_ALERTS by name are kept."""
        topic = alert.path[0].name, alert.kind
        self.alerts.setdefault(topic, alert)
        if webhook:
            self.webhooks.setdefault(webhook, set()).add(topic)
        if len(self.alerts) > MAX_ALERTS:
            del self.alerts[max(self.alerts)]


def build_digests(ctx: Context) -> None:
    """Make the digests for all that has happened since the last, unless a crawl is under way."""
    ctx = ctx.unrestricted()
    since, until = ALERTS_CURSOR.get(ctx.store, "") or 0, ctx.store.last_commit()
    if since == until or _is_crawling(ctx.store, until):
        return
    collector = _AlertCollector(ctx, since)
    for heads in _changed_heads(ctx.store, since, until):
        collector.add(heads)

    def plan(tx: Transaction) -> None:
        if (tx.get(ALERTS_CURSOR, "") or 0) != since:
            return  # another process has already built these digests
        tx.put(ALERTS_CURSOR, "", until)
        for id, groups in collector.alerted.items():
            if groups:
                tx.put(ALERTED, id, groups)
            else:
                tx.delete(ALERTED, id)
        for subscriber, pending in collector.pending.items():
            _store_digest(tx, subscriber, pending, until)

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
    """Collects each subscriber's alerts for the changes after commit `since`.

    `alerted` has the new values of the ALERTED records that must change.
    """

    def __init__(self, ctx: Context, since: int) -> None:
        self._store, self._since = ctx.store, since
        self._subscriptions = [one for _, one in SUBSCRIPTIONS.scan(ctx.store)]
        self._has_owners = cache(partial(_has_owners, ctx))
        self._view_of = cache(partial(as_subscriber, ctx))
        self.pending: dict[str, _PendingDigest] = defaultdict(_PendingDigest)
        self.alerted: dict[str, tuple[GroupKey, ...]] = {}

    def add(self, heads: dict[str, Version]) -> None:
        discrepancies = discrepancies_by_item(self._store, heads.values())
        alerted = ALERTED.many(self._store, heads)
        for id in heads:
            groups = tuple(dict.fromkeys(map(group_key, discrepancies[id])))
            if groups != alerted.get(id, ()):
                self.alerted[id] = groups
        is_owned = any(OWNER in head.tags for head in heads.values())
        if not (self._subscriptions or is_owned or self._has_owners()):
            return
        items, before = self._store.items(heads), self._store.latest(heads, self._since)
        for id, head in heads.items():
            new = [each for each in discrepancies[id] if group_key(each) not in alerted.get(id, ())]
            if events := list(alert_events(self._store, before.get(id), head, new)):
                audience = Audience(self._store, items[id], self._since, self._subscriptions)
                for event in events:
                    for subscription, path in audience.of(event):
                        self._add_if_visible(subscription, event.alert(path))

    def _add_if_visible(self, subscription: Subscription, alert: Alert) -> None:
        ids, view = {place.id for place in alert.path}, self._view_of(subscription.subscriber)
        if view.unfiltered is None or len(view.store.items(ids)) == len(ids):
            self.pending[subscription.subscriber].add(alert, subscription.webhook)


def _has_owners(ctx: Context) -> bool:
    return bool(
        catch_up(ctx.store, ctx.index).search(IndexQuery(conditions=(Condition(OWNER),)), 1)
    )


def _store_digest(tx: Transaction, subscriber: str, pending: _PendingDigest, until: int) -> None:
    now, key = datetime.now(UTC), f"{subscriber}\n{MAX_COMMIT - until}"
    topics = sorted(pending.alerts)
    alerts = tuple(pending.alerts[topic] for topic in topics)
    for old, _ in islice(DIGESTS.scan(tx.store, f"{subscriber}\n"), KEPT_DIGESTS - 1, None):
        tx.delete(DIGESTS, old)
    tx.put(DIGESTS, key, Digest(str(uuid4()), subscriber, now, alerts))
    for webhook, wanted in [(None, set(topics)), *pending.webhooks.items()]:
        if positions := tuple(at for at, topic in enumerate(topics) if topic in wanted):
            entry = OutboxEntry(key, subscriber, webhook, positions, now)
            tx.put(OUTBOX, f"{key}\n{webhook or ''}", entry)
