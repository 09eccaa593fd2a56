"""Walking the lineage graph, one level at a time, by table or by column."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import get_args

from ground.catalog.core.context import Context
from ground.catalog.core.entries import is_read
from ground.catalog.core.names import names_of
from ground.catalog.core.operation import operation
from ground.catalog.core.records.lineage import EDGES_BY_PRODUCER
from ground.catalog.lineage.open_edges import covering, is_open
from ground.catalog.lineage.same_as import AliasGroups, groups
from ground.catalog.metamodel.items import edges_at, locate
from ground.model.dataset import COLUMNS, content_version
from ground.model.errors import LimitExceeded, NotFound
from ground.model.graph import End, Item, Version
from ground.model.lineage import (
    HOW,
    RUN_STATE,
    VIA,
    VIA_VERSION,
    Direction,
    Lineage,
    LineageEdge,
    Link,
    Place,
    links_from,
)
from ground.model.names import match_column_name
from ground.model.page import MAX_LIMIT, Depth, Limit
from ground.model.script_lineage import STAR
from ground.storage.ports import GraphStore

MAX_SECONDS = 10  # for one answer; past it, the rest is left out
RECENT_VERSIONS = 20  # searched for a column that has since been dropped

Frontier = dict[str, set[str | None]]  # the columns reached in each dataset; None is all of it


@dataclass(frozen=True, slots=True)
class Hop:
    """An edge that a walk followed, either as a whole or along one of its column links."""

    edge: Item
    version: Version
    link: Link | None = None

    def ids(self) -> Iterator[str]:
        """Its two ends, and its producer."""
        return filter(None, (self.edge.source, self.edge.target, self.version.tags.get(VIA)))

    def far(self, direction: Direction) -> tuple[str, str | None]:
        """The item that it leads to, and the column, unless all of that item is reached."""
        if direction == "upstream":
            id, column = self.edge.source, self.link.source if self.link else None
        else:
            id, column = self.edge.target, self.link.target if self.link else None
        return id or "", None if column == STAR else column


@operation("GET /datasets/{name}/lineage")
def lineage(
    ctx: Context,
    name: str,
    column: str | None = None,
    direction: Direction = "upstream",
    depth: Depth | None = None,
    as_of: datetime | None = None,
    indirect: bool = False,
    limit: Limit = 10_000,
) -> Lineage:
    """What a dataset, one of its columns, or a script or job, was made from or went into.

    With `indirect`, a column's lineage also has the columns that only filtered its rows.
    A column with no other lineage, such as a count or a join key, shows the nearest of them anyway.
    """
    item, at = _main_dataset(ctx.store, locate(ctx.store, name)), ctx.at(as_of)
    if column is not None:
        column = _resolve_column(ctx.store, item, name, column, at)
    levels, partial = _within_budget(
        islice(walk(ctx.store, item, column, direction, at, indirect), depth), limit
    )
    if column is not None and not (levels or indirect):
        choosing = walk(ctx.store, item, column, direction, at, indirect=True)
        levels, partial = _within_budget(islice(choosing, 1), limit)
    levels = [_with_newest_outputs(ctx.store, level, at) for level in levels]
    ids = {id for level in levels for hop in level for id in hop.ids()}
    names = names_of(ctx.store, {item.id, *ids})
    edges = [
        e for level in levels for e in sorted((describe_hop(c, names) for c in level), key=_by_name)
    ]
    return Lineage(Place(item.id, names[item.id], column), direction, tuple(edges[:limit]), partial)


def walk(
    store: GraphStore,
    start: Item,
    column: str | None,
    direction: Direction,
    at: int | None = None,
    indirect: bool = False,
) -> Iterator[list[Hop]]:
    """The edges at each distance from `start`. A cycle or a diamond is followed once.

    Datasets that are joined count as their main one, which each edge then has at that end.
    """
    end: End = "target" if direction == "upstream" else "source"
    aliases = AliasGroups(store)

    def level_from(frontier: Frontier) -> list[Hop]:
        edges = edges_at(store, "lineage_edge", end, aliases.members(frontier), at)
        return list(_hops(aliases.merged(edges), frontier, direction, indirect))

    origin = aliases.members([start.id])[0]
    seen = {(origin, column and column.casefold())}
    own = [Hop(*edge) for edge in aliases.merged(_own_edges(store, start, at))]
    level, known = own or level_from({origin: {column}}), {hop.edge.id for hop in own}
    while level:
        yield level
        frontier: Frontier = defaultdict(set)
        for id, column in (hop.far(direction) for hop in level):
            if (place := (id, column and column.casefold())) not in seen:
                seen.add(place)
                frontier[id].add(column)
        level = [hop for hop in level_from(frontier) if hop.edge.id not in known]


def reachable(ctx: Context, start: Item, direction: Direction) -> set[str]:
    """The ids of all that lies upstream or downstream, scripts included."""
    ids: set[str] = set()
    for level in walk(ctx.store, start, None, direction):
        ids.update(hop.far(direction)[0] for hop in level)
        ids.update(filter(None, (hop.version.tags.get(VIA) for hop in level)))
        if len(ids) > MAX_LIMIT:
            raise LimitExceeded(f"More than {MAX_LIMIT:,} items are {direction} of that.")
    return ids - {start.id}


def describe_hop(hop: Hop, names: dict[str, str]) -> LineageEdge:
    """A hop as users see it."""
    edge, version, link = hop.edge, hop.version, hop.link

    def place(id: str | None, column: str | None, at: str | None) -> Place:
        return Place(id or "", names[id or ""], None if column == STAR else column, at)

    via = version.tags.get(VIA)
    read, written = (span.first if span else None for span in (version.source, version.target))
    return LineageEdge(
        place(edge.source, link.source if link else None, read),
        place(edge.target, link.target if link else None, written),
        via and place(via, None, version.tags.get(VIA_VERSION)),
        version.tags.get(HOW, "declared"),
        expression=(link and link.expression) or None,
        line=(link and link.line) or None,
        indirect=link is not None and link.role == "indirect",
        run_state=version.tags.get(RUN_STATE),
    )


def _hops(
    edges: list[tuple[Item, Version]], frontier: Frontier, direction: Direction, indirect: bool
) -> Iterator[Hop]:
    for edge, version in edges:
        columns = frontier[(edge.target if direction == "upstream" else edge.source) or ""]
        if None in columns:
            yield Hop(edge, version)
            continue
        links = (link for c in columns if c for link in links_from(version.tags, c, direction))
        for link in dict.fromkeys(links):
            # A column affects count(*) only by filtering rows, which has a link of its own.
            counts = direction == "downstream" and link.source == STAR != link.target
            if link.role != "indirect" or (indirect and not counts):
                yield Hop(edge, version, link)


def _with_newest_outputs(store: GraphStore, hops: list[Hop], at: int | None) -> list[Hop]:
    """An open edge names the first version that it went into, and covers those since."""
    outputs = {hop.edge.target for hop in hops if hop.edge.target and is_open(hop.version)}
    newest = store.latest(outputs, at) if outputs else {}
    return [
        replace(hop, version=covering(hop.version, content_version(newest[hop.edge.target])))
        if is_open(hop.version) and hop.edge.target in newest
        else hop
        for hop in hops
    ]


def _own_edges(store: GraphStore, start: Item, at: int | None) -> list[tuple[Item, Version]]:
    """The lineage of a script or a job starts with the edges that it makes."""
    if start.type == "dataset":
        return []
    ids = [id for _, id in EDGES_BY_PRODUCER.scan(store, f"{start.id}\n")]
    edges, versions = store.items(ids), store.latest(ids, at)
    return [(edges[id], version) for id, version in versions.items() if not version.removed]


def _main_dataset(store: GraphStore, item: Item) -> Item:
    id = groups(store, [item.id])[item.id][0]
    return item if id == item.id else store.items([id])[id]


def _within_budget(levels: Iterator[list[Hop]], limit: int) -> tuple[list[list[Hop]], bool]:
    """The nearest levels, and whether the number of edges or the time cut them short."""
    taken: list[list[Hop]] = []
    count, deadline = 0, time.monotonic() + MAX_SECONDS
    for level in levels:
        if taken and time.monotonic() > deadline:
            return taken, True
        taken.append(level)
        if (count := count + len(level)) > limit:
            return taken, True
    return taken, False


def known_column(store: GraphStore, item: Item, name: str, column: str) -> str:
    """A column that a dataset has, or had lately. Raises NotFound."""
    for version in store.history(item.id, limit=RECENT_VERSIONS):
        if column in version.tags.get(COLUMNS, ()):
            return column
    return _resolve_column(store, item, name, column, None)


def _resolve_column(store: GraphStore, item: Item, name: str, column: str, at: int | None) -> str:
    """A column's name in its dataset's letter case. If the schema is unknown, any name will do."""
    state = store.latest([item.id], at).get(item.id)
    known: list[str] = state.tags.get(COLUMNS, []) if state else []
    if (actual := match_column_name(column, known or [column])) is not None:
        return actual
    # An event's schema may have only the columns that someone documented.
    walks = (walk(store, item, column, direction, at) for direction in get_args(Direction))
    if not is_read(state) and any(next(levels, None) for levels in walks):
        return column
    raise NotFound(f'{name} has no column "{column}". It has: {", ".join(known[:50])}.')


def _by_name(edge: LineageEdge) -> tuple[str, str, str, int]:
    return str(edge.target), str(edge.source), str(edge.via), edge.line or 0
