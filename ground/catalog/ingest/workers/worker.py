"""A cluster's worker: it analyses tasks, commits them, and only then acknowledges them."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import TypeVar

from msgspec import structs

from ground.catalog.core.context import Context
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.records.ingest import DISPATCHED_CRAWLS, TASK_OUTCOMES, DispatchedCrawl
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.row_indexes import stored_indexes
from ground.catalog.ingest.closing_steps import run_closing_steps
from ground.catalog.ingest.recording import record_readings
from ground.catalog.ingest.sources import finish_crawl, sources
from ground.catalog.ingest.workers.dispatch import broker_of
from ground.catalog.ingest.workers.encryption import QueueCipher, is_too_new
from ground.catalog.ingest.workers.log_publisher import LogPublisher
from ground.catalog.ingest.workers.messages import (
    RETRY_SECONDS,
    EndOfCrawl,
    Invitation,
    TaskMessage,
    crawl_key,
    outcome_key,
    with_retries,
)
from ground.catalog.ingest.workers.sharing import Sharing
from ground.catalog.ingest.workers.task_decoding import TaskDecoder
from ground.model.access import Caller
from ground.model.codec import parse
from ground.model.credentials import without_secrets
from ground.model.errors import GroundError, StaleHead, Unavailable
from ground.model.messages import Message
from ground.model.observation import ReadResult
from ground.storage.ports import Consumer

T = TypeVar("T")
Parsed = TaskMessage | Invitation | EndOfCrawl

BATCH_SIZE = 64  # messages in one commit: few syncs, yet little to do again after a kill
COMMIT_SECONDS = 2  # slow tables are committed without waiting for the rest of their batch
POLL_SECONDS = 0.2  # also how soon an idle worker notices that it is to stop
TOO_NEW_SECONDS = 30  # spent outside the group, so that a newer worker gets the partitions
MAX_ATTEMPTS = 3  # tries of a message that fails, or deliveries of one that kills its worker
GIVEN_UP = "The workers gave up on it. `ground queue dead` has the cause."

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Analysed:
    message: Message
    author: str
    reading: ReadResult


class Worker:
    """Runs until `stop` is called, and waits out any server that is down.

    `counts` has its metrics: "busy_seconds", "outages", the messages "recorded", "buried" (sent to
    the dead-letter queue) and "too_new", "failed_reads" of the sources in its reach, and the
    large tables that it has "helped" with.
    """

    def __init__(self, connection: LocalConnection) -> None:
        """Raises Invalid unless the connection is to a cluster."""
        self._broker = broker_of(connection)
        self._ctx = connection.own_context()
        self._decoder = TaskDecoder(connection.settings, self._broker)
        self._stopping = False
        self._cipher: QueueCipher
        self.counts: dict[str, float] = defaultdict(float)

    def run(self) -> None:
        while not self._stopping:
            try:
                with self._broker.subscribe() as subscription:
                    log.info("Waiting for observations")
                    self._consume(subscription)
                rejoin_at = time.monotonic() + TOO_NEW_SECONDS
                while not self._stopping and time.monotonic() < rejoin_at:
                    time.sleep(POLL_SECONDS)
            except (Unavailable, StaleHead) as error:
                self.counts["outages"] += 1
                log.warning("%s", error)
                time.sleep(RETRY_SECONDS)

    def stop(self) -> None:
        """Make `run` return once the messages in hand are done. Safe in a signal handler."""
        self._stopping = True

    def _consume(self, subscription: Consumer) -> None:
        """Returns when stopped, or at a message that is for a newer worker."""
        publisher = LogPublisher(self._ctx, self._broker)
        while not self._stopping:
            if messages := subscription.receive(BATCH_SIZE, POLL_SECONDS):
                if any(is_too_new(message.value) for message in messages):
                    subscription.release()
                    self.counts["too_new"] += 1
                    log.error("A message from a newer release stays queued. Upgrade this worker.")
                    return
                began = time.monotonic()
                # For each batch, since restoring a backup replaces the key.
                self._cipher = self._with_retries(QueueCipher, self._ctx)
                self._handle(messages)
                subscription.acknowledge()
                seconds = time.monotonic() - began
                self.counts["busy_seconds"] += seconds
                metrics = {"messages": len(messages), "seconds": round(seconds, 3)}
                log.info("Committed", extra={"fields": metrics})
            if subscription.is_leader():
                publisher.run_if_due()
            else:  # another worker may publish meanwhile, so forget the position
                publisher = LogPublisher(self._ctx, self._broker)

    def _handle(self, messages: list[Message]) -> None:
        done: list[_Analysed] = []
        ends, due = [], time.monotonic() + COMMIT_SECONDS
        for message in messages:
            match self._attempt(message, partial(_parse_message, message, self._cipher)):
                case TaskMessage() as task:
                    done.append(_Analysed(message, task.author, self._reading(message, task)))
                case Invitation() as invitation:
                    self._attempt(message, partial(self._help, invitation))
                case EndOfCrawl() as end:
                    ends.append((end, message))
            if message is messages[-1] or time.monotonic() > due:
                for _, same_author in groupby(done, lambda each: each.author):
                    self._commit(list(same_author))
                done, due = [], time.monotonic() + COMMIT_SECONDS
        for end in dict.fromkeys(end for end, _ in ends):
            self._end_crawl(end, [message for other, message in ends if other == end])

    def _reading(self, message: Message, parsed: TaskMessage) -> ReadResult:
        """A task's reading or, if its message was dead-lettered, a failure to report."""
        if message.deliveries > MAX_ATTEMPTS:
            self._dead_letter(message, f"A worker stopped {MAX_ATTEMPTS} times while it had this.")
        elif reading := self._attempt(message, partial(self._read, parsed)):
            return reading
        return ReadResult(parsed.task, failure=GIVEN_UP)

    def _read(self, parsed: TaskMessage) -> ReadResult:
        task, uri = parsed.task, parsed.task.observation.uri
        indexes = stored_indexes(self._ctx.store, [uri]).get(uri, {}) if task.follows else {}
        indexed = structs.replace(parsed, task=replace(task, row_indexes=indexes))
        reading = self._decoder.read(indexed, self._cipher, self._sharing().leading(parsed))
        self.counts["failed_reads"] += bool(reading.failure and not parsed.tables)
        return reading

    def _help(self, invitation: Invitation) -> None:
        table = self._decoder.table(invitation.task, self._cipher, invitation.table)
        self.counts["helped"] += self._sharing().help(invitation.key, table)

    def _sharing(self) -> Sharing:
        return Sharing(self._ctx, self._broker, self._cipher)

    def _commit(self, done: list[_Analysed]) -> None:
        """Record readings together or, if that fails, each alone."""
        transact = self._context_of(done[0].author).transact
        try:
            self._with_retries(
                transact, partial(_record_with_outcomes, [each.reading for each in done])
            )
        except (Unavailable, StaleHead):
            raise
        except Exception as error:
            if len(done) > 1:
                for each in done:
                    self._commit([each])
            else:
                self._dead_letter(done[0].message, _cause(error))
                failed = ReadResult(done[0].reading.task, failure=GIVEN_UP)
                self._with_retries(transact, partial(_record_with_outcomes, [failed]))
        else:
            self.counts["recorded"] += sum(not each.reading.failure for each in done)

    def _end_crawl(self, end: EndOfCrawl, messages: list[Message]) -> None:
        if end.crawl is None:
            self._attempt(messages[0], self._finish_replay)
        else:
            self._attempt(messages[0], partial(self._finish, end.crawl, end.key, messages))

    def _finish(self, crawl: int, quarantine: str | None, ends: list[Message]) -> None:
        """Record that these partitions have ended, and finish the crawl if they were the last."""
        key = crawl_key(crawl)
        record = self._ctx.transact(
            partial(_close_partitions, key, [each.partition for each in ends])
        )
        if record and record.removed is None and len(record.closed) >= ends[0].partitions:
            ctx = self._context_of(record.author)
            removed = finish_crawl(ctx, crawl, record.source, record.missing, quarantine)
            ctx.transact(partial(_report_finished, key, removed))
            log.info("Finished crawl %d of %s", crawl, record.source)

    def _finish_replay(self) -> None:
        for source in sources(self._ctx):
            run_closing_steps(self._ctx, source.name)

    def _attempt(self, message: Message, step: Callable[[], T]) -> T | None:
        """Run a step. If it keeps failing, dead-letter its message and return None."""
        for _ in range(MAX_ATTEMPTS):
            try:
                return self._with_retries(step)
            except (Unavailable, StaleHead):
                raise
            except Exception as error:
                cause = _cause(error)
        self._dead_letter(message, cause)
        return None

    def _dead_letter(self, message: Message, cause: str) -> None:
        self._with_retries(self._broker.dead_letter, message, self._cipher.encrypt_text(cause))
        self.counts["buried"] += 1
        log.error("Gave up on %s: %s", self._cipher.decrypt_text(message.key) or "a message", cause)

    def _context_of(self, author: str) -> Context:
        return replace(self._ctx, caller=Caller(author, "writer"))

    def _with_retries(self, step: Callable[..., T], *arguments: object) -> T:
        return with_retries(partial(step, *arguments), self._should_retry)

    def _should_retry(self, waited: float) -> bool:
        self.counts["outages"] += 1
        return not self._stopping


