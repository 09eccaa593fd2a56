"""Turning scripts, and what people declared, into lineage edges between versions.

A maker is a script, or a dataset with declared inputs. It is linked again whenever it changes, or
a dataset that it may refer to does. That waits for the end of a crawl, so order does not matter.
"""

from functools import partial
from itertools import islice, takewhile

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
from ground.catalog.lineage.edges import VersionRef, drop_edge, edge_key, put_edge
from ground.catalog.lineage.script_plans import ScriptPlan, read_plan
from ground.catalog.lineage.workflows import keep_workflow
from ground.model.dataset import INPUTS, OUTPUTS, content_version
from ground.model.graph import Draft, Version
from ground.model.lineage import VIA_VERSION, links_in
from ground.model.names import PART, segments
from ground.model.script_lineage import STAR
from ground.storage.ports import GraphStore

MAKERS_AT_ONCE = 50
MENTIONS_A_TRIP = 15  # reading this many in a row costs less than asking about one word
VERSIONS_BACK = 100  # how far to look for the version that was there when an output was written


def queue_for_linking(tx: Transaction, source: str, id: str) -> None:
    """Note that an item changed, in the commit that changes it, so that no crash can lose it."""
    tx.put(UNLINKED, f"{source}\n{id}", tx.id)


def link_scripts(ctx: Context, source: str) -> None:
    """Link all that has arrived from one source, and from none."""
    ctx = ctx.unrestricted()
    queued = {k: v for at in {source, ""} for k, v in UNLINKED.scan(ctx.store, f"{at}\n")}
    if not queued:
        return
    makers = sorted(_makers(ctx.store, [key.rpartition("\n")[2] for key in queued]))
    for start in range(0, len(makers), MAKERS_AT_ONCE):
        ctx.transact(partial(_link_all, makers[start : start + MAKERS_AT_ONCE]))
    ctx.transact(partial(_dequeue, queued))


def _dequeue(queued: dict[str, str], tx: Transaction) -> None:
    tx.load_records(UNLINKED, queued)
    for key, value in queued.items():
        if tx.get(UNLINKED, key) == value:  # or it has changed again since
            tx.delete(UNLINKED, key)


def _makers(store: GraphStore, arrived: list[str]) -> set[str]:
    """Those that have arrived, and those that may refer to what has."""
    names = NAMES.many(store, arrived).values()
    makers = {named.id for named in names if named.type == "script"}
    makers.update(LINK_STATES.many(store, arrived))
    makers.update(id for id, head in store.latest(arrived).items() if _declares(head))
    wholes = {name for named in names for name in (named.name, named.name.partition(PART)[0])}
    last_words = {word for name in wholes for word in segments(name)[:1]}
    return makers | mentioning(store, last_words | {STAR})


def mentioning(store: GraphStore, words: set[str]) -> set[str]:
    """The makers that mention any of these. Where mentions are few, all are read in one go."""
    few = MENTIONS_A_TRIP * len(words)
    found = list(islice(MENTIONS.scan(store), few))
    if len(found) == few:
        found = [mention for word in words for mention in MENTIONS.scan(store, f"{word}\n")]
    return {id for key, id in found if key.rpartition("\n")[0] in words}


def _declares(version: Draft) -> bool:
    return INPUTS in version.tags or OUTPUTS in version.tags


def _link_all(makers: list[str], tx: Transaction) -> None:
    _prefetch(tx, makers)
    for id in makers:
        if head := tx.latest(id):
            _link(tx, head)


def _prefetch(tx: Transaction, makers: list[str]) -> None:
    """A maker that is linked again mostly has the edges that it had, between the same datasets."""
    tx.load_records(LINK_STATES, makers)
    ids = [id for maker in makers for id in (tx.get(LINK_STATES, maker) or LinkState()).edges]
    edges = tx.store.items(ids).values()
    tx.load_keys("lineage_edge", [edge.key for edge in edges])
    tx.load([*makers, *(end for edge in edges for end in (edge.source, edge.target) if end)])
    tx.load_heads()


