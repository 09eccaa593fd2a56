"""A table as lineage sees it: no rows, only the sources of each column.

A SQL query and a dataframe are both relations, so lineage continues through code that mixes them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple, Self

from ground.model.script_lineage import STAR, ExpressionStep

# Only the last steps are kept, so that a script's lineage grows no faster than the script.
MAX_STEPS = 32
# An Origin has this column when only the table's row count is used, as in `count(*)`.
ROW_COUNT = ""
AMBIGUOUS = "could be in several tables; crawl them, or give their schemas"
UNKNOWN_STAR = "the columns of `*` are unknown; crawl its table, or list them"


class Origin(NamedTuple):
    table: str
    column: str


class Derivation(NamedTuple):
    """The expressions applied to a value since it left its origin.

    If the value went into a struct, `members` has the path of each field that holds it.
    """

    steps: tuple[ExpressionStep, ...] = ()
    aggregates: bool = False
    members: frozenset[tuple[str, ...]] = frozenset()

    def then(self, later: "Derivation") -> "Derivation":
        steps = tuple(dict.fromkeys(self.steps + later.steps))
        aggregates = self.aggregates or later.aggregates
        return Derivation(steps[-MAX_STEPS:], aggregates, later.members or self.members)

    def beside(self, other: "Derivation") -> "Derivation":
        """The derivation of a value that arrives by both ways."""
        members = self.members | other.members if self.members and other.members else frozenset()
        return self.then(other)._replace(members=members)


Sources = Mapping[Origin, Derivation]


def merge(parts: Iterable[Sources]) -> Sources:
    merged: dict[Origin, Derivation] = {}
    for sources in parts:
        for origin, derivation in sources.items():
            known = merged.setdefault(origin, derivation)
            if known is not derivation:
                merged[origin] = known.beside(derivation)
    return merged


def extend(sources: Sources, later: Derivation) -> Sources:
    return {origin: derivation.then(later) for origin, derivation in sources.items()}


def substitute(sources: Sources, table: str, resolve: Callable[[str], Sources]) -> Sources:
    """Replace each origin in `table` with the sources that `resolve` gives for its column."""
    return merge(
        extend(resolve(origin.column), later) if origin.table == table else {origin: later}
        for origin, later in sources.items()
    )


def derive(sources: Sources, step: ExpressionStep, aggregates: bool = False) -> Sources:
    return extend(sources, Derivation((step,), aggregates))


def as_member(sources: Sources, name: str) -> Sources:
    """The sources of a struct whose field `name` has these sources."""
    return {
        origin: how._replace(members=frozenset((name, *path) for path in how.members or [()]))
        for origin, how in sources.items()
    }


def member_of(sources: Sources, name: str) -> Sources:
    """The sources of one field of a struct. One that was not built here depends on them all."""
    kept = {}
    for origin, how in sources.items():
        inner = frozenset(path[1:] for path in how.members if path[0].lower() == name.lower())
        if not how.members:
            kept[origin] = how
        elif inner:
            kept[origin] = how._replace(members=frozenset() if () in inner else inner)
    return kept


@dataclass(frozen=True, slots=True)
class RelationColumn:
    """One column. If named "*", all its sources' unlisted columns except those in `hidden`."""

    name: str
    sources: Sources
    line: int = 0
    hidden: frozenset[str] = frozenset()

    def pick(self, name: str) -> Sources:
        """The sources of the column `name`, assuming that this star includes it."""
        return {
            origin._replace(column=name) if origin.column == STAR else origin: derivation
            for origin, derivation in member_of(self.sources, name).items()
        }


