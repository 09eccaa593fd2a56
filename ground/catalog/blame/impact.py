"""What depends on something, what holds data from a bad version, and what must be rebuilt."""

from collections import defaultdict
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.lineage import SCRIPT_LINKS
from ground.catalog.lineage.traversal import Hop, known_column, walk
from ground.catalog.metamodel.items import locate, version_at
from ground.model.blame import Dependent, Impact
from ground.model.dataset import content_version
from ground.model.graph import Item, Version
from ground.model.lineage import FED, VIA, VIA_VERSION, Place, links_from, links_in
from ground.model.page import Limit
from ground.model.script_lineage import STAR
from ground.storage.ports import GraphStore


@operation("GET /datasets/{name}/impact")
def impact(
    ctx: Context,
    name: str,
    column: str | None = None,
    version: str | None = None,
    limit: Limit = 10_000,
) -> Impact:
    """All that depends on a dataset, a column or a script, in the order in which to rebuild it.

    Each says whether its present data was made from `version`, by default the newest.
    """
    item, evidence = locate(ctx.store, name), HistoryLoader(ctx.store)
    asked = content_version(version_at(ctx, item.id, name, None, version)) if item.heads else None
    if column is not None:
        column = known_column(ctx.store, item, name, column)
    into: dict[str, list[Hop]] = defaultdict(list)
    for level in walk(ctx.store, item, column, "downstream", indirect=True):
        for crossing in level:
            into[crossing.far("downstream")[0]].append(crossing)
        if len(into) > limit:
            break
    into.pop(item.id, None)

    tainted = _made_from(ctx.store, item, asked, column) if asked else set()
    evidence.expect_items(into)
    dependents: dict[str, Dependent] = {}
    for id in _rebuild_order(evidence, into):
        made = evidence.newest(id)
        inputs = [dependents[c.edge.source] for c in into[id] if c.edge.source in dependents]
        columns = [crossing.far("downstream")[1] for crossing in into[id]]
        scripts = filter(None, (crossing.version.tags.get(VIA) for crossing in into[id]))
        dependents[id] = Dependent(
            id,
            evidence.name(id),
            made.id if made else None,
            columns=() if None in columns else tuple(sorted(set(filter(None, columns)))),
            via=tuple(sorted(set(map(evidence.name, scripts)))),
            tainted=made is not None and made.id in tainted,
            stale=any(one.stale for one in inputs)
            or (made is not None and is_stale(evidence, made)),
        )
    start = Place(item.id, evidence.name(item.id), column, asked)
    return Impact(start, tuple(dependents.values())[:limit], partial=len(dependents) > limit)


def is_stale(evidence: HistoryLoader, made: Version) -> bool:
    """Whether an input or the script has changed since a version was written."""
    return any(overtaken(evidence, made, feed) for feed in evidence.feeds(made))


def overtaken(evidence: HistoryLoader, made: Version, feed: RunInput) -> list[Version]:
    """The newer versions of a feed's input and script, that no making has used.

    An output that was written again and came out the same has no new version, but is not stale.
    """
    newer = []
    for id, used in ((feed.source, feed.read), (feed.via, feed.ran)):
        newest = evidence.newest(id) if id else None
        if (
            newest
            and newest.id not in (used, made.id)
            and not evidence.remade_since(made.id, newest)
        ):
            newer.append(newest)
    return newer


def _made_from(store: GraphStore, item: Item, version: str, column: str | None) -> set[str]:
    """Every version that holds data from this one, or that this version of a script made."""
    frontier: set[tuple[str, str | None]] = {(version, column)}
    if item.type == "script":
        frontier = {(id, None) for id in _outputs_of(store, item, version)}
    reached = set(frontier)
    while frontier:
        columns = defaultdict(set)
        for id, name in frontier:
            columns[id].add(name)
        frontier = {
            (state.target.first, name)
            for state in store.edge_versions("source", columns)
            if state.source and state.target and state.tags.get(FED, VIA not in state.tags)
            for name in _onward(state, columns[state.source.first])
        } - reached
        reached |= frontier
    return {id for id, _ in reached}


def _onward(state: Version, columns: set[str | None]) -> Iterable[str | None]:
    if None in columns or not links_in(state.tags):
        return [None]
    links = (link for c in columns if c for link in links_from(state.tags, c, "downstream"))
    return (None if link.target == STAR else link.target for link in links if link.source != STAR)


def _outputs_of(store: GraphStore, script: Item, version: str) -> set[str]:
    links = SCRIPT_LINKS.get(store, version)
    edges = store.edges("lineage_edge", "target", links.outputs if links else ())
    return {
        state.target.first
        for edge, newest in edges
        if newest.tags.get(VIA) == script.id
        for state in store.history(edge.id)
        if state.target and state.tags.get(FED) and state.tags.get(VIA_VERSION) == version
    }


def _rebuild_order(evidence: HistoryLoader, into: dict[str, list[Hop]]) -> list[str]:
    """Each after all its inputs, and else by name. With a cycle, nearest first."""
    sorter = TopologicalSorter(
        {id: {c.edge.source or "" for c in some} & into.keys() - {id} for id, some in into.items()}
    )
    order: list[str] = []
    try:
        sorter.prepare()
    except CycleError:
        return list(into)
    while ready := sorted(sorter.get_ready(), key=evidence.name):
        order += ready
        sorter.done(*ready)
    return order
