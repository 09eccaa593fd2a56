"""Loading query logs, and showing who uses a dataset."""

from datetime import timedelta
from functools import partial
from heapq import nsmallest

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.stewardship import USAGE_COUNTS, USAGE_TOTALS
from ground.catalog.lineage.label_propagation import propagate_labels
from ground.catalog.lineage.linking import link_scripts
from ground.catalog.search.indexing import index_if_lagging
from ground.model.dataset import OWNER
from ground.model.errors import LimitExceeded
from ground.model.page import Limit
from ground.model.usage import Facet, RecordedUses, Usage, UsageCount, Use

MAX_USES = 100_000  # in one commit, which holds the write lock for about a second
MAX_CONTACTS = 3


@operation("POST /usage", "writer", body="uses")
def record_usage(ctx: Context, uses: list[Use], dialect: str | None = None) -> RecordedUses:
    """Count queries and access events, and learn lineage from the queries that write a table.

    A query's literals and comments are never stored.
    """
    from ground.catalog.integrations.query_history.logged_scripts import record_logged_scripts
    from ground.catalog.integrations.query_history.normalisation import normalised
    from ground.catalog.integrations.query_history.usage_counts import add_counts, count_uses

    if len(uses) > MAX_USES:
        raise LimitExceeded(f"A batch may have at most {MAX_USES:,} uses. Send it in parts.")
    uses = normalised([use for use in uses if use.count > 0], dialect)
    counts, counted = count_uses(ctx.store, uses, dialect)
    if record_logged_scripts(ctx, uses, dialect):
        link_scripts(ctx, "")
        propagate_labels(ctx)
    ctx.unrestricted().write(partial(add_counts, counts))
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
    total = USAGE_TOTALS.get(ctx.store, id) or 0
    return Usage(total, users, top("script"), top("query"), ask, top("join"))
