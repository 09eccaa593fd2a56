"""A database's table. The crawlers have the drivers, so this finds them by an entry point."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ground.model.errors import LimitExceeded
from ground.model.settings import Settings
from ground.tables.table import Table


@dataclass(frozen=True, slots=True)
class SqlTable:
    """A table that is queried where it is. `database` is the URI of what holds it."""

    database: str
    dialect: str
    names: tuple[str, ...]
    """Its schema, if the database has schemas, and its name, in the case that the server has."""
    columns: dict[str, str]
    """Each column's declared type, in the words of `type_name`."""
    query: Callable[[str, int | None], Sequence[Sequence[Any]]]
    """Runs SQL in a read-only session of its own, for so many seconds or the source's timeout.

    Raises Unavailable.
    """


def open_in_database(
    url: str, settings: Settings | None = None, uri: str | None = None, first_rows: int = 0
) -> Table:
    """The table that a URL ends with, or else the one in its database that has this `uri`.

    With `first_rows`, it may have no more than these.
    """
    table: Table = database_function("databases")(url, settings or Settings(), uri, first_rows)
    return table


def sql_table(url: str, settings: Settings | None = None, uri: str | None = None) -> SqlTable:
    """As `open_in_database`, but no row is read."""
    table: SqlTable = database_function("sql")(url, settings or Settings(), uri)
    return table


def database_function(name: str) -> Any:
    from importlib.metadata import entry_points

    return entry_points(group="ground.tables")[name].load()


@contextmanager
def interrupted_after(seconds: int | None, interrupt: Callable[[], object]) -> Iterator[None]:
    """A timeout for a database that runs in this process. Raises LimitExceeded."""
    is_over = threading.Event()

    def stop() -> None:
        is_over.set()
        interrupt()

    timer = threading.Timer(seconds or threading.TIMEOUT_MAX, stop)
    timer.start()
    try:
        yield
    except Exception:
        if is_over.is_set():
            raise LimitExceeded(f"The query was stopped at its timeout of {seconds} s.") from None
        raise
    finally:
        timer.cancel()
