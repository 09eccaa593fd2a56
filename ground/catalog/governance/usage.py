"""Usage, rolled up as it arrives. No event is kept, so no other read slows."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from heapq import nsmallest
from typing import Literal

from xxhash import xxh3_64_hexdigest

from ground.catalog.context import Context
from ground.catalog.entries import USES
from ground.catalog.names import candidates, resolve
from ground.catalog.operation import operation
from ground.catalog.records import Space
from ground.catalog.search.indexing import keep_up, popularity
from ground.catalog.transaction import Transaction
from ground.model.credentials import without_secrets
from ground.model.dataset import OWNER
from ground.model.errors import GroundError
from ground.model.page import Limit
from ground.model.usage import Counted, Tally, Usage, Use
from ground.storage.ports import GraphStore

Facet = Literal["user", "script", "query"]
Place = tuple[str, Facet, str, tuple[str, ...]]  # a dataset, and a tally's facet, name and mentions

LONGEST_QUERY = 2000
ASKED = 3


@dataclass(frozen=True, slots=True)
class _Kept:
    """With the ids of all that a tally's name tells of, by which access rules hide it."""

    tally: Tally
    mentions: tuple[str, ...]


TALLIES = Space("usage", _Kept)  # by dataset, facet and the hash of the name


@operation("POST /usage", "writer", body="uses")
def record_usage(ctx: Context, uses: list[Use], dialect: str | None = None) -> Counted:
    """Count queries and access events. A query's literals and comments are never stored."""
    counts: Counter[Place] = Counter()
    lasts: dict[Place, datetime] = {}
    places_of, now, counted = _placer(ctx.store, dialect), datetime.now(UTC), 0
    for use in uses:
        time = use.time.replace(tzinfo=use.time.tzinfo or UTC) if use.time else now
        places = list(places_of(use))
        counted += bool(places)
        counts.update(places)
        lasts |= {place: max(time, lasts.get(place, time)) for place in places}
    ctx.unrestricted().write(lambda tx: _roll_up(tx, counts, lasts))
    keep_up(ctx, lag=timedelta())
    return Counted(counted, len(uses) - counted)


@operation("GET /datasets/{name}/usage")
def usage(ctx: Context, name: str, limit: Limit = 10) -> Usage:
    """Who uses a dataset, with which scripts and queries, and whom to ask about it."""
    id = resolve(ctx.store, name, "dataset").id

    def most(facet: Facet) -> tuple[Tally, ...]:
        tallies = (kept.tally for _, kept in TALLIES.scan(ctx.store, f"{id}\n{facet}\n"))
        return tuple(nsmallest(limit, tallies, key=lambda tally: (-tally.count, tally.name)))

    users, head = most("user"), ctx.store.latest([id]).get(id)
    owners = [str(head.tags[OWNER])] if head and OWNER in head.tags else []
    ask = tuple(dict.fromkeys([*owners, *(user.name for user in users)]))[:ASKED]
    return Usage(USES.get(ctx.store, id) or 0, users, most("script"), most("query"), ask)


def _placer(store: GraphStore, dialect: str | None) -> Callable[[Use], Iterator[Place]]:
    """From a use to the tallies that it adds to. Each name and each query is worked out once."""
    from ground.catalog.governance.literals import dialect_named, without_literals
    from ground.lineage import sql_lineage

    grammar = dialect_named(dialect)

    @cache
    def ids(name: str, type: str = "dataset") -> tuple[str, ...]:
        found = candidates(store, name, type)
        return (found[0].id,) if len(found) == 1 else ()

    @cache
    def read_by(query: str) -> tuple[str, ...]:
        try:
            flow = sql_lineage(query, dialect)
        except GroundError:
            return ()
        return tuple(id for name in (*flow.inputs, *flow.outputs) for id in ids(name))

    def places(use: Use) -> Iterator[Place]:
        query = without_literals(use.query, grammar) if use.query else ""
        used = {*(ids(use.dataset) if use.dataset else ()), *(read_by(query) if query else ())}
        for id in used:
            yield id, "user", use.user, ()
            if use.script:
                yield id, "script", without_secrets(use.script), ids(use.script, "script")
            if query:
                yield id, "query", query[:LONGEST_QUERY], read_by(query)

    return places


def _roll_up(tx: Transaction, counts: Counter[Place], lasts: dict[Place, datetime]) -> None:
    keys = {
        place: f"{place[0]}\n{place[1]}\n{xxh3_64_hexdigest(place[2].encode())}" for place in counts
    }
    tx.load_records(TALLIES, keys.values())
    totals: Counter[str] = Counter()
    for place, count in counts.items():
        id, facet, name, mentions = place
        totals[id] += count if facet == "user" else 0
        kept = tx.get(TALLIES, keys[place])
        old = kept.tally if kept else Tally(name, 0, lasts[place])
        tally = Tally(name, old.count + count, max(old.last, lasts[place]))
        tx.put(TALLIES, keys[place], _Kept(tally, mentions))
    _add_up(tx, totals)


def _add_up(tx: Transaction, added: Counter[str]) -> None:
    tx.load_records(USES, added)
    for id, count in added.items():
        before = tx.get(USES, id) or 0
        tx.put(USES, id, before + count)
        if popularity(before + count) != popularity(before):
            tx.touch(id)
