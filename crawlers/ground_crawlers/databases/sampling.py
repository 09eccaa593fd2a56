"""Sampling a database table. The same table always gives the same rows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import sqlalchemy as sql

from ground_crawlers.databases.database import DatabaseRelation

CHUNK_ROWS = 10_000
KEY_RANGES = 100  # an integer key is split into this many ranges, and each is sampled
# Past this, even counting the rows would burden the server, and its own estimate is used.
COUNTED_ROWS = 50_000_000
ESTIMATES = {
    "postgresql": """
        SELECT reltuples FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = :schema AND relname = :name""",
    "mysql": """
        SELECT table_rows FROM information_schema.tables
        WHERE table_schema = COALESCE(NULLIF(:schema, ''), DATABASE()) AND table_name = :name""",
}

Chunks = Iterator[Sequence[Sequence[Any]]]


def select_rows(
    connection: sql.Connection,
    relation: DatabaseRelation,
    types: Mapping[str, Any],
    key: Sequence[str],
    limit: int,
) -> tuple[Chunks, int | None, tuple[str, ...]]:
    """At most `limit` rows, the table's number of rows if it has more, and notes on that."""
    # The columns are given no types, so that values arrive as the driver makes them.
    table = sql.table(relation.name, *map(sql.column, types), schema=relation.schema or None)
    ordered = sql.select(table).order_by(*(table.c[name] for name in key))
    estimate = _estimate(connection, relation)
    is_estimate = estimate > max(COUNTED_ROWS, limit)
    # Rounded to two digits, so that noise in the estimate seldom creates a new version.
    rows = int(float(f"{estimate:.2g}")) if is_estimate else _count(connection, table)
    if rows <= limit:
        return _chunks(connection, ordered), None, ()

    queries, drawn = [ordered.limit(limit)], "its first rows"
    if key and isinstance(types[key[0]], sql.Integer):
        queries = _range_queries(connection, ordered, table.c[key[0]], limit)
        drawn = "rows from across its primary key"
    note = f"Sampled: {drawn}. An update in place to any other row is unchecked."
    notes = (note, "The number of rows is the server's estimate.") if is_estimate else (note,)
    return chain.from_iterable(_chunks(connection, query) for query in queries), rows, notes


def _estimate(connection: sql.Connection, relation: DatabaseRelation) -> int:
    if query := ESTIMATES.get(connection.engine.name):
        names = {"schema": relation.schema, "name": relation.name}
        return int(connection.scalar(sql.text(query), names) or 0)
    return 0


def _count(connection: sql.Connection, table: sql.TableClause) -> int:
    return connection.scalar(sql.select(sql.func.count()).select_from(table)) or 0


def _range_queries(
    connection: sql.Connection, ordered: sql.Select[Any], key: sql.ColumnClause[Any], limit: int
) -> list[sql.Select[Any]]:
    """A query for the first rows of each equal range of the key, which its index can serve."""
    low, high = (connection.scalar(sql.select(end(key))) for end in (sql.func.min, sql.func.max))
    ranges = min(KEY_RANGES, limit)
    bounds = [low - 1 + (high - low + 1) * step // ranges for step in range(ranges + 1)]
    return [
        ordered.where(key.between(before + 1, last)).limit(limit // ranges)
        for before, last in pairwise(bounds)
    ]


def _chunks(connection: sql.Connection, query: sql.Select[Any]) -> Chunks:
    with connection.execute(query.execution_options(yield_per=CHUNK_ROWS)) as result:
        yield from result.partitions()
