"""Changing stored causes within one transaction, and keeping their indexes in step."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ground.catalog.core.records.causes import (
    CAUSE_OF_EVENT,
    CAUSE_ORDER,
    CAUSES,
    CAUSES_OF_ITEM,
    Effect,
    StoredCause,
)
from ground.catalog.core.transaction import Transaction
from ground.model.blame import Blame
from ground.model.causes import CauseState

ID_BYTES = 5
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_NO_BLAME = Blame(verdict="unknown", origin=None, path=(), reason="")

EffectKey = tuple[str, str]  # its subject and its check


class OpenCause:
    """A cause that is being changed. `stored` is what the store has, if anything."""

    def __init__(self, cause: StoredCause, stored: StoredCause | None) -> None:
        self.cause, self.stored = cause, stored
        self.effects = {(one.subject, one.check): one for one in cause.effects}

    def put(self, effect: Effect) -> None:
        self.effects[effect.subject, effect.check] = effect


class CauseLedger:
    """The causes that one transaction has loaded. `save` writes those that changed."""

    def __init__(self, tx: Transaction, now: datetime) -> None:
        self._tx, self._now = tx, now
        self.causes: dict[str, OpenCause] = {}
        self._by_event: dict[str, OpenCause] = {}

    def load_for(self, items: Collection[str]) -> None:
        """Load the causes that have an effect or their origin in these items."""
        self._tx.load_records(CAUSES_OF_ITEM, items)
        self._load({id for item in items for id in self._tx.get(CAUSES_OF_ITEM, item) or ()})

    def load_events(self, events: Collection[str]) -> None:
        self._tx.load_records(CAUSE_OF_EVENT, events)
        self._load({id for event in events if (id := self._tx.get(CAUSE_OF_EVENT, event))})

    def of_event(self, event: str) -> OpenCause | None:
        return self._by_event.get(event)

    def open(self, event: str, *, standing: bool, began: datetime) -> OpenCause:
        id = secrets.token_hex(ID_BYTES)
        cause = StoredCause(id=id, event=event, standing=standing, began=began, blame=_NO_BLAME)
        self.causes[id] = self._by_event[event] = OpenCause(cause, None)
        return self.causes[id]

    def reassign(self, one: OpenCause, event: str) -> OpenCause:
        """Keep a cause's id, though it has turned out to be another event."""
        self._by_event.pop(one.cause.event, None)
        one.cause, self._by_event[event] = replace(one.cause, event=event), one
        return one

    def save(self) -> list[StoredCause]:
        """Returns the causes that have just been resolved."""
        changes = [(one.stored, self._settled(one)) for one in self.causes.values()]
        changes = [(old, new) for old, new in changes if old != new]
        for old, _ in changes:
            if old:
                self._tx.delete(CAUSE_ORDER, _order_key(old))
                if _items(old):
                    self._tx.delete(CAUSE_OF_EVENT, old.event)
        for _, new in changes:
            self._tx.put(CAUSES, new.id, new)
            if not new.merged_into:
                self._tx.put(CAUSE_ORDER, _order_key(new), new.id)
            if _items(new):
                self._tx.put(CAUSE_OF_EVENT, new.event, new.id)
        self._index_items(changes)
        return [
            new
            for old, new in changes
            if old and old.state != new.state == "resolved" and not new.merged_into
        ]

    def _load(self, ids: set[str]) -> None:
        self._tx.load_records(CAUSES, missing := sorted(ids - self.causes.keys()))
        for id in missing:
            if stored := self._tx.get(CAUSES, id):
                self.causes[id] = self._by_event[stored.event] = OpenCause(stored, stored)

    def _settled(self, one: OpenCause) -> StoredCause:
        """The cause with its effects, nearest first, and the state that they give it."""
        cause = one.cause
        effects = tuple(sorted(one.effects.values(), key=lambda e: (e.distance, -e.severity)))
        state = _state(cause.state, {effect.state for effect in effects})
        ended = None if state == "open" else cause.ended or self._now
        return replace(cause, effects=effects, state=state, ended=ended)

    def _index_items(self, changes: Iterable[tuple[StoredCause | None, StoredCause]]) -> None:
        toggled: Mapping[str, set[str]] = defaultdict(set)
        for old, new in changes:
            for item in _items(old) ^ _items(new):
                toggled[item].add(new.id)
        self._tx.load_records(CAUSES_OF_ITEM, toggled)
        for item, ids in toggled.items():
            if now := ids.symmetric_difference(self._tx.get(CAUSES_OF_ITEM, item) or ()):
                self._tx.put(CAUSES_OF_ITEM, item, tuple(sorted(now)))
            else:
                self._tx.delete(CAUSES_OF_ITEM, item)


def _state(before: CauseState, effects: Collection[str]) -> CauseState:
    if "open" in effects:
        return "open"
    return "accepted" if "accepted" in effects or before == "accepted" else "resolved"


def _items(cause: StoredCause | None) -> set[str]:
    """The items in which a change could matter to a cause. None once its effects are gone."""
    present = [one for one in cause.effects if one.state != "gone"] if cause else []
    return {item for one in present for item in (one.subject, one.origin_item)}


def _order_key(cause: StoredCause) -> str:
    """Incidents first. Then the newest, those that reached the most tables, and the worst."""
    time_left = (_END_OF_TIME - (cause.ended or cause.began)) // timedelta(microseconds=1)
    tables = len({one.subject for one in cause.effects})
    worst = max((one.severity for one in cause.effects), default=0)
    rank = f"{cause.standing:d}{time_left:018}{10**9 - tables:010}{9 - worst:.3f}"
    return f"{cause.state}\n{rank}\n{cause.blame.origin or ''}\n{cause.id}"
