"""What an operation works with: the ports, the settings, and who is calling."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any, TypeVar, cast

from ground.catalog.core.records.requests import REPLIES, REPLY_DAYS, Reply
from ground.catalog.core.transaction import Transaction
from ground.model.access import Caller
from ground.model.errors import Invalid, StaleHead
from ground.model.settings import Settings
from ground.storage.ports import Broker, GraphStore, Index

T = TypeVar("T")

ATTEMPTS = 40  # some writer wins every round, so this many lost in a row means a crowd
LONGEST_PAUSE = 0.2
REPLY_LIFE = timedelta(days=7)  # outlasts any scheduler's retries, over a long weekend too
FORGOTTEN_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Request:
    """A write under an idempotency key. `digest` is of the operation and its arguments."""

    key: str
    digest: str

    def key_for(self, caller: Caller) -> str:
        """That of its reply. Each caller has keys of its own."""
        return f"{caller.name}\n{self.key}"


@dataclass(frozen=True, slots=True)
class Context:
    store: GraphStore
    index: Index
    settings: Settings
    caller: Caller
    access_filter: Callable[["Context"], "Context"]  # narrows a context to what its caller may see
    open_broker: Callable[[], Broker | None] | None = None  # for work that a cluster's workers do
    request: Request | None = None
    whole: "Context | None" = None  # where access rules narrow this one

    def unrestricted(self) -> "Context":
        """For background work that must see everything, and that shows the caller none of it."""
        return replace(self.whole, request=self.request) if self.whole else self

    def as_caller(self, caller: Caller) -> "Context":
        """The catalog as another caller may see it."""
        return self.access_filter(replace(self.unrestricted(), caller=caller))

    def write(self, plan: Callable[[Transaction], T]) -> T:
        """Run `plan` and commit what it wrote, running it again if another writer gets in first.

        Under an idempotency key, what `plan` returns is kept in the same commit, and a repeat
        within REPLY_LIFE gets it back without running. So it returns plain JSON, such as ids, and
        an operation makes any further write through `transact`.
        """
        if (request := self.request) is None:
            return self.transact(plan)

        def once(tx: Transaction) -> T:
            key = request.key_for(self.caller)
            reply = tx.get(REPLIES, key)
            if reply is None:
                reply = Reply(request.digest, plan(tx))
                tx.put(REPLIES, key, reply)
                tx.put(REPLY_DAYS, f"{datetime.now(UTC).date()}\n{key}", key)
            if reply.digest != request.digest:
                raise Invalid(f'The idempotency key "{request.key}" was used for another request.')
            return cast(T, reply.result)

        self.unrestricted().transact(_forget_old_replies)
        return self.transact(once)

    def earlier_result(self) -> Any:
        """What `write` returned, if this very request was made before. Otherwise None."""
        if self.request is None:
            return None
        reply = REPLIES.get(self.store, self.request.key_for(self.caller))
        return reply.result if reply and reply.digest == self.request.digest else None

    def transact(self, plan: Callable[[Transaction], T]) -> T:
        """Like `write`, for work that does no harm if it is repeated."""
        for attempt in range(ATTEMPTS):
            tx = Transaction(self.store, self.caller.name)
            result = plan(tx)
            try:
                if change := tx.change():
                    self.store.commit([change])
            except StaleHead:
                time.sleep(random.uniform(0, min(LONGEST_PAUSE, 0.001 * 2**attempt)))
            else:
                return result
        raise StaleHead("Other writers keep changing the same items. Nothing was written.")

    def at(self, as_of: datetime | None) -> int | None:
        """The last commit made by a time, or None for the present."""
        return None if as_of is None else self.store.last_commit(as_of)


def _forget_old_replies(tx: Transaction) -> None:
    """They go by whole days, so most writes find none to forget."""
    oldest_kept = str((datetime.now(UTC) - REPLY_LIFE).date())
    old = takewhile(lambda found: found[0] < oldest_kept, REPLY_DAYS.scan(tx.store))
    places = [place for place, _ in islice(old, FORGOTTEN_AT_ONCE)]
    tx.load_records(REPLY_DAYS, places)
    for place in places:
        if key := tx.get(REPLY_DAYS, place):
            tx.delete(REPLY_DAYS, place)
            tx.delete(REPLIES, key)
