"""The best path of joins from one table to another."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, operation
from ground.catalog.joins.verifying import Opened, in_source, on_this_machine, verified
from ground.catalog.related.search import cataloged_table, search_lake
from ground.model.errors import Invalid, NotFound
from ground.model.match import Join, JoinPath, JoinStep, Match

if TYPE_CHECKING:
    from ground.related.sketch_view import TableView

MAX_JOINS, MAX_TABLES_SEARCHED, JOINS_OF_A_TABLE = 6, 40, 50
# A path costs 1 for each join, and more for one that is doubtful, loses rows or multiplies them.
DOUBT, LOST_ROWS, GROWTH, MANY_TO_MANY = 4, 0.5, 0.4, 2.5
# A step that may match no row empties the whole path, so any path without one is better.
MAY_MATCH_NOTHING = MAX_JOINS

Route = tuple[Match, ...]


@operation("GET /datasets/{name}/join-path")
def join_path_in_catalog(ctx: Context, name: str, to: str) -> JoinPath:
    """The best path of joins from one dataset to another, with its SQL.

    Raises NotFound if no path is found.
    """
    from ground.related.snippets import join_path

    start, end = cataloged_table(ctx, name), cataloged_table(ctx, to)
    if start.id == end.id:
        raise Invalid(f"Both names mean {start.name}. Give two different tables.")
    route = _cheapest_route(ctx, start, end)
    tables = [start, *(cataloged_table(ctx, match.id) for match in route)]
    steps = [
        JoinStep(source.name, match.name, match.score, match.join, _about_the_join(match))
        for source, match in zip(tables, route, strict=False)
        if match.join
    ]
    path = JoinPath(tuple(steps), (), join_path(tables, [step.join for step in steps]))
    return _verified(path, partial(in_source, ctx))


def join_path(client: Client, name: str, to: str) -> JoinPath:
    """The best path of joins from one dataset to another, with SQL and any warnings.

    Raises NotFound if no path is found.
    """
    return _verified(client.call(join_path_in_catalog, name, to), partial(on_this_machine, client))


def _cheapest_route(ctx: Context, start: "TableView", end: "TableView") -> Route:
    """Dijkstra's search, in which a table's joins are looked for only once it is reached."""
    best: dict[str, tuple[float, Route]] = {start.id: (0, ())}
    frontier, searched = [(0.0, start.name, start.id)], set[str]()
    while frontier and len(searched) < MAX_TABLES_SEARCHED:
        cost, _, id = heapq.heappop(frontier)
        if end.id in best and best[end.id][0] <= cost + 1:
            break
        if id in searched or len(route := best[id][1]) == MAX_JOINS:
            continue
        searched.add(id)
        for match in search_lake(ctx, cataloged_table(ctx, id), "join", None, JOINS_OF_A_TABLE):
            total = cost + _cost(match.score, match.join) if match.join else math.inf
            if total < best.get(match.id, (math.inf,))[0]:
                best[match.id] = total, (*route, match)
                heapq.heappush(frontier, (total, match.name, match.id))
    if end.id not in best:
        raise NotFound(
            f"No path of joins was found from {start.name} to {end.name}, among the "
            f"{len(searched)} nearest tables. `ground related {start.name}` lists its joins."
        )
    return best[end.id][1]


def _about_the_join(match: Match) -> tuple[str, ...]:
    return tuple(reason for reason in match.reasons if not reason.startswith("It adds "))


def _cost(score: float, join: Join) -> float:
    has_key = "one" in join.cardinality
    return (
        1
        - DOUBT * math.log(score)
        + LOST_ROWS * (1 - join.match_rate)
        + GROWTH * math.log(join.growth or 1)
        + MANY_TO_MANY * (not has_key and not (join.basis and join.cardinality == "unknown"))
        + MAY_MATCH_NOTHING * (len(join.on) > 1 and not (join.match_range[0] or join.basis))
    )


def _verified(path: JoinPath, read: Callable[[str], Opened]) -> JoinPath:
    steps = [verified(step, read(step.source), read(step.target)) for step in path.steps]
    return replace(path, steps=tuple(steps), warnings=_warnings(steps))


def _warnings(steps: Sequence[JoinStep]) -> tuple[str, ...]:
    from ground.related.explaining import claims

    return tuple(
        f"From {step.source} to {step.target}, {warning.removeprefix('Warning: ')}"
        for step in steps
        for warning in claims(step.join)[1:] + ["no row matches."] * (not step.join.match_range[1])
    )
