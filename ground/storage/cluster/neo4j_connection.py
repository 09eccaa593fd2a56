"""The connection to Neo4j: queries, transactions, and the one lock that writers take."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from neo4j import GraphDatabase, NotificationMinimumSeverity, Query, Result, Session, Transaction
from neo4j.exceptions import ConstraintError, DriverError, Neo4jError

from ground.model.errors import LimitExceeded, StaleHead, Unavailable
from ground.model.format_version import FORMAT_VERSION, check_format
from ground.storage.cluster import cypher
from ground.storage.cluster.settings import CONNECT_SECONDS, Neo4jServer

IDLE_SECONDS = 1  # a connection idle for longer is tested, in case the server restarted
SCHEMA_ATTEMPTS = 3  # processes that make the schema at once can get in each other's way

logging.getLogger("neo4j").addHandler(logging.NullHandler())  # it logs the errors that it raises


@dataclass(frozen=True, slots=True)
class LogHead:
    """The last commit's number and time, and `epoch`, the count of snapshots ever begun.

    `abandoned_import` means that a bulk import died and left part of its data behind.
    """

    number: int
    micros: int
    epoch: int
    snapshot_open: bool
    abandoned_import: bool


class Neo4jConnection:
    """May be shared by threads. Every transaction has a timeout, and goes to the leader."""

    def __init__(self, server: Neo4jServer) -> None:
        self.server = server
        self._driver = GraphDatabase.driver(
            f"{'neo4j' if server.routing else 'bolt'}://{server.addresses[0]}",
            auth=server.login(),
            ssl_context=server.tls_context(),
            connection_timeout=CONNECT_SECONDS,
            liveness_check_timeout=IDLE_SECONDS,
            notifications_min_severity=NotificationMinimumSeverity.OFF,
            telemetry_disabled=True,
        )
        self._local = threading.local()
        self._prepared = False

    def run(self, query: str, /, timeout: float | None = None, **parameters: Any) -> Any:
        """A query's one value, or None. It runs in this thread's transaction, if it has one."""
        with self._translating_errors():
            if transaction := self._transaction:
                return _value(transaction.run(query, parameters))
            self._prepare()
            return self._run_autocommit(query, parameters, timeout)

    @contextmanager
    def writing(self, timeout: float) -> Iterator[LogHead]:
        """A transaction that holds the write lock from its start, and commits unless it raises."""
        with self.locked(timeout) as head:
            yield head
            try:
                self._local.transaction.commit()
            except (DriverError, OSError) as error:
                cause = f"{error}. The last write may or may not have been made"
                raise Unavailable(self.server.error_message(cause)) from error

    @contextmanager
    def locked(self, timeout: float | None = None) -> Iterator[LogHead]:
        """A block during which no other commit is under way.

        Readers can see part of a Neo4j commit, but its locks are freed only once all of it is
        visible.
        """
        if self._transaction:
            yield LogHead(*self.run(cypher.LOCK))
            return
        with self._translating_errors():
            self._prepare()
        while True:
            with self._new_transaction(timeout) as transaction:
                if not (head := LogHead(*self.run(cypher.LOCK))).abandoned_import:
                    yield head
                    return
                self.run(cypher.UNDO_IMPORT)
                transaction.commit()

    @contextmanager
    def side_transaction(self) -> Iterator[None]:
        """A separate transaction, which commits while this thread's outer one stays open."""
        with self._new_transaction(self.server.long_timeout) as transaction:
            yield
            transaction.commit()

    def await_writer(self) -> None:
        """Wait until any commit that is partly visible is fully visible."""
        with self.locked():
            pass

    def close(self) -> None:
        self._driver.close()

    @property
    def _transaction(self) -> Transaction | None:
        return getattr(self._local, "transaction", None)

    @contextmanager
    def _new_transaction(self, timeout: float | None) -> Iterator[Transaction]:
        """Make a new transaction this thread's current one. It rolls back unless committed."""
        outer = self._transaction
        with self._translating_errors(), self._session() as session:
            transaction = session.begin_transaction(timeout=timeout or self.server.timeout)
            self._local.transaction = transaction
            try:
                yield transaction
            finally:
                self._local.transaction = outer

    def _session(self) -> Session:
        return self._driver.session(database=self.server.database)

    def _run_autocommit(
        self, text: str, parameters: dict[str, Any], timeout: float | None = None
    ) -> Any:
        with self._session() as session:
            query = Query(text, timeout=timeout or self.server.timeout)
            return _value(session.run(query, parameters))

    def _prepare(self) -> None:
        """Make the schema in an empty database. Raises Conflict for an unknown format."""
        if self._prepared:
            return
        found, importing = self._run_autocommit(cypher.FORMAT, {}) or (None, False)
        if found is None:
            for statement in (*cypher.SCHEMA, cypher.START_LOG):
                self._define(statement)
        else:
            check_format(found, f"The catalog in Neo4j at {self.server.address}")
        self._prepared = True
        if importing:
            self.await_writer()  # so as never to read half an import

    def _define(self, statement: str) -> None:
        for _ in range(SCHEMA_ATTEMPTS - 1):
            with suppress(Neo4jError):
                self._run_autocommit(statement, {"format": FORMAT_VERSION})
                return
        self._run_autocommit(statement, {"format": FORMAT_VERSION})

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except ConstraintError as error:
            raise StaleHead("Another writer took the same key first.") from error
        except Neo4jError as error:
            if "too large to index" in (error.message or ""):
                raise LimitExceeded("A key or a name may have at most 8,000 bytes.") from error
            raise Unavailable(self.server.error_message(error.message)) from error
        except DriverError as error:
            raise Unavailable(self.server.error_message(str(error).partition("\n")[0])) from error


def _value(result: Result) -> Any:
    values = result.value()
    return values[0] if values else None
