"""Sharing the analysis of one large table among workers, by column.

The worker that has the task leads. It invites the others, and those that are idle join. Each reads
every row, so that all draw the same sample and prove that they read the same cells, but counts and
audits only its own columns. The lead also does all that concerns whole rows, and merges the rest.
Nothing depends on a helper: if one fails or falls silent, the lead starts again alone.
"""

import logging
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import TypeVar

import pyarrow as pa
from more_itertools import sliced

from ground.analysis import ColumnAnalysis, analyse, analyse_share
from ground.catalog.core.context import Context
from ground.catalog.core.records.ingest import SHARED_TABLES, SharedTable
from ground.catalog.core.transaction import Transaction
from ground.catalog.ingest.crawler import Found
from ground.catalog.ingest.reading import Analyse
from ground.catalog.ingest.workers import share_encoding
from ground.catalog.ingest.workers.encryption import QueueCipher
from ground.catalog.ingest.workers.messages import (
    CHUNK_BYTES,
    Invitation,
    TaskMessage,
    WorkerSettings,
)
from ground.model.codec import encode
from ground.model.errors import StaleHead, Unavailable
from ground.model.observation import Content
from ground.model.row_changes import RowHistory
from ground.model.settings import Settings
from ground.profiling import TableCounts
from ground.profiling.cells import countable
from ground.storage.ports import Broker
from ground.tables import Table
from ground.tables.buffers import size_of

T = TypeVar("T")

MAX_HELPERS = 3  # each reads every row, so more would gain little
JOIN_SECONDS = 2  # an idle worker answers far sooner
POLL_SECONDS = 0.1
SILENT_SECONDS = 30  # to wait for another worker, or twice one's own time if that is longer
# Measured costs, as multiples of a cell that repeats another: of a new value, of each of its bytes,
# and of a row, beside its cells, to the lead.
VALUE_COST, BYTE_COST, ROW_COST = 13, 0.25, 4

log = logging.getLogger(__name__)


class _Abandoned(Exception):
    """Another worker has failed, fallen silent, or read other rows."""


class Sharing:
    """One worker's part in shared tables, as their lead or as a helper."""

    def __init__(self, ctx: Context, broker: Broker, cipher: QueueCipher) -> None:
        self.ctx, self.broker, self.cipher = ctx, broker, cipher
        self.settings = WorkerSettings.of(ctx.settings)

    def leading(self, task: TaskMessage) -> Analyse:
        """Analyses each of a task's tables in turn, with help if it is large."""
        numbers = count()
        return lambda *arguments: self._lead(task, next(numbers), *arguments)

    def help(self, key: str, opened: AbstractContextManager[tuple[Table, Settings]]) -> bool:
        """Take a share of a table, unless it is too late. Returns whether the lead got it."""
        if (number := self.ctx.transact(partial(_join, key))) is None:
            return False
        share = _Share(self, key, number)
        try:
            with opened as (table, settings):
                share.wait_for_columns(table)
                analyse_share(table, settings, share)
        except Exception as error:  # the lead's own read reports whatever is wrong with the table
            log.warning("Gave up a share of a table: %s", type(error).__name__)
            self._end(key)
            return False
        return True

    def _lead(
        self, task: TaskMessage, number: int, found: Found, settings: Settings, history: RowHistory
    ) -> Content:
        table = found.table
        if table.size >= self.settings.share_bytes and not found.queried:
            key = secrets.token_hex(8)
            try:
                if share := self._invite(Invitation(key, task, number), table):
                    return analyse(table, settings, history, share)
            except (_Abandoned, Unavailable, StaleHead) as error:
                log.warning("Analysing a table without help: %s", error)
            finally:
                self._end(key)
        return analyse(table, settings, history)

    def _invite(self, invitation: Invitation, table: Table) -> "_Share | None":
        wanted = min(self.broker.status().workers - 1, len(table.schema) - 1, MAX_HELPERS)
        if wanted < 1 or (first := next(table.batches(), None)) is None:
            return None
        key, shared = invitation.key, SharedTable(datetime.now(UTC), wanted)
        self.ctx.transact(lambda tx: tx.put(SHARED_TABLES, key, shared))
        self.broker.send_to_all(self.cipher.encrypt(encode(invitation)))
        share = _Share(self, key, 0)
        with suppress(_Abandoned):
            share.wait(lambda shared: shared.helpers == wanted or None, JOIN_SECONDS)
        share.update(lambda now: replace(now, columns=divide_columns(first, now.helpers + 1)))
        return share if share.wait_for_columns(table) > 1 else None

    def _end(self, key: str) -> None:
        with suppress(Unavailable, StaleHead):  # what is left is cleared once it is abandoned
            self.ctx.transact(lambda tx: tx.delete(SHARED_TABLES, key))


