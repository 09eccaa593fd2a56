"""Keeping the joins that scripts make and sources declare, so that either end can find them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import product

from ground.catalog.core.names import names_of
from ground.catalog.core.records.related import JOINED, JOINS
from ground.catalog.core.records.stewardship import USAGE_COUNTS
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.name_resolution import References
from ground.model.match import KnownJoin
from ground.model.script_lineage import ScriptLineage
from ground.storage.ports import GraphStore


def joins_in(flow: ScriptLineage, references: References) -> tuple[KnownJoin, ...]:
    """A script's joins between datasets. Each is written one way, so that its uses add up."""
    tables, joins = {*flow.inputs, *flow.outputs}, []
    for join in (join for join in flow.joins if {join.left, join.right} <= tables):
        on = sorted((left.casefold(), right.casefold()) for left, right in join.on)
        for left, right in product(references.ids(join.left)[:1], references.ids(join.right)[:1]):
            back = right, left, tuple(sorted((b, a) for a, b in on))
            joins.append(KnownJoin(*min((left, right, tuple(on)), back), "code", uses=1))
    return tuple(joins)


def _logged_joins(store: GraphStore, id: str) -> Iterator[KnownJoin]:
    """The query history counts each "a.x = b.y". Those always used together make one join."""
    counted = [stored for _, stored in USAGE_COUNTS.scan(store, f"{id}\njoin\n")]
    names = names_of(store, {end for stored in counted for end in stored.mentions})
    together = defaultdict(list)
    for stored in counted:
        sides = stored.tally.name.split(" = ")
        columns = [
            side.removeprefix(f"{names[end]}.").casefold()
            for end in stored.mentions
            for side in sides
            if side.startswith(f"{names[end]}.")
        ]
        if len(columns) == len(stored.mentions) == 2:
            on = columns[0], columns[1]
            together[stored.mentions, stored.tally.count, stored.tally.last].append(on)
    for ((source, target), count, _), pairs in together.items():
        # A column that is used twice has two roles, as an origin and a destination do.
        is_one = all(len({*columns}) == len(pairs) for columns in zip(*pairs, strict=True))
        for join in [sorted(pairs)] if is_one else ([pair] for pair in pairs):
            yield KnownJoin(source, target, tuple(join), "query history", count)


def record_joins(tx: Transaction, origin: str, group: str, joins: Iterable[KnownJoin]) -> None:
    """Replace one group of the joins that the item `origin` states."""
    by_table = defaultdict(list)
    for join in dict.fromkeys(joins):
        for table in {join.source, join.target}:
            by_table[table].append(join)
    key = f"{origin}\n{group}"
    before = tx.get(JOINED, key) or []
    for gone in set(before).difference(by_table):
        tx.delete(JOINS, f"{gone}\n{key}")
    tx.load_records(JOINS, [f"{table}\n{key}" for table in by_table])
    for table, own in by_table.items():
        if tx.get(JOINS, f"{table}\n{key}") != tuple(own):
            tx.put(JOINS, f"{table}\n{key}", tuple(own))
    if by_table and sorted(by_table) != before:
        tx.put(JOINED, key, sorted(by_table))
    elif before and not by_table:
        tx.delete(JOINED, key)


def joins_of(store: GraphStore, ids: Collection[str]) -> list[KnownJoin]:
    """The known joins of some datasets. One that several origins make has all their uses."""
    uses: dict[KnownJoin, dict[str, int]] = defaultdict(dict)
    logged = dict.fromkeys(join for id in sorted(ids) for join in _logged_joins(store, id))
    for id in sorted(ids):
        for key, joins in JOINS.scan(store, f"{id}\n"):
            for join in joins:
                same = KnownJoin(join.source, join.target, join.on, join.basis)
                uses[same][key.partition("\n")[2]] = join.uses
    return [*logged] + [
        KnownJoin(join.source, join.target, join.on, join.basis, sum(by_origin.values()))
        for join, by_origin in uses.items()
    ]
