"""Usage counts, rolled up on arrival. Events are not stored, so reads never slow with use."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from xxhash import xxh3_64_hexdigest

from ground.catalog.core.names import candidates
from ground.catalog.core.records.stewardship import USAGE_COUNTS, USAGE_TOTALS, StoredUsage
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.query_history.parsed_queries import joins_in, tables_in
from ground.catalog.lineage.name_resolution import tables_by_uri
from ground.catalog.search.hits import popularity
from ground.model.credentials import without_secrets
from ground.model.names import NamedItem
from ground.model.usage import Facet, UsageCount, Use
from ground.storage.ports import GraphStore

CountKey = tuple[str, Facet, str, tuple[str, ...]]  # dataset, facet, name, mentioned ids
UsageCounts = dict[CountKey, tuple[int, datetime]]  # with the time of the last use

MAX_QUERY_LENGTH = 2000


def count_uses(
    store: GraphStore, uses: Sequence[Use], dialect: str | None, source: str | None = None
) -> tuple[UsageCounts, int]:
    """The counts to add for normalised uses, and how many of the uses named a known dataset.

    With a `source`, a name means a dataset in it.
    """
    keys_of, now = _key_finder(store, dialect, source), datetime.now(UTC)
    counts: UsageCounts = {}
    matched = 0
    for use in uses:
        time = use.time or now
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        keys = keys_of(use.user, use.dataset, use.query, use.script) if use.count > 0 else ()
        matched += bool(keys)
        for key in keys:
            count, last = counts.get(key, (0, time))
            counts[key] = count + use.count, max(last, time)
    return counts, matched


def _key_finder(
    store: GraphStore, dialect: str | None, source: str | None
) -> Callable[[str, str | None, str | None, str | None], list[CountKey]]:
    """A cached function from a use to the counts that it adds to."""

    @cache
    def named(name: str, type: str = "dataset") -> NamedItem | None:
        found = [each for each in candidates(store, name, type) if each.state != "mentioned"]
        found = found or (tables_by_uri(store, name) if type == "dataset" else [])
        found = [each for each in found if source is None or each.name.startswith(f"{source}/")]
        return found[0] if len(found) == 1 else None

    def ids(*names: str | None, type: str = "dataset") -> tuple[str, ...]:
        return tuple(found.id for name in names if name and (found := named(name, type)))

    def joins(query: str) -> Iterator[CountKey]:
        for sides in joins_in(query, dialect):
            known = [(found, column) for table, column in sides if (found := named(table))]
            if len(known) == 2:
                text = " = ".join(sorted(f"{table.name}.{column}" for table, column in known))
                both = tuple(sorted(table.id for table, _ in known))
                yield from ((id, "join", text, both) for id in both)

    @cache
    def keys(user: str, dataset: str | None, query: str | None, by: str | None) -> list[CountKey]:
        inputs, outputs = tables_in(query, dialect) if query else ((), ())
        in_query = ids(*inputs, *outputs)
        found = list(joins(query)) if query and len(in_query) > 1 else []
        for id in {*ids(dataset), *in_query}:
            found.append((id, "user", user, ()))
            if by:
                found.append((id, "script", without_secrets(by), ids(by, type="script")))
            if query:
                found.append((id, "query", query[:MAX_QUERY_LENGTH], in_query))
        return found

    return keys


def add_counts(counts: UsageCounts, tx: Transaction) -> None:
    keys = [f"{id}\n{facet}\n{xxh3_64_hexdigest(name.encode())}" for id, facet, name, _ in counts]
    tx.load_records(USAGE_COUNTS, keys)
    totals: Counter[str] = Counter()
    for key, ((id, facet, name, mentions), (count, last)) in zip(keys, counts.items(), strict=True):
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
