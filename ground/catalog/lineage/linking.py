"""Turning scripts and declared inputs into lineage edges between versions.

A producer is a script, or a dataset with declared inputs. It is linked again whenever it changes,
or a dataset that it may refer to does. Linking waits for the end of a crawl, so the order in which
things are crawled does not matter.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, repeat, takewhile

from more_itertools import chunked

from ground.catalog.core.context import Context
from ground.catalog.core.entries import content_history, modified
from ground.catalog.core.records.lineage import (
    LINK_STATES,
    MENTIONS,
    SCRIPT_LINKS,
    UNLINKED,
    LinkState,
    ScriptLinks,
)
from ground.catalog.core.records.names import NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.edges import TargetSpan, VersionRef, drop_edge, edge_key, put_edge
from ground.catalog.lineage.joins import record_joins
from ground.catalog.lineage.open_edges import MAX_CLOSED_INPUTS
from ground.catalog.lineage.script_plans import ScriptPlan, read_plan
from ground.catalog.lineage.workflows import store_workflow
from ground.model.dataset import INPUTS, OUTPUTS, QUERY, content_version
from ground.model.graph import Draft, Version
from ground.model.lineage import MODULE_VERSIONS, VIA_VERSION, links_in
from ground.model.names import PART, segments
from ground.model.script_lineage import STAR
from ground.storage.ports import GraphStore

PRODUCERS_PER_COMMIT = 50
MENTIONS_PER_QUERY = 15  # scanning this many costs less than one query for a word
MAX_VERSIONS_BACK = 100  # searched for the one that was current when an output was written


def queue_for_linking(tx: Transaction, source: str, id: str) -> None:
    """Note that an item changed, in the commit that changes it, so that no crash can lose it."""
    tx.put(UNLINKED, f"{source}\n{id}", tx.id)


def link_scripts(
    ctx: Context, source: str, then: Callable[[list[str]], None] = lambda _: None
) -> None:
    """Link the queued items of one source, and those that belong to no source.

    `then` gets their ids before they leave the queue, so that no crash can skip it.
    """
    ctx = ctx.unrestricted()
    queued = {k: v for at in {source, ""} for k, v in UNLINKED.scan(ctx.store, f"{at}\n")}
    arrived = [key.rpartition("\n")[2] for key in queued]
    producers = _affected_producers(ctx.store, arrived) if arrived else set()
    for batch in chunked(sorted(producers), PRODUCERS_PER_COMMIT):
        ctx.transact(partial(_link_all, batch))
    then(arrived)
    if queued:
        ctx.transact(partial(_dequeue, queued))


def _dequeue(queued: dict[str, str], tx: Transaction) -> None:
    tx.load_records(UNLINKED, queued)
    for key, value in queued.items():
        if tx.get(UNLINKED, key) == value:  # otherwise it was queued again meanwhile
            tx.delete(UNLINKED, key)


def _affected_producers(store: GraphStore, arrived: list[str]) -> set[str]:
    """The producers that have changed, and those that may refer to an item that has."""
    names = NAMES.many(store, arrived).values()
    producers = {named.id for named in names if named.type == "script"}
    producers.update(LINK_STATES.many(store, arrived))
    producers.update(id for id, head in store.latest(arrived).items() if _declares_lineage(head))
    full_names = {name for named in names for name in (named.name, named.name.partition(PART)[0])}
    last_words = {word for name in full_names for word in segments(name)[:1]}
    return producers | _producers_mentioning(store, last_words | {STAR})


def _producers_mentioning(store: GraphStore, words: set[str]) -> set[str]:
    """If the catalog has few mentions, one scan of them all replaces a query for each word."""
    scan_limit = MENTIONS_PER_QUERY * len(words)
    found = list(islice(MENTIONS.scan(store), scan_limit))
    if len(found) == scan_limit:
        found = [mention for word in words for mention in MENTIONS.scan(store, f"{word}\n")]
    return {id for key, id in found if key.rpartition("\n")[0] in words}


def _declares_lineage(version: Draft) -> bool:
    return any(key in version.tags for key in (INPUTS, OUTPUTS, QUERY))


def _link_all(producers: list[str], tx: Transaction) -> None:
    _prefetch(tx, producers)
    for id in producers:
        if head := tx.latest(id):
            _link(tx, head)


def _prefetch(tx: Transaction, producers: list[str]) -> None:
    """Load the producers' existing edges and their ends, since most will be needed again."""
    tx.load_records(LINK_STATES, producers)
    ids = [
        id for producer in producers for id in (tx.get(LINK_STATES, producer) or LinkState()).edges
    ]
    edges = tx.store.items(ids).values()
    tx.load_keys("lineage_edge", [edge.key for edge in edges])
    tx.load([*producers, *(end for edge in edges for end in (edge.source, edge.target) if end)])
    tx.load_heads()