@dataclass(frozen=True)
class Relation:
    """The columns in order, the columns that filtered the rows, and every table involved."""

    fields: tuple[RelationColumn, ...] = ()
    filters: Sources = field(default_factory=dict)
    tables: frozenset[str] = frozenset()

    @classmethod
    def of_table(cls, table: str, columns: Iterable[str] = (STAR,)) -> Self:
        fields = (RelationColumn(name, {Origin(table, name): Derivation()}) for name in columns)
        return cls(tuple(fields), tables=frozenset([table]))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.fields)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[RelationColumn]]:
        index: dict[str, list[RelationColumn]] = {}
        for column in self.fields:
            index.setdefault(column.name.lower(), []).append(column)
        return index

    def column(self, name: str) -> RelationColumn | None:
        """The column of this name, ignoring letter case. An exact match wins."""
        alike = self._by_folded_name.get(name.lower(), ())
        return min(alike, key=lambda column: column.name != name, default=None)

    def stars(self, name: str) -> list[RelationColumn]:
        """The stars that could include a column called `name`."""
        stars = self._by_folded_name.get(STAR, ())
        return [star for star in stars if name.lower() not in star.hidden]

    def all_sources(self) -> Sources:
        return merge(column.sources for column in self.fields)

    def row_count(self) -> Sources:
        return {Origin(table, ROW_COUNT): Derivation() for table in sorted(self.tables)}

    def find(self, name: str) -> Sources | None:
        """The sources of a column, or None if it is absent or could be in several tables."""
        if column := self.column(name):
            return column.sources
        stars = self.stars(name)
        return stars[0].pick(name) if len(stars) == 1 else None

    def with_fields(self, fields: Iterable[RelationColumn]) -> Self:
        return replace(self, fields=tuple(fields))

    def select(self, names: Iterable[str]) -> Self:
        return self.with_fields(RelationColumn(name, self.find(name) or {}) for name in names)

    def without(self, names: Iterable[str]) -> Self:
        gone = frozenset(name.lower() for name in names)
        return self.with_fields(
            replace(column, hidden=column.hidden | gone) if column.name == STAR else column
            for column in self.fields
            if column.name.lower() not in gone
        )

    def assign(self, new: RelationColumn) -> Self:
        """Replace the column of the same name with `new`, or else append it."""
        if old := self.column(new.name):
            return self.with_fields(new if column is old else column for column in self.fields)
        return self.with_fields((*self.without([new.name]).fields, new))

    def rename(self, names: Mapping[str, str], line: int) -> Self:
        """Rename all at once, so that two columns can swap names."""
        folded = {old.lower(): new for old, new in names.items()}
        unlisted = [old for old in names if not self.column(old) and self.stars(old)]
        kept = self.without(unlisted).fields
        found = self.select(unlisted).fields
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
        fields = [replace(old, name=new) if old else RelationColumn(new, {}) for new, old in pairs]
        return self.with_fields((*fields, *self.fields[len(names) : placed]))

    def filtered(self, sources: Sources) -> Self:
        return replace(self, filters=merge([self.filters, sources]))


OPAQUE = Relation((RelationColumn(STAR, {}),))  # a relation of which nothing is known


def combine(parts: Sequence[Relation], fields: Iterable[RelationColumn]) -> Relation:
    """A relation of `fields`, whose rows depend on all of `parts`."""
    tables = frozenset(chain.from_iterable(part.tables for part in parts))
    return Relation(tuple(fields), merge(part.filters for part in parts), tables)


def cross_join(*parts: Relation) -> Relation:
    return combine(parts, chain.from_iterable(part.fields for part in parts))


def join(left: Relation, right: Relation, keys: Sequence[str], step: ExpressionStep) -> Relation:
    """Join on `keys`, as USING does: each key is in both sides, and comes first and once."""
    shared = [RelationColumn(k, merge(side.find(k) or {} for side in (left, right))) for k in keys]
    rest = (*left.without(keys).fields, *right.without(keys).fields)
    matched = derive(merge(key.sources for key in shared), step)
    return combine([left, right], (*shared, *rest)).filtered(matched)


def union_by_name(parts: Sequence[Relation]) -> Relation:
    """The rows of all `parts`, with columns matched by name."""
    if len(parts) == 1:
        return parts[0]
    firsts: dict[str, RelationColumn] = {}
    for column in chain.from_iterable(part.fields for part in parts):
        firsts.setdefault(column.name.lower(), column)

    def united(first: RelationColumn) -> RelationColumn:
        if first.name != STAR:
            return replace(first, sources=merge(part.find(first.name) or {} for part in parts))
        stars = [star for part in parts for star in part.stars(STAR)]
        return replace(first, sources=merge(star.sources for star in stars))

    return combine(parts, map(united, firsts.values()))


def union_by_position(parts: Sequence[Relation]) -> Relation:
    """The rows of all `parts`, with columns matched by position and named by the first part.

    Where a star hides the positions, columns are matched by name.
    """
    starred = next((at for at, part in enumerate(parts) if STAR in part.names), None)
    if starred is not None:
        placed = [union_by_position(parts[:starred])] if starred else []
        return union_by_name([*placed, *parts[starred:]])
    fields = [
        replace(column, sources=merge(p.fields[n].sources for p in parts if n < len(p.fields)))
        for n, column in enumerate(parts[0].fields)
    ]
    return combine(parts, fields)
