"""The `impact` operation: what is downstream, what holds bad data, and what to rebuild."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.routines import routines_reading
from ground.catalog.blame.value_presence import find_value
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.lineage import SCRIPT_LINKS
from ground.catalog.lineage.open_edges import outputs_covered
from ground.catalog.lineage.traversal import Hop, known_column, walk
from ground.catalog.metamodel.items import locate, version_at
from ground.model.blame import Dependent, Impact
from ground.model.dataset import content_version
from ground.model.graph import Item, Version
from ground.model.lineage import RECORDS_RUN, VIA, VIA_VERSION, Place, links_from, links_in
from ground.model.observation import Analysis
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
    value: str | None = None,
) -> Impact:
    """Everything downstream of a dataset, a column or a script, in the order to rebuild it.

    Each dependent says whether its current data came from `version`, by default the newest,
    and whether it holds a bad `value` or is only downstream of it.
    """
    item, history = locate(ctx.store, name), HistoryLoader(ctx.store)
    asked = content_version(version_at(ctx, item.id, name, None, version)) if item.heads else None
    if column is not None:
        column = known_column(ctx.store, item, name, column)
    into: dict[str, list[Hop]] = defaultdict(list)
    for level in walk(ctx.store, item, column, "downstream", indirect=True):
        for hop in level:
            into[hop.far("downstream")[0]].append(hop)
        if len(into) > limit:
            break
    into.pop(item.id, None)
    computed = _computed_columns(ctx.store, item, column, limit)

    tainted = _derived_versions(ctx.store, item, asked, column) if asked else set()
    history.expect_items(into)
    dependents: dict[str, Dependent] = {}
    for id in _rebuild_order(history, into):
        newest = history.newest(id)
        inputs = [dependents[hop.edge.source] for hop in into[id] if hop.edge.source in dependents]
        reached = {hop.far("downstream")[1] for hop in into[id]}
        columns = sorted(computed[id] | set(filter(None, reached)))
        scripts = filter(None, (hop.version.tags.get(VIA) for hop in into[id]))
        dependents[id] = Dependent(
            id,
            history.names[id],
            newest.id if newest else None,
            columns=tuple(columns),
            via=tuple(sorted({history.names[script] for script in scripts})),
            tainted=newest is not None and newest.id in tainted,
            stale=any(one.stale for one in inputs) or _is_stale(history, newest),
            holds=None if value is None else _holds(history.analysis(newest), columns, value),
            any_column=None in reached,
        )
    vias = {script for dependent in dependents.values() for script in dependent.via}
    dependents |= {each.id: each for each in routines_reading(ctx.store, item.id, column, vias)}
    start = Place(item.id, history.names[item.id], column, asked)
    return Impact(start, tuple(dependents.values())[:limit], partial=len(dependents) > limit)


def _computed_columns(
    store: GraphStore, item: Item, column: str | None, limit: int
) -> dict[str, set[str]]:
    """The columns that get their values from `column`, even in tables whose rows it filters."""
    found: dict[str, set[str]] = defaultdict(set)
    for level in walk(store, item, column, "downstream") if column else ():
        for id, name in (hop.far("downstream") for hop in level):
            found[id].update([name] if name else [])
        if len(found) > limit:
            break
    return found


def _holds(analysis: Analysis | None, columns: list[str], value: str) -> bool | None:
    """With no `columns`, it looks in all of them."""
    if analysis is None:
        return None
    names = columns or [one.name for one in analysis.profile.columns]
    found = (find_value(analysis, name, value) for name in names)
    states = {"possible" if one.by_shape else one.state for one in found}
    return True if "seen" in states else None if "possible" in states else False


def _is_stale(history: HistoryLoader, output: Version | None) -> bool:
    return any(any(unused_versions(history, input)) for input in history.inputs(output))


def unused_versions(history: HistoryLoader, input: RunInput) -> Iterator[Version]:
    """The newest versions of a run's input and script, if the output was not rebuilt from them.

    An output that was rebuilt and came out the same has no new version, but is not stale.
    """
    output = input.output_version
    for id, used in ((input.dataset, input.version), (input.script, input.script_version)):
        newest = history.newest(id) if id else None
        if newest and newest.id not in (used, output) and not history.rebuilt_since(output, newest):
            yield newest


def _derived_versions(store: GraphStore, item: Item, version: str, column: str | None) -> set[str]:
    """Every version that holds data from this one, or from a run of this version of a script."""
    frontier: set[tuple[str, str | None]] = {(version, column)}
    if item.type == "script":
        frontier = {(id, None) for id in _outputs_of(store, item, version)}
    reached = set(frontier)
    while frontier:
        columns = defaultdict(set)
        for id, name in frontier:
            columns[id].add(name)
        frontier = {
            (output, name)
            for edge, output in outputs_covered(store, store.edge_versions("source", columns))
            if edge.source and edge.tags.get(RECORDS_RUN, VIA not in edge.tags)
            for name in _target_columns(edge, columns[edge.source.first])
        } - reached
        reached |= frontier
    return {id for id, _ in reached}


def _target_columns(edge: Version, columns: set[str | None]) -> Iterable[str | None]:
    """The columns that `columns` reach across an edge. None stands for all."""
    if None in columns or not links_in(edge.tags):
        return [None]
    links = (link for c in columns if c for link in links_from(edge.tags, c, "downstream"))
    return (None if link.target == STAR else link.target for link in links if link.source != STAR)


def _outputs_of(store: GraphStore, script: Item, version: str) -> set[str]:
    links = SCRIPT_LINKS.get(store, version)
    edges = store.edges("lineage_edge", "target", links.outputs if links else ())
    return {
        past.target.first
        for edge, newest in edges
        if newest.tags.get(VIA) == script.id
        for past in store.history(edge.id)
        if past.target and past.tags.get(RECORDS_RUN) and past.tags.get(VIA_VERSION) == version
    }


def _rebuild_order(history: HistoryLoader, into: dict[str, list[Hop]]) -> list[str]:
    """Topological order, with ties by name. If there is a cycle, nearest first."""
    sorter = TopologicalSorter(
        {id: {h.edge.source or "" for h in hops} & into.keys() - {id} for id, hops in into.items()}
    )
    order: list[str] = []
    try:
        sorter.prepare()
    except CycleError:
        return list(into)
    while ready := sorted(sorter.get_ready(), key=lambda id: history.names[id]):
        order += ready
        sorter.done(*ready)
    return order
