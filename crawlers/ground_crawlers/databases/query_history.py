"""Reading a server's own log of queries, from where the last crawl stopped."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from ground.model.usage import Use
from ground_crawlers.databases.engines import COMMENT

FIRST_DAYS = 6  # Snowflake's function refuses to look back a week

Query = Callable[[str], Sequence[Sequence[Any]]]
LoggedQuery = Sequence[Any]  # when it ended, its user, its session and its text

PG_EXTENSION = """
    SELECT extnamespace::regnamespace::text
    FROM pg_extension WHERE extname = 'pg_stat_statements'"""
PG_STATEMENTS = """
    SELECT userid || ' ' || queryid, pg_get_userbyid(userid), min(query), sum(calls)
    FROM {schema}.pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND queryid IS NOT NULL AND query !~ '\\m(pg_catalog|information_schema)\\M'
    GROUP BY userid, queryid ORDER BY min(query)"""


def history_start(cursor: str) -> datetime:
    """The time after which a log that has times is to be read."""
    earliest = datetime.now(UTC) - timedelta(days=FIRST_DAYS)
    return max(earliest, datetime.fromisoformat(cursor).astimezone(UTC)) if cursor else earliest


def timed_history(logged: Sequence[LoggedQuery], since: datetime) -> tuple[list[Use], str]:
    """Others' uses among the queries that ended after `since`, and the next cursor."""
    uses = [
        Use(user or "unknown", ended, query=sql, session=session and str(session))
        for ended, user, session, sql in logged
        if sql and COMMENT not in sql
    ]
    return uses, max((row[0] for row in logged), default=since).isoformat()


def counted_history(query: Query, cursor: str) -> tuple[list[Use], str]:
    """pg_stat_statements has no times, but counts each statement's calls. So does the cursor."""
    installed = query(PG_EXTENSION)
    rows = query(PG_STATEMENTS.format(schema=installed[0][0])) if installed else ()
    rows = [row for row in rows if COMMENT not in row[2]]
    before = json.loads(cursor or "{}")
    uses = []
    for key, user, sql, calls in rows:
        new = int(calls) - before.get(key, 0)
        uses.append(Use(user, query=sql, count=new if new >= 0 else int(calls)))  # it was reset
    if not any(use.count for use in uses):
        return [], cursor
    return uses, json.dumps({key: int(calls) for key, _, _, calls in rows})
