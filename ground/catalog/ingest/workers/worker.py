"""A cluster's worker: it analyses parcels, commits them, and only then acknowledges them."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import TypeVar

from ground.catalog.core.context import Context
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.records.ingest import DISPATCHED_CRAWLS, TASK_OUTCOMES, DispatchedCrawl
from ground.catalog.core.transaction import Transaction
from ground.catalog.ingest.closing_steps import run_closing_steps
from ground.catalog.ingest.recording import record_readings
from ground.catalog.ingest.sources import finish_crawl, sources
from ground.catalog.ingest.workers.dispatch import broker_of
from ground.catalog.ingest.workers.log_publisher import LogPublisher
from ground.catalog.ingest.workers.messages import (
    RETRY_SECONDS,
    EndOfCrawl,
    TaskMessage,
    crawl_key,
    outcome_key,
    with_retries,
)
from ground.catalog.ingest.workers.task_decoding import TaskDecoder
from ground.model.access import Caller
from ground.model.codec import parse
from ground.model.credentials import without_secrets
from ground.model.errors import GroundError, StaleHead, Unavailable
from ground.model.messages import Message
from ground.model.observation import Reading
from ground.storage.ports import Consumer

T = TypeVar("T")

BATCH = 64  # messages in one commit: few syncs, yet little to do again after a kill
COMMIT_SECONDS = 2  # slow tables are committed without waiting for the rest of their batch
POLL_SECONDS = 0.2  # also how soon an idle worker notices that it is to stop
ATTEMPTS = 3  # at a message that fails, or deliveries of one that ends its worker
GIVEN_UP = "The workers gave up on it. `ground queue dead` has the cause."

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Done:
    message: Message
    author: str
    reading: Reading


class Worker:
    """Runs until `stop` is called, and waits out any server that is down.

    `counts` has its "busy_seconds", the messages "recorded" and "buried", and "outages" met.
    """

    def __init__(self, connection: LocalConnection) -> None:
        """Raises Invalid unless the connection is to a cluster."""
        self._broker = broker_of(connection)
        self._ctx = connection.own_context()
        self._unpack = TaskDecoder(connection.settings)
        self._stopping = False
        self.counts: dict[str, float] = defaultdict(float)

    def run(self) -> None:
        while not self._stopping:
            try:
                with self._broker.subscribe() as subscription:
                    log.info("Waiting for observations")
                    self._consume(subscription)
            except (Unavailable, StaleHead) as error:
                self.counts["outages"] += 1
                log.warning("%s", error)
                time.sleep(RETRY_SECONDS)

    def stop(self) -> None:
        """Make `run` return once the messages in hand are done. Safe in a signal handler."""
        self._stopping = True

    def _consume(self, subscription: Consumer) -> None:
        chores = LogPublisher(self._ctx, self._broker)
        while not self._stopping:
            if messages := subscription.receive(BATCH, POLL_SECONDS):
                began = time.monotonic()
                self._handle(messages)
                subscription.acknowledge()
                seconds = time.monotonic() - began
                self.counts["busy_seconds"] += seconds
                figures = {"messages": len(messages), "seconds": round(seconds, 3)}
                log.info("Committed", extra={"figures": figures})
            if subscription.leads():
                chores.do()
            else:  # another may be doing them, so start afresh if they come back
                chores = LogPublisher(self._ctx, self._broker)

    def _handle(self, messages: list[Message]) -> None:
        done: list[_Done] = []
        closings, due = [], time.monotonic() + COMMIT_SECONDS
        for message in messages:
            match self._attempt(message, partial(_opened, message)):
                case TaskMessage() as parcel:
                    done.append(_Done(message, parcel.author, self._reading(message, parcel)))
                case EndOfCrawl() as closing:
                    closings.append((closing, message))
            if message is messages[-1] or time.monotonic() > due:
                for _, some in groupby(done, lambda each: each.author):
                    self._commit(list(some))
                done, due = [], time.monotonic() + COMMIT_SECONDS
        for closing in dict.fromkeys(closing for closing, _ in closings):
            self._close(closing, [message for other, message in closings if other == closing])

    def _reading(self, message: Message, parcel: TaskMessage) -> Reading:
        """What a parcel holds or, once it is buried, the failure to report."""
        if message.deliveries > ATTEMPTS:
            self._bury(message, f"A worker stopped {ATTEMPTS} times while it had this.")
        elif reading := self._attempt(message, partial(self._unpack, parcel)):
            return reading
        return Reading(parcel.task, failure=GIVEN_UP)

    def _commit(self, done: list[_Done]) -> None:
        """Record readings together or, if that fails, each alone."""
        transact = self._as(done[0].author).transact
        try:
            self._with_retries(
                transact, partial(record_with_receipts, [each.reading for each in done])
            )
        except (Unavailable, StaleHead):
            raise
        except Exception as error:
            if len(done) > 1:
                for each in done:
                    self._commit([each])
            else:
                self._bury(done[0].message, _cause(error))
                failed = Reading(done[0].reading.task, failure=GIVEN_UP)
                self._with_retries(transact, partial(record_with_receipts, [failed]))
        else:
            self.counts["recorded"] += sum(not each.reading.failure for each in done)

    def _close(self, closing: EndOfCrawl, messages: list[Message]) -> None:
        if closing.crawl is None:
            self._attempt(messages[0], self._settle_all)
        else:
            self._attempt(messages[0], partial(self._finish, closing.crawl, closing.key, messages))

    def _finish(self, crawl: int, seal_key: str | None, closings: list[Message]) -> None:
        """Note that these lanes are closed, and finish the crawl if they were the last."""
        key = crawl_key(crawl)
        handover = self._ctx.transact(partial(close_lanes, key, [each.lane for each in closings]))
        if handover and handover.removed is None and len(handover.closed) >= closings[0].lanes:
            ctx = self._as(handover.author)
            removed = finish_crawl(ctx, crawl, handover.source, handover.missing, seal_key)
            ctx.transact(partial(report_finished, key, removed))
            log.info("Finished crawl %d of %s", crawl, handover.source)

    def _settle_all(self) -> None:
        for source in sources(self._ctx):
            run_closing_steps(self._ctx, source.name)

    def _attempt(self, message: Message, step: Callable[[], T]) -> T | None:
        """What a step returns, or None once its message is buried for failing again and again."""
        for _ in range(ATTEMPTS):
            try:
                return self._with_retries(step)
            except (Unavailable, StaleHead):
                raise
            except Exception as error:
                cause = _cause(error)
        self._bury(message, cause)
        return None

    def _bury(self, message: Message, cause: str) -> None:
        self._with_retries(self._broker.bury, message, cause)
        self.counts["buried"] += 1
        log.error("Gave up on %s: %s", message.key or "a message", cause)

    def _as(self, author: str) -> Context:
        return replace(self._ctx, caller=Caller(author, "writer"))

    def _with_retries(self, step: Callable[..., T], *arguments: object) -> T:
        return with_retries(partial(step, *arguments), self._persist)

    def _persist(self, waited: float) -> bool:
        self.counts["outages"] += 1
        return not self._stopping


def _opened(message: Message) -> TaskMessage | EndOfCrawl:
    opened: TaskMessage | EndOfCrawl = parse(
        message.value, TaskMessage | EndOfCrawl, what="The message"
    )
    return opened


def _cause(error: Exception) -> str:
    expected = isinstance(error, GroundError)
    return without_secrets(str(error) if expected else f"{type(error).__name__}: {error}.")


def record_with_receipts(readings: list[Reading], tx: Transaction) -> None:
    """Record readings, with a receipt for each that a crawl awaits, unless it has one already."""
    tx.load_records(TASK_OUTCOMES, [outcome_key(reading.task) for reading in readings])
    new = {outcome_key(reading.task): reading for reading in readings}
    new = {key: reading for key, reading in new.items() if tx.get(TASK_OUTCOMES, key) is None}
    watched = {
        crawl
        for crawl in {reading.task.crawl for reading in new.values()}
        if (handover := tx.get(DISPATCHED_CRAWLS, crawl_key(crawl))) and handover.watched
    }
    for key, outcomes in zip(new, record_readings(tx, list(new.values())), strict=True):
        if new[key].task.crawl in watched:
            tx.put(TASK_OUTCOMES, key, outcomes)


def close_lanes(key: str, lanes: list[int], tx: Transaction) -> DispatchedCrawl | None:
    """Note that these lanes hold no more of a crawl."""
    if handover := tx.get(DISPATCHED_CRAWLS, key):
        handover = replace(handover, closed=tuple(sorted({*handover.closed, *lanes})))
        tx.put(DISPATCHED_CRAWLS, key, handover)
    return handover


def report_finished(key: str, removed: list[str], tx: Transaction) -> None:
    """Tell a crawl that it is finished or, if it is not waiting to hear, forget it."""
    handover = tx.get(DISPATCHED_CRAWLS, key)
    if handover and handover.watched:
        tx.put(DISPATCHED_CRAWLS, key, replace(handover, removed=removed))
    else:
        tx.delete(DISPATCHED_CRAWLS, key)
