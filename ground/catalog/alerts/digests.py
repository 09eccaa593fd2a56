"""Following the change log, and turning each crawl into one digest for each subscriber."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import islice
from uuid import uuid4

from ground.catalog.alerts.audience import Audience
from ground.catalog.alerts.events import alert_events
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
ABANDONED = timedelta(minutes=30)  # a crawl that has written nothing for this long was killed
LAST_COMMIT = 10**15


@dataclass(slots=True)
class _News:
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
    gathering = _Gathering(ctx, since)
    for heads in _changed(ctx.store, since, until):
        gathering.add(heads)

    def plan(tx: Transaction) -> None:
        if (tx.get(ALERTS_CURSOR, "") or 0) != since:
            return  # another process has told of these
        tx.put(ALERTS_CURSOR, "", until)
        for id, groups in gathering.told.items():
            if groups:
                tx.put(ALERTED, id, groups)
            else:
                tx.delete(ALERTED, id)
        for subscriber, theirs in gathering.news.items():
            _post(tx, subscriber, theirs, until)

    ctx.transact(plan)


def as_subscriber(ctx: Context, subscriber: str) -> Context:
    """Nobody's role is known while they are away, so every access rule applies to them."""
    return ctx.as_caller(Caller(subscriber, "reader"))


def _is_crawling(store: GraphStore, last: int) -> bool:
    if not next(UNLINKED.scan(store), None):
        return False
    return datetime.now(UTC) - store.log(last - 1, 1)[0].time < ABANDONED


def _changed(store: GraphStore, since: int, until: int) -> Iterator[dict[str, Version]]:
    """The last version of each dataset, script and job that changed, a few at a time."""
    met: set[str] = set()
    for items in changed_items(store, since, until):
        if ids := {item.id for item in items if item.type in (*TYPES, JOB)} - met:
            met |= ids
            yield store.latest(ids, until)


class _Gathering:
    """Each subscriber's `news` of what came after commit `since`, and what changes in TOLD."""

    def __init__(self, ctx: Context, since: int) -> None:
        self._store, self._since = ctx.store, since
        self._subscriptions = [one for _, one in SUBSCRIPTIONS.scan(ctx.store)]
        self._has_owners = cache(partial(_has_owners, ctx))
        self._view_of = cache(partial(as_subscriber, ctx))
        self.news: dict[str, _News] = defaultdict(_News)
        self.told: dict[str, tuple[GroupKey, ...]] = {}

    def add(self, heads: dict[str, Version]) -> None:
        flags, told = (
            discrepancies_by_item(self._store, heads.values()),
            ALERTED.many(self._store, heads),
        )
        for id in heads:
            if (groups := tuple(dict.fromkeys(map(group_key, flags[id])))) != told.get(id, ()):
                self.told[id] = groups
        is_owned = any(OWNER in head.tags for head in heads.values())
        if not (self._subscriptions or is_owned or self._has_owners()):
            return
        items, before = self._store.items(heads), self._store.latest(heads, self._since)
        for id, head in heads.items():
            fresh = [flag for flag in flags[id] if group_key(flag) not in told.get(id, ())]
            if found := list(alert_events(self._store, before.get(id), head, fresh)):
                audience = Audience(self._store, items[id], self._since, self._subscriptions)
                for one in found:
                    for subscription, path in audience.of(one):
                        self._tell(subscription, one.alert(path))

    def _tell(self, subscription: Subscription, alert: Alert) -> None:
        ids, view = {place.id for place in alert.path}, self._view_of(subscription.subscriber)
        if view.whole is None or len(view.store.items(ids)) == len(ids):
            self.news[subscription.subscriber].add(alert, subscription.webhook)


def _has_owners(ctx: Context) -> bool:
    return bool(
        catch_up(ctx.store, ctx.index).search(IndexQuery(conditions=(Condition(OWNER),)), 1)
    )


def _post(tx: Transaction, subscriber: str, news: _News, until: int) -> None:
    now, key = datetime.now(UTC), f"{subscriber}\n{LAST_COMMIT - until}"
    topics = sorted(news.alerts)
    alerts = tuple(news.alerts[topic] for topic in topics)
    for old, _ in islice(DIGESTS.scan(tx.store, f"{subscriber}\n"), KEPT_DIGESTS - 1, None):
        tx.delete(DIGESTS, old)
    tx.put(DIGESTS, key, Digest(str(uuid4()), subscriber, now, alerts))
    for webhook, wanted in [(None, set(topics)), *news.webhooks.items()]:
        if some := tuple(at for at, topic in enumerate(topics) if topic in wanted):
            tx.put(
                OUTBOX, f"{key}\n{webhook or ''}", OutboxEntry(key, subscriber, webhook, some, now)
            )
