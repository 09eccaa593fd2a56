"""Row checks: a second read of a table, by a client that can reach it, for pins and orphans."""

from collections.abc import Mapping, Sequence

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.ingest import SEEN
from ground.catalog.core.records.privacy import QUARANTINED
from ground.catalog.core.records.quality import (
    LATE_COUNTS,
    ROW_CHECK_QUEUE,
    RULES,
    SuspectedOrphans,
)
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.masking_gate import mask_of
from ground.catalog.quality.queues import queue_key, report_late_count
from ground.catalog.quality.suppressions import amend
from ground.model.dataset import NAME, URI, content_version
from ground.model.discrepancy import DiscrepancyGroup
from ground.model.graph import Draft
from ground.model.names import PART
from ground.model.page import Page
from ground.model.quality_rules import (
    ForeignKeyCheck,
    RowCheckRequest,
    RowCheckResult,
    Rules,
    TableLocation,
)
from ground.storage.ports import GraphStore


@operation("GET /inspections", "writer")
def pending_row_checks(ctx: Context, source: str) -> Page[RowCheckRequest]:
    """The datasets of a source that a crawl should read again, for pins and references."""
    waiting = {
        key.partition("\n")[2]: suspected
        for key, suspected in ROW_CHECK_QUEUE.scan(ctx.store, f"{source}\n")
    }
    for id in QUARANTINED.many(ctx.store, waiting):  # the crawl that quarantined them will do it
        del waiting[id]
    ids = {*waiting, *(orphans.target for suspected in waiting.values() for orphans in suspected)}
    heads = {id: head for id, head in ctx.store.latest(ids).items() if not head.removed}
    return Page(_request(ctx.store, heads, id, waiting[id]) for id in waiting if id in heads)


@operation("POST /inspections", "writer")
def finish_row_checks(ctx: Context, source: str, results: list[RowCheckResult]) -> dict[str, int]:
    """Store what second reads found. Returns the counts that have changed late in this crawl."""

    def store(tx: Transaction) -> None:
        tx.load([result.dataset for result in results])
        for result in results:
            head = tx.latest(result.dataset) if tx.known("node", result.dataset) else None
            if head and NAME in head.tags and content_version(head) == result.version:
                _store_result(tx, head, result)

    def take_late_counts(tx: Transaction) -> dict[str, int]:
        counts = dict(LATE_COUNTS.scan(tx.store, f"{source}\n"))
        for key in counts:
            tx.delete(LATE_COUNTS, key)
        return dict(counts.values())

    ctx.transact(store)
    return ctx.transact(take_late_counts)


def _store_result(tx: Transaction, head: Draft, result: RowCheckResult) -> None:
    def outdated(group: DiscrepancyGroup) -> bool:
        checked = group.kind == "reference" and (group.column, group.cause) in result.checked
        return checked or (group.kind, group.cause) == ("expectation", "")  # a pin

    found = mask_of(tx, head.item).summary(result.findings)
    report_late_count(tx, head, amend(tx, head, outdated, found))
    tx.delete(ROW_CHECK_QUEUE, queue_key(head))


def _request(
    store: GraphStore, heads: Mapping[str, Draft], id: str, suspected: Sequence[SuspectedOrphans]
) -> RowCheckRequest:
    references = tuple(
        ForeignKeyCheck(
            orphans.column,
            table_location(store, heads[orphans.target]),
            orphans.key,
            orphans.confidence,
        )
        for orphans in suspected
        if orphans.target in heads
    )
    pins = (RULES.get(store, id) or Rules()).pins
    return RowCheckRequest(
        table_location(store, heads[id]), content_version(heads[id]), pins, references
    )


def table_location(store: GraphStore, head: Draft) -> TableLocation:
    name, uri = head.tags[NAME], head.tags.get(URI, "")
    for file, seen in SEEN.many(store, {uri, uri.rpartition(PART)[0]} - {""}).items():
        for part, id in seen.parts.items():
            if id == head.item:
                return TableLocation(id, name, file, part, seen.stamp)
    return TableLocation(head.item, name, uri)
