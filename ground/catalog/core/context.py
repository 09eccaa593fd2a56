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

MAX_ATTEMPTS = 40  # one writer wins each round, so only heavy contention loses this many
MAX_BACKOFF_SECONDS = 0.2  # caps the exponential backoff
REPLY_TTL = timedelta(days=7)  # outlasts any scheduler's retries, over a long weekend too
MAX_EXPIRED_PER_WRITE = 1000  # bounds the clean-up that one write pays for


@dataclass(frozen=True, slots=True)
class Request:
    """A write under an idempotency key. `digest` is of the operation and its arguments."""

    key: str
    digest: str

    def key_for(self, caller: Caller) -> str:
        """The key of the stored reply. Different callers may use the same idempotency key."""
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
    unfiltered: "Context | None" = None  # the unfiltered context, if access rules restrict this one

    def unrestricted(self) -> "Context":
        """For background work that must see everything, and that shows the caller none of it."""
        return replace(self.unfiltered, request=self.request) if self.unfiltered else self

    def as_caller(self, caller: Caller) -> "Context":
        """The catalog as another caller may see it."""
        return self.access_filter(replace(self.unrestricted(), caller=caller))

    def write(self, plan: Callable[[Transaction], T]) -> T:
        """Run `plan` and commit what it wrote, running it again if another writer gets in first.

        Under an idempotency key, what `plan` returns is kept in the same commit, and a repeat
        within REPLY_TTL gets it back without running. So `plan` must return plain JSON, such as
        ids, and an operation must make any further write through `transact`.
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

        self.unrestricted().transact(_expire_replies)
        return self.transact(once)

    def earlier_result(self) -> Any:
        """What `write` returned, if the same request was made before. Otherwise None."""
        if self.request is None:
            return None
        reply = REPLIES.get(self.store, self.request.key_for(self.caller))
        return reply.result if reply and reply.digest == self.request.digest else None

    def transact(self, plan: Callable[[Transaction], T]) -> T:
        """Like `write`, for work that does no harm if it is repeated."""
        for attempt in range(MAX_ATTEMPTS):
            tx = Transaction(self.store, self.caller.name, self.unrestricted().store)
            result = plan(tx)
            try:
                if change := tx.change():
                    self.store.commit([change])
            except StaleHead:
                time.sleep(random.uniform(0, min(MAX_BACKOFF_SECONDS, 0.001 * 2**attempt)))
            else:
                return result
        raise StaleHead("Other writers keep changing the same items. Nothing was written.")

    def at(self, as_of: datetime | None) -> int | None:
        """The last commit made by a time, or None for the present."""
        return None if as_of is None else self.store.last_commit(as_of)


def _expire_replies(tx: Transaction) -> None:
    """Replies expire by whole days, so most writes find none to delete."""
    oldest_kept = str((datetime.now(UTC) - REPLY_TTL).date())
    old = takewhile(lambda found: found[0] < oldest_kept, REPLY_DAYS.scan(tx.store))
    day_keys = [day_key for day_key, _ in islice(old, MAX_EXPIRED_PER_WRITE)]
    tx.load_records(REPLY_DAYS, day_keys)
    for day_key in day_keys:
        if key := tx.get(REPLY_DAYS, day_key):
            tx.delete(REPLY_DAYS, day_key)
            tx.delete(REPLIES, key)
