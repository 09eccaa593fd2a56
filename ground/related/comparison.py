"""A query and one candidate: everything that a measure may use, computed on first use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ground.model.match import Task
from ground.related.column_similarity import ColumnFeatures
from ground.related.entities import Entities
from ground.related.joins import can_join, complete_key, repeats
from ground.related.known_joins import KnownJoins
from ground.related.row_overlap import identifies_rows, shared_rows
from ground.related.schema_mapping import Alignment, features_of
from ground.related.sketch_view import ColumnView, Pair, TableView
from ground.related.text_similarity import shared_neighbours, term_cosines

NEARLY = 0.9  # a pair with this share of the best probability is about as likely


@dataclass(frozen=True, eq=False)
class Pool:
    """The query and all its candidates, for the measures that weigh one against the others."""

    query: TableView
    tables: Sequence[TableView]
    columns: Sequence[ColumnView] = ()
    known: KnownJoins = field(default_factory=KnownJoins)
    wanted: int = 0
    """How many answers the search is to give."""

    @cached_property
    def traits(self) -> ColumnFeatures:
        return features_of(self.query)

    @cached_property
    def entities(self) -> Entities:
        return Entities([*self.query.columns, *self.columns], self.known.references, self.wanted)

    @cached_property
    def topics(self) -> dict[TableView, tuple[float, float]]:
        """Each table's similarity to the query: in its words, and in its nearest neighbours."""
        cosines = term_cosines([self.query, *self.tables])
        scores = zip(cosines[0].tolist(), shared_neighbours(cosines).tolist(), strict=True)
        return dict(zip([self.query, *self.tables], scores, strict=True))


@dataclass(frozen=True, eq=False)
class Comparison:
    """`options` are the pairs of columns that could be joined, and are empty for a whole table."""

    pool: Pool
    task: Task
    other: TableView
    options: Sequence[Pair] = ()

    @property
    def query(self) -> TableView:
        return self.pool.query

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment(self.query, self.pool.traits, self.other)

    @cached_property
    def shared_rows(self) -> float:
        """About how many rows both tables hold. 0 unless a key or most columns are mapped."""
        mapped = list(self.alignment.mapped)
        most = len(mapped) >= min(len(self.query.columns) / 2, len(self.other.columns))
        return shared_rows(mapped) if most or any(map(identifies_rows, mapped)) else 0.0

    @cached_property
    def adds(self) -> list[ColumnView]:
        """The other table's columns that the query lacks."""
        same = [*self.on, *self._repeated()] if self.options else self.alignment.mapped
        taken = {theirs for _, theirs in same}
        return [column for column in self.other.columns if column.filled and column not in taken]

    @cached_property
    def links(self) -> dict[Pair, float]:
        """The chance that each option is a real link."""
        of_key, pool = self.task.finds == "keys", self.pool
        guess = pool.entities.refers if of_key else pool.entities.same
        return {pair: pool.known.chance(pair, guess(*pair), of_key) for pair in self.options}

    @cached_property
    def lead(self) -> Pair | None:
        """The best pair to join on. Of equally likely pairs, a key wins, then a namesake."""
        if self.options:
            least = NEARLY * max(self.links.values())
            likely = [pair for pair, chance in self.links.items() if chance >= least]
            likely = [pair for pair in likely if pair in self.pool.known.joins] or likely
        else:
            likely = [pair for pair in self.alignment.mapped if can_join(pair)]
        return max(likely, key=_join_preference, default=None)

    @cached_property
    def on(self) -> tuple[Pair, ...]:
        """The `lead`, and the rest of its composite key."""
        if not self.lead:
            return ()
        if known := self.pool.known.joins.get(self.lead):
            return next(iter(known.values()))
        if any(column.unique for column in self.lead):
            return (self.lead,)
        return complete_key(self.lead, self.alignment.mapped)

    def _repeated(self) -> list[Pair]:
        """The columns with equal names whose values also agree in the joined rows."""
        ours = {column.name: column for column in self.query.columns}
        same_name = ((ours[c.name], c) for c in self.other.columns if c.name in ours)
        return [pair for pair in same_name if pair not in self.on and repeats(self.on, pair)]


def _join_preference(pair: Pair) -> tuple[bool, bool, bool, int]:
    ours, theirs = pair
    is_namesake = ours.named_as_key and ours.words == theirs.words
    return theirs.unique, ours.unique, is_namesake, min(c.sketch.distinct for c in pair)
