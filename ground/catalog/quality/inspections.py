"""Handing out second reads to whoever can reach the data, and storing what they find."""

from collections.abc import Mapping, Sequence

from ground.catalog.context import Context
from ground.catalog.governance.evidence import mask_of
from ground.catalog.governance.withholding import WITHHELD
from ground.catalog.ingest.recording import SEEN
from ground.catalog.operation import operation
from ground.catalog.quality.reviews import RULES, amend
from ground.catalog.quality.waiting import NOTICED, UNINSPECTED, Doubt, notice, waiting_key
from ground.catalog.transaction import Transaction
from ground.model.dataset import NAME, URI, content_version
from ground.model.discrepancy import Group
from ground.model.graph import Draft
from ground.model.names import PART
from ground.model.page import Page
from ground.model.review import Inspected, Inspection, Place, Reference, Rules
from ground.storage.ports import GraphStore


@operation("GET /inspections", "writer")
def inspections(ctx: Context, source: str) -> Page[Inspection]:
    """The datasets of a source that a crawl should read again, for pins and references."""
    waiting = {
        key.partition("\n")[2]: doubts for key, doubts in UNINSPECTED.scan(ctx.store, f"{source}\n")
    }
    for id in WITHHELD.many(ctx.store, waiting):  # the crawl that withholds them will read them
        del waiting[id]
    ids = {*waiting, *(doubt.target for doubts in waiting.values() for doubt in doubts)}
    heads = {id: head for id, head in ctx.store.latest(ids).items() if not head.removed}
    return Page(_inspection(ctx.store, heads, id, waiting[id]) for id in waiting if id in heads)


@operation("POST /inspections", "writer")
def finish_inspections(ctx: Context, source: str, results: list[Inspected]) -> dict[str, int]:
    """Store what second reads found. Returns the counts that have changed late in this crawl."""

    def store(tx: Transaction) -> None:
        tx.load([result.dataset for result in results])
        for result in results:
            head = tx.latest(result.dataset) if tx.known("node", result.dataset) else None
            if head and NAME in head.tags and content_version(head) == result.version:
                _store(tx, head, result)

    def take_notices(tx: Transaction) -> dict[str, int]:
        notices = dict(NOTICED.scan(tx.store, f"{source}\n"))
        for key in notices:
            tx.delete(NOTICED, key)
        return dict(notices.values())

    ctx.upkeep(store)
    return ctx.upkeep(take_notices)


def _store(tx: Transaction, head: Draft, result: Inspected) -> None:
    def outdated(group: Group) -> bool:
        checked = group.kind == "reference" and (group.column, group.cause) in result.checked
        return checked or group.kind == "expectation"

    found = mask_of(tx, head.item).findings(result.findings)
    notice(tx, head, amend(tx, head, outdated, found))
    tx.delete(UNINSPECTED, waiting_key(head))


def _inspection(
    store: GraphStore, heads: Mapping[str, Draft], id: str, doubts: Sequence[Doubt]
) -> Inspection:
    references = tuple(
        Reference(doubt.column, _place(store, heads[doubt.target]), doubt.key, doubt.confidence)
        for doubt in doubts
        if doubt.target in heads
    )
    pins = (RULES.get(store, id) or Rules()).pins
    return Inspection(_place(store, heads[id]), content_version(heads[id]), pins, references)


def _place(store: GraphStore, head: Draft) -> Place:
    name, uri = head.tags[NAME], head.tags.get(URI, "")
    for file, seen in SEEN.many(store, {uri, uri.rpartition(PART)[0]} - {""}).items():
        for part, id in seen.parts.items():
            if id == head.item:
                return Place(id, name, file, part, seen.stamp)
    return Place(head.item, name, uri)
