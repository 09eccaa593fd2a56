"""Reading a database's own log of queries as part of its crawl."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol, runtime_checkable

from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, operation
from ground.catalog.core.records.ingest import HISTORY_CURSORS
from ground.catalog.core.transaction import Transaction
from ground.model.names import language_of
from ground.model.observation import Failure, Observation, Source
from ground.model.usage import QueryHistory


@runtime_checkable
class LoggingCrawler(Protocol):
    """A crawler whose source may keep a log of queries."""

    uri: str

    def query_history(self, cursor: str) -> QueryHistory | None:
        """Others' queries since the `cursor` of the last history, or None if no log is kept."""


@contextmanager
def recording_query_history(
    client: Client, crawler: object, source: Source, listed: Sequence[Observation | Failure]
) -> Iterator[bool]:
    """Record scripts before the block reads the tables that they wrote, and usage after it.

    Yields whether there were any such scripts.
    """
    history, scripts = None, 0
    if isinstance(crawler, LoggingCrawler):
        history = crawler.query_history(client.call(history_cursor, crawler.uri))
    if history and history.uses:
        from ground.catalog.integrations.query_history.normalisation import normalised

        history = replace(history, uses=normalised(history.uses, history.dialect))
        uris = (seen.uri for seen in listed if isinstance(seen, Observation))
        tables = {uri: source.name_of(uri) for uri in uris if not language_of(uri)}
        scripts = client.call(record_logged_writes, source.name, history, tables)
    yield scripts > 0
    if history and history.uses:
        client.call(record_logged_uses, source.name, history)


@operation("GET /query-history/cursor", "writer")
def history_cursor(ctx: Context, uri: str) -> str:
    """How far the log of queries of the database at a URI has been read."""
    return HISTORY_CURSORS.get(ctx.store, uri) or ""


@operation("POST /query-history/writes", "writer")
def record_logged_writes(
    ctx: Context, source: str, history: QueryHistory, tables: dict[str, str]
) -> int:
    """Record the statements that wrote a source's `tables`, which are names by URI."""
    from ground.catalog.integrations.query_history.logged_scripts import record_logged_scripts
    from ground.catalog.integrations.query_history.normalisation import normalised

    uses = normalised(history.uses, history.dialect)
    return record_logged_scripts(ctx, uses, history.dialect, source, tables)


@operation("POST /query-history/uses", "writer")
def record_logged_uses(ctx: Context, source: str, history: QueryHistory) -> int:
    """Count the uses of a source's tables and move its cursor, unless another crawl has done so."""
    from ground.catalog.integrations.query_history.normalisation import normalised
    from ground.catalog.integrations.query_history.usage_counts import add_counts, count_uses

    uses = normalised(history.uses, history.dialect)
    counts, matched = count_uses(ctx.store, uses, history.dialect, source)

    def plan(tx: Transaction) -> int:
        if (tx.get(HISTORY_CURSORS, history.uri) or "") != history.since:
            return 0
        tx.put(HISTORY_CURSORS, history.uri, history.cursor)
        add_counts(counts, tx)
        return matched

    return ctx.unrestricted().transact(plan)
