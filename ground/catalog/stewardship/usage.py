"""Usage counts, rolled up on arrival. Events are not stored, so reads never slow with use."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache, partial
from heapq import nsmallest
from typing import Literal

from xxhash import xxh3_64_hexdigest

from ground.catalog.core.context import Context
from ground.catalog.core.names import candidates, resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.stewardship import USAGE_COUNTS, USAGE_TOTALS, StoredUsage
from ground.catalog.core.transaction import Transaction
from ground.catalog.search.hits import popularity
from ground.catalog.search.indexing import index_if_lagging
from ground.model.credentials import without_secrets
from ground.model.dataset import OWNER
from ground.model.errors import GroundError, LimitExceeded
from ground.model.page import Limit
from ground.model.usage import RecordedUses, Usage, UsageCount, Use
from ground.storage.ports import GraphStore

Facet = Literal["user", "script", "query"]
CountKey = tuple[str, Facet, str, tuple[str, ...]]  # dataset, facet, name, mentioned ids

MAX_USES = 100_000  # in one commit, which holds the write lock for about a second
MAX_QUERY_LENGTH = 2000
MAX_CONTACTS = 3


@operation("POST /usage", "writer", body="uses")
def record_usage(ctx: Context, uses: list[Use], dialect: str | None = None) -> RecordedUses:
    """Count queries and access events. A query's literals and comments are never stored."""
    if len(uses) > MAX_USES:
        raise LimitExceeded(f"A batch may have at most {MAX_USES:,} uses. Send it in parts.")
    times: dict[CountKey, list[datetime]] = defaultdict(list)
    keys_of, now, counted = _key_finder(ctx.store, dialect), datetime.now(UTC), 0
    for use in uses:
        time = use.time or now
        keys = list(keys_of(use))
        counted += bool(keys)
        for key in keys:
            times[key].append(time if time.tzinfo else time.replace(tzinfo=UTC))
    ctx.unrestricted().write(partial(_roll_up, times))
    index_if_lagging(ctx, lag=timedelta())
    return RecordedUses(counted, len(uses) - counted)


@operation("GET /datasets/{name}/usage")
def usage(ctx: Context, name: str, limit: Limit = 10) -> Usage:
    """Who uses a dataset, with which scripts and queries, and whom to ask about it."""
    id = resolve(ctx.store, name, "dataset").id

    def top(facet: Facet) -> tuple[UsageCount, ...]:
        counts = (stored.tally for _, stored in USAGE_COUNTS.scan(ctx.store, f"{id}\n{facet}\n"))
        return tuple(nsmallest(limit, counts, key=lambda each: (-each.count, each.name)))

    users, head = top("user"), ctx.store.latest([id]).get(id)
    owners = [str(head.tags[OWNER])] if head and OWNER in head.tags else []
    ask = tuple(dict.fromkeys([*owners, *(user.name for user in users)]))[:MAX_CONTACTS]
    return Usage(USAGE_TOTALS.get(ctx.store, id) or 0, users, top("script"), top("query"), ask)


def _key_finder(store: GraphStore, dialect: str | None) -> Callable[[Use], Iterator[CountKey]]:
    """A function from a use to the counts that it adds to. It caches names and parsed queries."""
    from ground.catalog.stewardship.query_normalisation import dialect_named, without_literals

    stripped = cache(partial(without_literals, dialect=dialect_named(dialect)))
    masked = cache(without_secrets)

    @cache
    def ids(name: str, type: str = "dataset") -> tuple[str, ...]:
        found = candidates(store, name, type)
        return (found[0].id,) if len(found) == 1 else ()

    @cache
    def read_by(query: str) -> tuple[str, ...]:
        return tuple(id for name in _tables_in(query, dialect) for id in ids(name))

    def count_keys(use: Use) -> Iterator[CountKey]:
        query = stripped(use.query) if use.query else ""
        used = {*(ids(use.dataset) if use.dataset else ()), *(read_by(query) if query else ())}
        for id in used:
            yield id, "user", use.user, ()
            if use.script:
                yield id, "script", masked(use.script), ids(use.script, "script")
            if query:
                yield id, "query", query[:MAX_QUERY_LENGTH], read_by(query)

    return count_keys


@lru_cache(maxsize=10_000)  # a long log comes in many batches, each with much the same queries
def _tables_in(query: str, dialect: str | None) -> tuple[str, ...]:
    from ground.lineage import sql_lineage

    try:
        flow = sql_lineage(query, dialect)
    except GroundError:
        return ()
    return (*flow.inputs, *flow.outputs)


def _roll_up(times: dict[CountKey, list[datetime]], tx: Transaction) -> None:
    keys = [f"{id}\n{facet}\n{xxh3_64_hexdigest(name.encode())}" for id, facet, name, _ in times]
    tx.load_records(USAGE_COUNTS, keys)
    totals: Counter[str] = Counter()
    for key, ((id, facet, name, mentions), when) in zip(keys, times.items(), strict=True):
        count, last = len(when), max(when)
        if facet == "user":
            totals[id] += count
        if stored := tx.get(USAGE_COUNTS, key):
            count, last = count + stored.tally.count, max(last, stored.tally.last)
        tx.put(USAGE_COUNTS, key, StoredUsage(UsageCount(name, count, last), mentions))
    _add_to_totals(tx, totals)


def _add_to_totals(tx: Transaction, added: Counter[str]) -> None:
    tx.load_records(USAGE_TOTALS, added)
    for id, count in added.items():
        before = tx.get(USAGE_TOTALS, id) or 0
        tx.put(USAGE_TOTALS, id, before + count)
        if popularity(before + count) != popularity(before):
            tx.touch(id)
