"""Search a lake with a table."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, takewhile
from typing import Generic, TypeVar

from ground.model.errors import Invalid, NotFound
from ground.model.match import KnownJoin, Match, Task
from ground.related.candidates import SketchIndex, candidate_columns, candidate_tables, join_columns
from ground.related.comparison import Comparison, Pool
from ground.related.explaining import explain
from ground.related.known_joins import KnownJoins
from ground.related.measures import Measure, installed_measures
from ground.related.sketch_view import ColumnView, TableView

T = TypeVar("T")
# Scores are compared to this many places, so that the last bits of a sum never decide an order.
DECIMALS = 6
# If the user names no column, a join must be likely and useful to be reported.
MINIMUMS_WITHOUT_COLUMN = {"link": 0.5, "key_quality": 0.1}


def find_related(
    query: TableView,
    lake: SketchIndex,
    task: Task,
    column: str | None = None,
    limit: int = 10,
    known: Sequence[KnownJoin] = (),
) -> list[Match]:
    """The best answers to `task`, by name on a tie, and never from the query's own table.

    With a `column`, each column that it joins is an answer. Without, a table appears at most once.
    `known` has the joins of the query, and of the tables that it refers to.
    Raises Invalid for a task that cannot be run, and NotFound for a column that the query lacks.
    """
    if task.finds != "tables" and column is None:
        floors = {
            name: max(least, task.at_least.get(name, 0))
            for name, least in MINIMUMS_WITHOUT_COLUMN.items()
        }
        task = replace(task, at_least=task.at_least | floors)
    measures = _measures(task)
    terms = [
        WeightedMeasure(task.weights.get(m.name, 0), m.score, m.bound, task.at_least.get(m.name, 0))
        for m in measures
    ]
    ranked = best_first(comparisons(query, lake, task, column, limit, known), terms)
    good = takewhile(lambda answer: answer[1] >= task.least_score, ranked)
    usable = (answer for answer in good if answer[0].options or answer[0].alignment.reported)
    return [
        explain(pair, score, {m.name: value for m, value in zip(measures, values, strict=True)})
        for pair, score, values in islice(usable, limit)
    ]


def comparisons(
    query: TableView,
    lake: SketchIndex,
    task: Task,
    column: str | None,
    limit: int,
    known: Sequence[KnownJoin],
) -> Iterator[Comparison]:
    """The query beside each candidate that the index offers, in order of name."""
    if not query.columns:
        return
    if task.finds == "tables":
        if column is not None:
            raise Invalid("This task compares whole tables. Leave the column out.")
        pool = Pool(query, candidate_tables(query, lake, limit))
        yield from (Comparison(pool, task, table) for table in pool.tables)
        return
    ends = [((j.source, a), (j.target, b)) for j in known for a, b in j.on]
    named = {name.casefold() for both in ends for id, name in both if id == query.id}
    ours = join_columns(query, named) if column is None else [_column(query, column)]
    if not ours:
        return
    theirs = candidate_columns(query, ours, lake, limit, {id for both in ends for id, _ in both})
    tables = list(dict.fromkeys(other.table for other in theirs))
    pool = Pool(query, tables, theirs, KnownJoins(known, [query, *tables]), limit)
    for _, group in groupby(theirs, lambda other: other.table if column is None else other):
        options = [(one, other) for other in group for one in ours]
        yield Comparison(pool, task, options[0][1].table, options)


def _measures(task: Task) -> list[Measure]:
    """The task's measures, cheapest first."""
    installed = installed_measures()
    names = sorted(task.weights.keys() | task.at_least.keys())
    if unknown := [name for name in names if name not in installed]:
        raise Invalid(f'There is no measure "{unknown[0]}". Use: {", ".join(sorted(installed))}.')
    weights = task.weights.values()
    if not 0 < sum(weights) < math.inf or min(weights) < 0:
        raise Invalid("A task needs a weight above 0, and can have none below.")
    return sorted((installed[name] for name in names), key=lambda measure: measure.cost)


def _column(table: TableView, name: str) -> ColumnView:
    exact = [column for column in table.columns if column.name == name]
    found = exact or [c for c in table.columns if c.name.casefold() == name.casefold()]
    if len(found) != 1:
        names = ", ".join(column.name for column in table.columns[:50])
        raise NotFound(f'{table.name} has no column "{name}". It has: {names}.')
    return found[0]


@dataclass(frozen=True, slots=True)
class WeightedMeasure(Generic[T]):
    """A weighted measure. A candidate that scores below `at_least` on it is no answer."""

    weight: float
    score: Callable[[T], float]
    bound: Callable[[T], float]
    at_least: float = 0.0


def best_first(
    candidates: Iterable[T], terms: Sequence[WeightedMeasure[T]]
) -> Iterator[tuple[T, float, list[float]]]:
    """Each candidate with its score and its value for each term, best first, in order on a tie.

    Every value starts as its upper bound. The candidate with the highest total has its next bound
    replaced by the score, so `terms` should come cheapest first. Once it has no bounds left, no
    other can beat it. Take k from this iterator, and the rest are never fully scored.
    """
    weight = sum(term.weight for term in terms)
    heap: list[tuple[float, int, int, list[float], T]] = []

    def push(index: int, known: int, values: list[float], candidate: T) -> None:
        scored = list(zip(terms, values, strict=True))
        if all(value >= term.at_least for term, value in scored):
            total = round(sum(term.weight * value for term, value in scored) / weight, DECIMALS)
            heapq.heappush(heap, (-total, index, known, values, candidate))

    for index, candidate in enumerate(candidates):
        push(index, 0, [term.bound(candidate) for term in terms], candidate)
    while heap:
        total, index, known, values, candidate = heapq.heappop(heap)
        if known == len(terms):
            yield candidate, -total, values
        else:
            values[known] = terms[known].score(candidate)
            push(index, known + 1, values, candidate)
