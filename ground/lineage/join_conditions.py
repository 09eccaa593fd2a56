"""The columns on which a script joins its tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlglot import exp

from ground.lineage.relation import ROW_COUNT, Origin, Sources
from ground.model.script_lineage import STAR, JoinCondition


def join_conditions(equal: Iterable[tuple[Sources | None, Sources | None]]) -> list[JoinCondition]:
    """One condition for each two tables whose columns a clause says are equal.

    A value that was computed on the way says nothing about how the tables themselves join.
    """
    by_tables = defaultdict(set)
    for sides in equal:
        origins = sorted(origin for sources in sides for origin in _copied(sources or {}))
        if len(origins) == 2 and origins[0] != origins[1]:
            left, right = origins
            by_tables[left.table, right.table].add((left.column, right.column))
    return [JoinCondition(*tables, tuple(sorted(on))) for tables, on in by_tables.items()]


def equal_columns(condition: exp.Expr) -> Iterator[tuple[exp.Column, exp.Column]]:
    """Each `a.x = b.y` that a condition requires."""
    condition = condition.unnest()
    for part in condition.flatten() if isinstance(condition, exp.And) else [condition]:
        match part:
            case exp.EQ(this=exp.Column() as left, expression=exp.Column() as right):
                yield left, right


def _copied(sources: Sources) -> Iterator[Origin]:
    for origin, derivation in sources.items():
        if len(sources) == 1 and not derivation.steps and origin.column not in (STAR, ROW_COUNT):
            yield origin