def _link(tx: Transaction, head: Draft) -> None:
    before = tx.get(LINK_STATES, head.item) or LinkState()
    now = read_plan(tx, head, content_version(head))
    paired, written = {}, set()
    for output in sorted({target for _, target in now.pairs}):
        if made := next(content_history(tx.store, output), None):
            paired[output] = made.id
            if before.paired.get(output) != made.id:
                written |= _pair(tx, now, made)
    edges = {_present(tx, now, *pair) for pair in now.pairs}
    for id in sorted({*before.edges, *written} - edges):
        drop_edge(tx, id)

    for word in set(before.mentions) - now.mentions:
        tx.delete(MENTIONS, f"{word}\n{head.item}")
    for word in now.mentions.difference(before.mentions):
        tx.put(MENTIONS, f"{word}\n{head.item}", head.item)
    linked = LinkState(tuple(sorted(edges)), tuple(sorted(now.mentions)), before.paired | paired)
    tx.put(LINK_STATES, head.item, linked)
    if now.is_script and not head.removed:
        for past in _never_linked(tx, head):
            _keep_links(tx, past, read_plan(tx, head, past.id))
        _keep_links(tx, head, now)


def _never_linked(tx: Transaction, head: Draft) -> list[Version]:
    """The texts, oldest first, that were already in the past when git brought them."""
    earlier = islice(content_history(tx.store, head.item), 1, None)
    return list(takewhile(lambda version: not tx.get(SCRIPT_LINKS, version.id), earlier))[::-1]


def _keep_links(tx: Transaction, script: Draft, plan: ScriptPlan) -> None:
    tx.put(SCRIPT_LINKS, plan.version, ScriptLinks(plan.inputs, plan.outputs, plan.unresolved))
    keep_workflow(tx, script, plan.flow)


def _pair(tx: Transaction, now: ScriptPlan, made: Version) -> set[str]:
    """Record which versions of the script and its inputs made a new version of an output."""
    via = as_written(tx.store, now.head.item, made) if now.is_script else None
    ran = via.version if via and via.version else now.version
    plan = now if ran == now.version else read_plan(tx, now.head, ran)
    target = VersionRef(made.item, made.id)
    return {
        put_edge(tx, as_written(tx.store, source, made), target, via, *how_and_links, fed=True)
        for (source, output), how_and_links in plan.pairs.items()
        if output == made.item
    }


def as_written(store: GraphStore, id: str, made: Version, known: int | None = None) -> VersionRef:
    """The version of an input or a script that was there when `made` was written.

    One that was changed later is only the `other`: it is not to blame, but the times of copied
    files can mislead. If all were changed later, the first is a guess, and its own other.
    Versions from after commit `known` are left out.
    """
    written, later = modified(made), None
    versions = (v for v in content_history(store, id) if known is None or v.commit <= known)
    for version in islice(versions, VERSIONS_BACK):
        changed = modified(version)
        if written is None or changed is None or changed <= written:
            return VersionRef(id, version.id, later)
        later = version.id
    return VersionRef(id, later, later)


def _present(tx: Transaction, now: ScriptPlan, source: str, target: str) -> str:
    """Make an edge say what the maker's present text says, whether or not that has been run."""
    via = VersionRef(now.head.item, now.version) if now.is_script else None
    how, links = now.pairs[source, target]
    edge = tx.find("lineage_edge", edge_key(source, target, via.id if via else None))
    head = tx.latest(edge.id) if edge else None
    if head is None or head.removed:
        return put_edge(tx, VersionRef(source), VersionRef(target), via, how, links, fed=False)
    if (
        head.tags.get(VIA_VERSION) == (via.version if via else None)
        and links_in(head.tags) == links
    ):
        return head.item
    read, made = (span.first if span else None for span in (head.source, head.target))
    return put_edge(
        tx, VersionRef(source, read), VersionRef(target, made), via, how, links, fed=False
    )