class _Share:
    """Implements Share. The lead's `number` is 0."""

    def __init__(self, sharing: Sharing, key: str, number: int) -> None:
        self._sharing, self.key, self._number = sharing, key, number
        self._began = time.monotonic()
        self._others: list[int] = []
        self.columns: set[str] = set()

    def wait_for_columns(self, table: Table) -> int:
        """Returns the number of shares."""
        divided = self.wait(lambda shared: shared.columns or None)
        self.columns = {table.schema.field(index).name for index in divided[self._number]}
        self._others = [number for number in range(len(divided)) if number != self._number]
        return len(divided)

    def exchange(self, counts: TableCounts) -> TableCounts:
        self._post("totals", share_encoding.encode_totals(counts))
        if (whole := share_encoding.with_totals(counts, self._receive("totals"))) is None:
            raise _Abandoned("The table changed while it was read.")
        return whole

    def send_columns(self, columns: Mapping[str, ColumnAnalysis]) -> None:
        self._post("columns", share_encoding.encode_columns(columns))

    def other_columns(self) -> Mapping[str, ColumnAnalysis]:
        received = map(share_encoding.decode_columns, self._receive("columns"))
        return {name: column for some in received for name, column in some.items()}

    def _post(self, step: str, data: bytes) -> None:
        sharing, name = self._sharing, f"{step}/{self._number}"
        chunks = sharing.broker.put_chunks(map(sharing.cipher.encrypt, sliced(data, CHUNK_BYTES)))
        self.update(lambda now: replace(now, posted={**now.posted, name: chunks}))

    def update(self, change: Callable[[SharedTable], SharedTable]) -> None:
        def step(tx: Transaction) -> None:
            tx.put(SHARED_TABLES, self.key, change(_present(tx.get(SHARED_TABLES, self.key))))

        self._sharing.ctx.transact(step)

    def wait(self, answer: Callable[[SharedTable], T | None], seconds: float | None = None) -> T:
        """The first answer that is not None. Raises _Abandoned if none comes in time."""
        store, now = self._sharing.ctx.store, time.monotonic()
        least = min(SILENT_SECONDS, self._sharing.settings.patience)
        deadline = now + (seconds or max(least, 2 * (now - self._began)))
        while (found := answer(_present(SHARED_TABLES.get(store, self.key)))) is None:
            if time.monotonic() > deadline:
                raise _Abandoned("Another worker did not answer.")
            time.sleep(POLL_SECONDS)
        return found

    def _receive(self, step: str) -> list[bytes]:
        sharing, names = self._sharing, [f"{step}/{number}" for number in self._others]
        posted = self.wait(lambda now: now.posted if now.posted.keys() >= {*names} else None)
        pieces = (sharing.broker.get_chunks(posted[name]) for name in names)
        return [b"".join(map(sharing.cipher.decrypt, some)) for some in pieces]


def _join(key: str, tx: Transaction) -> int | None:
    """The number of a new helper's share, if one is still wanted."""
    shared = tx.get(SHARED_TABLES, key)
    if shared is None or shared.columns or shared.helpers == shared.wanted:
        return None
    tx.put(SHARED_TABLES, key, replace(shared, helpers=shared.helpers + 1))
    return shared.helpers + 1


def _present(shared: SharedTable | None) -> SharedTable:
    if shared is None:
        raise _Abandoned("Another worker gave up.")
    return shared


def divide_columns(rows: pa.RecordBatch, shares: int) -> list[list[int]]:
    """The columns of each share, so that all have about as much to do. `rows` are typical ones."""
    distinct = (countable(cells).unique() for cells in rows.columns)
    costs = [len(rows) + VALUE_COST * len(some) + BYTE_COST * size_of(some) for some in distinct]
    loads = [len(rows) * (ROW_COST + len(costs)), *[0.0] * (shares - 1)]
    divided: list[list[int]] = [[] for _ in loads]
    for index in sorted(range(len(costs)), key=lambda index: -costs[index]):
        least = loads.index(min(loads))
        divided[least].append(index)
        loads[least] += costs[index]
    return divided
