"""One SQLite file, shared by threads and processes."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec

from ground.model.errors import Conflict, Unavailable

BUSY_SECONDS = 60  # longer than any one commit, so that writers queue and never fail
CACHE_KIB = 32 * 1024
OLDEST_SQLITE = (3, 33)

IS_EMPTY = "SELECT NOT EXISTS (SELECT * FROM sqlite_schema)"


class _Connection(sqlite3.Connection):
    """A subclass allows weak references, so that a connection is freed when its thread ends."""


class SqliteDatabase:
    """Gives each thread a connection of its own, and turns SQLite's errors into Ground's."""

    def __init__(
        self, path: Path, schema: Sequence[str], version: int, sync: Literal["FULL", "NORMAL"]
    ) -> None:
        """Open the file or, if it is empty, make it with `schema` and mark it with `version`."""
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise Unavailable(
                f"Ground needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}. Use a newer build of Python."
            )
        self.path = path
        self._sync = sync
        self._local = threading.local()
        self._connections: weakref.WeakSet[_Connection] = weakref.WeakSet()
        self._writer = threading.RLock()  # wakes a waiting thread at once; SQLite would poll
        if self.rows(IS_EMPTY) == [(True,)]:
            self._create(schema, version)

    @property
    def version(self) -> int:
        """The format version that the file is marked with, or zero."""
        [(version,)] = self.rows("PRAGMA user_version")
        return int(version)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        """Run one statement."""
        try:
            return self._connection().execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that holds the write lock from its start.

        Raises Conflict inside `reading`, since that transaction's end would commit or undo the
        write.
        """
        with self._writer, self._translating_errors():
            connection = self._connection()
            if connection.in_transaction:
                raise Conflict("A thread cannot write while it is still reading an export.")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A block in which this thread sees one state."""
        with self._translating_errors():
            connection = self._connection()
            if connection.in_transaction:  # part of an outer one, which will end it
                yield
                return
            with connection:
                connection.execute("BEGIN")
                yield

    def compact(self) -> None:
        """Vacuum the file and empty its write-ahead log. Raises Unavailable during a long read."""
        with self._writer:
            self.rows("VACUUM")
            [(busy, _, _)] = self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise Unavailable(f"A long read keeps old data in the log of {self.path}. Try again.")

    def close(self) -> None:
        for connection in list(self._connections):
            connection.close()
        self._local = threading.local()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _connection(self) -> sqlite3.Connection:
        connection: _Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(
                self.path,
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                factory=_Connection,
            )
            self._connections.add(connection)
            connection.execute(f"PRAGMA synchronous = {self._sync}")
            connection.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
            self._local.connection = connection
        return connection

    def _create(self, schema: Sequence[str], version: int) -> None:
        self.rows("PRAGMA synchronous = OFF")  # there is nothing to lose yet, and syncs are slow
        self._use_write_ahead_log()
        with self.writing() as connection:
            if self.rows(IS_EMPTY) == [(True,)]:
                for statement in schema:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {version}")
        self.rows(f"PRAGMA synchronous = {self._sync}")
        if self._sync == "FULL":  # a log is ignored unless the file itself has reached the disk
            self.rows("PRAGMA wal_checkpoint")

    def _use_write_ahead_log(self) -> None:
        """Retries, since SQLite ignores its busy timeout while another process switches to WAL."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                with closing(self._connection().execute("PRAGMA journal_mode = WAL")):
                    return
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._unavailable(error) from error
                time.sleep(0.01)

    def _unavailable(self, error: sqlite3.Error) -> Unavailable:
        return Unavailable(f"Cannot use {self.path}: {error}.")


def as_array(values: Iterable[str]) -> str:
    """Any number of values as one parameter, for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()
