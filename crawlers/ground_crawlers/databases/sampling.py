"""Sampling a table for a source that sets `sample_rows`. One table always gives the same rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import sqlalchemy as sql

KEY_RANGES = 100  # an integer key is split into this many ranges, and each is sampled
# Past this, even counting the rows would burden the server, and its own estimate is used.
COUNTED_ROWS = 50_000_000


def sample_queries(
    connection: sql.Connection, ordered: sql.Select[Any], integer_key: str | None, limit: int
) -> tuple[Sequence[sql.Select[Any]], str]:
    """Queries for at most `limit` of the rows that `ordered` selects, and a note on them.

    With a key, they take the first rows of each equal range of it, which its index can serve.
    """
    note = "Sampled: {}. An update in place to any other row is unchecked."
    if integer_key is None:
        return [ordered.limit(limit)], note.format("its first rows")
    key: sql.ColumnClause[int] = sql.literal_column(integer_key)
    ends = ordered.with_only_columns(sql.func.min(key), sql.func.max(key)).order_by(None)
    low, high = map(int, connection.execute(ends).one())
    ranges = min(KEY_RANGES, limit)
    bounds = [low - 1 + (high - low + 1) * step // ranges for step in range(ranges + 1)]
    queries = [
        ordered.where(key.between(before + 1, last)).limit(limit // ranges)
        for before, last in pairwise(bounds)
    ]
    return queries, note.format("rows from across its primary key")


def rounded(estimate: int) -> int:
    """To two digits, so that noise in an estimate seldom creates a new version."""
    return int(float(f"{estimate:.2g}"))
