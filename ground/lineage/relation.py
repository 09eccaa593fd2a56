"""A table as analysis sees it: no rows, only where each column's values come from.

A SQL query and a dataframe are both relations, so lineage runs on through code that mixes them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple, Self

from ground.model.script_lineage import STAR, ExpressionStep

# A longer trail keeps its last steps, so that a script's lineage grows no faster than the script.
MAX_STEPS = 32
# The column of an origin that gives only its number of rows, as to `count(*)`.
ROWS = ""
AMBIGUOUS = "could be in several tables; give their schemas"


class Origin(NamedTuple):
    table: str
    column: str


class Trail(NamedTuple):
    """What was done to a value since it left its origin."""

    steps: tuple[ExpressionStep, ...] = ()
    aggregates: bool = False

    def then(self, later: "Trail") -> "Trail":
        steps = tuple(dict.fromkeys(self.steps + later.steps))
        return Trail(steps[-MAX_STEPS:], self.aggregates or later.aggregates)


Sources = Mapping[Origin, Trail]


def merge(parts: Iterable[Sources]) -> Sources:
    merged: dict[Origin, Trail] = {}
    for sources in parts:
        for origin, trail in sources.items():
            known = merged.setdefault(origin, trail)
            if known is not trail:
                merged[origin] = known.then(trail)
    return merged


def extend(sources: Sources, later: Trail) -> Sources:
    return {origin: trail.then(later) for origin, trail in sources.items()}


def derive(sources: Sources, step: ExpressionStep, aggregates: bool = False) -> Sources:
    return extend(sources, Trail((step,), aggregates))


@dataclass(frozen=True, slots=True)
class RelationColumn:
    """One column or, named "*", all the unlisted columns of its sources except the `hidden`."""

    name: str
    sources: Sources
    line: int = 0
    hidden: frozenset[str] = frozenset()

    def pick(self, name: str) -> Sources:
        """The sources of the column `name`, taken to be among those that this star stands for."""
        return {
            origin._replace(column=name) if origin.column == STAR else origin: trail
            for origin, trail in self.sources.items()
        }


@dataclass(frozen=True)
class Relation:
    """Columns in order, the columns that chose the rows, and every table that had a part."""

    fields: tuple[RelationColumn, ...] = ()
    filters: Sources = field(default_factory=dict)
    tables: frozenset[str] = frozenset()

    @classmethod
    def stored(cls, table: str, columns: Iterable[str] = (STAR,)) -> Self:
        fields = tuple(RelationColumn(name, {Origin(table, name): Trail()}) for name in columns)
        return cls(fields, tables=frozenset([table]))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.fields)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[RelationColumn]]:
        index: dict[str, list[RelationColumn]] = {}
        for column in self.fields:
            index.setdefault(column.name.lower(), []).append(column)
        return index

    def listed(self, name: str) -> RelationColumn | None:
        """The column of this name, in any letter case; the exact spelling wins."""
        alike = self._by_folded_name.get(name.lower(), ())
        return min(alike, key=lambda column: column.name != name, default=None)

    def stars(self, name: str) -> list[RelationColumn]:
        """The stars among whose columns `name` could be."""
        stars = self._by_folded_name.get(STAR, ())
        return [star for star in stars if name.lower() not in star.hidden]

    def all_sources(self) -> Sources:
        return merge(column.sources for column in self.fields)

    def row_count(self) -> Sources:
        return {Origin(table, ROWS): Trail() for table in sorted(self.tables)}

    def find(self, name: str) -> Sources | None:
        """The sources of a column, or None if it is absent or could be in several tables."""
        if column := self.listed(name):
            return column.sources
        stars = self.stars(name)
        return stars[0].pick(name) if len(stars) == 1 else None

    def with_fields(self, fields: Iterable[RelationColumn]) -> Self:
        return replace(self, fields=tuple(fields))

    def without(self, names: Iterable[str]) -> Self:
        gone = frozenset(name.lower() for name in names)
        return self.with_fields(
            replace(column, hidden=column.hidden | gone) if column.name == STAR else column
            for column in self.fields
            if column.name.lower() not in gone
        )

    def assign(self, new: RelationColumn) -> Self:
        """With `new` in the place of its namesake, or else at the end."""
        if old := self.listed(new.name):
            return self.with_fields(new if column is old else column for column in self.fields)
        return self.with_fields((*self.without([new.name]).fields, new))

    def rename(self, names: Mapping[str, str], line: int) -> Self:
        """Rename all at once, so that two columns can swap names."""
        folded = {old.lower(): new for old, new in names.items()}
        unlisted = [old for old in names if not self.listed(old) and self.stars(old)]
        kept = self.without(unlisted).fields
        found = [RelationColumn(old, self.find(old) or {}) for old in unlisted]
        return self.with_fields(
            replace(column, name=folded[column.name.lower()], line=line)
            if column.name.lower() in folded
            else column
            for column in chain(kept, found)
        )

    def relabel(self, names: Sequence[str]) -> Self:
        """Name the columns by position. Those from a star onwards have no known position."""
        if not names:
            return self
        placed = self.names.index(STAR) if STAR in self.names else len(self.fields)
        pairs = zip_longest(names, self.fields[:placed][: len(names)])
        fields = [
            replace(old, name=name) if old else RelationColumn(name, {}) for name, old in pairs
        ]
        return self.with_fields((*fields, *self.fields[len(names) : placed]))

    def filtered(self, sources: Sources) -> Self:
        return replace(self, filters=merge([self.filters, sources]))


OPAQUE = Relation((RelationColumn(STAR, {}),))  # rows of which nothing is known


def combine(parts: Sequence[Relation], fields: Iterable[RelationColumn]) -> Relation:
    """A relation of `fields`, whose rows depend on all of `parts`."""
    tables = frozenset(chain.from_iterable(part.tables for part in parts))
    return Relation(tuple(fields), merge(part.filters for part in parts), tables)


def join(left: Relation, right: Relation, keys: Sequence[str], step: ExpressionStep) -> Relation:
    """The two side by side. Each of the `keys` is in both, and comes first and once."""
    shared = [
        RelationColumn(key, merge(side.find(key) or {} for side in (left, right))) for key in keys
    ]
    rest = (*left.without(keys).fields, *right.without(keys).fields)
    matched = derive(merge(key.sources for key in shared), step)
    return combine([left, right], (*shared, *rest)).filtered(matched)


def stack_by_name(parts: Sequence[Relation]) -> Relation:
    """The rows of all `parts`, with columns matched by name."""
    if len(parts) == 1:
        return parts[0]
    leaders: dict[str, RelationColumn] = {}
    for column in chain.from_iterable(part.fields for part in parts):
        leaders.setdefault(column.name.lower(), column)

    def stacked(leader: RelationColumn) -> RelationColumn:
        if leader.name != STAR:
            return replace(leader, sources=merge(part.find(leader.name) or {} for part in parts))
        stars = [star for part in parts for star in part.stars(STAR)]
        return replace(leader, sources=merge(star.sources for star in stars))

    return combine(parts, map(stacked, leaders.values()))


def stack_by_position(parts: Sequence[Relation]) -> Relation:
    """The rows of all `parts`, under the first one's names.

    Where a star hides the positions, the columns are taken to have the same names.
    """
    starred = next((at for at, part in enumerate(parts) if STAR in part.names), None)
    if starred is not None:
        placed = [stack_by_position(parts[:starred])] if starred else []
        return stack_by_name([*placed, *parts[starred:]])
    fields = [
        replace(column, sources=merge(p.fields[n].sources for p in parts if n < len(p.fields)))
        for n, column in enumerate(parts[0].fields)
    ]
    return combine(parts, fields)