def _link(tx: Transaction, head: Draft) -> None:
    before = tx.get(LINK_STATES, head.item) or LinkState()
    current = read_plan(tx, head, content_version(head))
    paired, written = {}, set()
    for output in sorted({target for _, target in current.pairs}):
        if made := next(content_history(tx.store, output), None):
            paired[output] = made.id
            if before.paired.get(output) != made.id:
                written |= _pair_versions(tx, current, made)
    edges = {_put_current_edge(tx, current, *pair) for pair in current.pairs}
    for id in sorted({*before.edges, *written} - edges):
        drop_edge(tx, id)

    for word in set(before.mentions) - current.mentions:
        tx.delete(MENTIONS, f"{word}\n{head.item}")
    for word in current.mentions.difference(before.mentions):
        tx.put(MENTIONS, f"{word}\n{head.item}", head.item)
    linked = LinkState(
        tuple(sorted(edges)), tuple(sorted(current.mentions)), before.paired | paired
    )
    tx.put(LINK_STATES, head.item, linked)
    record_joins(tx, head.item, "code", current.joins)
    if current.is_script and not head.removed:
        for past in _never_linked(tx, head):
            _store_links(tx, past, read_plan(tx, head, past.id))
        _store_links(tx, head, current)


def _never_linked(tx: Transaction, head: Draft) -> list[Version]:
    """A script's earlier versions that came from git history and were not linked, oldest first."""
    earlier = islice(content_history(tx.store, head.item), 1, None)
    return list(takewhile(lambda version: not tx.get(SCRIPT_LINKS, version.id), earlier))[::-1]


def _store_links(tx: Transaction, script: Draft, plan: ScriptPlan) -> None:
    tx.put(SCRIPT_LINKS, plan.version, ScriptLinks(plan.inputs, plan.outputs, plan.unresolved))
    store_workflow(tx, script, plan.flow)


def _pair_versions(tx: Transaction, current: ScriptPlan, made: Version) -> set[str]:
    """Record which versions of the script and its inputs made a new version of an output."""
    via = version_when_written(tx.store, current.head.item, made) if current.is_script else None
    ran = via.version if via and via.version else current.version
    plan = current if ran == current.version else read_plan(tx, current.head, ran)
    target = VersionRef(made.item, made.id)
    imported = (version_when_written(tx.store, id, made).version for id in plan.modules)
    modules = {MODULE_VERSIONS: list(filter(None, imported)) or None}
    inputs = {source: how for (source, output), how in plan.pairs.items() if output == made.item}
    spans: Iterator[TargetSpan] = repeat("closed")
    if via and plan is current and len(inputs) > MAX_CLOSED_INPUTS:
        spans = chain(["open"], repeat("extended"))
    edges = set()
    for (source, (how, links)), span in zip(inputs.items(), spans, strict=False):
        read = version_when_written(tx.store, source, made)
        edges.add(put_edge(tx, read, target, via, how, links, fed=True, span=span, more=modules))
    return edges


def version_when_written(
    store: GraphStore, id: str, made: Version, known: int | None = None
) -> VersionRef:
    """The version of an input or a script that was current when `made` was written.

    The next version is given as `other`, since the times of copied files can mislead. If every
    version is newer than `made`, the oldest is a guess, and is also given as `other`. Versions from
    after commit `known` are ignored.
    """
    written, later = modified(made), None
    versions = (v for v in content_history(store, id) if known is None or v.commit <= known)
    for version in islice(versions, MAX_VERSIONS_BACK):
        changed = modified(version)
        if written is None or changed is None or changed <= written:
            return VersionRef(id, version.id, later)
        later = version.id
    return VersionRef(id, later, later)


def _put_current_edge(tx: Transaction, current: ScriptPlan, source: str, target: str) -> str:
    """Make an edge match the producer's current text, whether or not that has been run."""
    via = VersionRef(current.head.item, current.version) if current.is_script else None
    how, links = current.pairs[source, target]
    edge = tx.find("lineage_edge", edge_key(source, target, via.id if via else None))
    head = tx.latest(edge.id) if edge else None
    if head is None or head.removed:
        return put_edge(tx, VersionRef(source), VersionRef(target), via, how, links, fed=False)
    is_same_text = head.tags.get(VIA_VERSION) == (via.version if via else None)
    if is_same_text and links_in(head.tags) == links:
        return head.item
    read, made = (span.first if span else None for span in (head.source, head.target))
    return put_edge(
        tx, VersionRef(source, read), VersionRef(target, made), via, how, links, fed=False
    )