def _parse_message(message: Message, cipher: QueueCipher) -> Parsed:
    parsed: Parsed = parse(cipher.decrypt(message.value), Parsed, what="The message")
    return parsed


def _cause(error: Exception) -> str:
    expected = isinstance(error, GroundError)
    return without_secrets(str(error) if expected else f"{type(error).__name__}: {error}.")


def _record_with_outcomes(readings: list[ReadResult], tx: Transaction) -> None:
    """Record readings that have no stored outcome, and store outcomes that a crawl awaits."""
    tx.load_records(TASK_OUTCOMES, [outcome_key(reading.task) for reading in readings])
    new = {outcome_key(reading.task): reading for reading in readings}
    new = {key: reading for key, reading in new.items() if tx.get(TASK_OUTCOMES, key) is None}
    watched = {
        crawl
        for crawl in {reading.task.crawl for reading in new.values()}
        if (record := tx.get(DISPATCHED_CRAWLS, crawl_key(crawl))) and record.watched
    }
    for key, outcomes in zip(new, record_readings(tx, list(new.values())), strict=True):
        if new[key].task.crawl in watched:
            tx.put(TASK_OUTCOMES, key, outcomes)


def _close_partitions(key: str, partitions: list[int], tx: Transaction) -> DispatchedCrawl | None:
    """Record that these partitions hold no more of a crawl's tasks."""
    if record := tx.get(DISPATCHED_CRAWLS, key):
        record = replace(record, closed=tuple(sorted({*record.closed, *partitions})))
        tx.put(DISPATCHED_CRAWLS, key, record)
    return record


def _report_finished(key: str, removed: list[str], tx: Transaction) -> None:
    """Mark a crawl finished for its caller or, if nobody waits for it, delete its record."""
    record = tx.get(DISPATCHED_CRAWLS, key)
    if record and record.watched:
        tx.put(DISPATCHED_CRAWLS, key, replace(record, removed=removed))
    else:
        tx.delete(DISPATCHED_CRAWLS, key)
