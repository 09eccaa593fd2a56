"""What is known of joins before any guessing: keys, dbt tests, contracts, and joins in code."""

from collections import defaultdict
from collections.abc import Iterable

from ground.model.match import KnownJoin
from ground.related.overlap import overlap
from ground.related.sketch_view import ColumnView, Pair, TableView

# The chance of a join that is declared, that code makes, and that follows from two of those.
DECLARED, USED, IMPLIED = 1.0, 0.99, 0.98
# Times the model's guess: so that it comes after what is known, or where that says otherwise.
GUESSED, CONTRADICTED = 0.95, 0.04


class KnownJoins:
    """The known joins among some tables. One whose columns are gone is left out."""

    def __init__(self, joins: Iterable[KnownJoin] = (), tables: Iterable[TableView] = ()) -> None:
        columns = {(t.id, c.name.casefold()): c for t in tables for c in t.columns if c.filled}
        self.joins: dict[Pair, dict[KnownJoin, tuple[Pair, ...]]] = defaultdict(dict)
        self.parents: dict[ColumnView, dict[ColumnView, KnownJoin]] = defaultdict(dict)
        for join in sorted(joins, key=lambda join: (not join.declared, -join.uses, join.on)):
            ends = [((join.source, a.casefold()), (join.target, b.casefold())) for a, b in join.on]
            on = tuple((columns[a], columns[b]) for a, b in ends if a in columns and b in columns)
            for way in (on, tuple((b, a) for a, b in on)) if len(on) == len(ends) else ():
                for column, other in way:
                    self.joins[column, other][join] = way
                    if way is on if join.declared else len(on) == 1 and _is_key_for(column, other):
                        self.parents[column].setdefault(other, join)

    @property
    def references(self) -> list[Pair]:
        return [(column, key) for column, keys in self.parents.items() for key in keys]

    def behind(self, pair: Pair) -> list[KnownJoin]:
        """The joins of these two columns, or else those that lead from both to one key."""
        if direct := self.joins.get(pair):
            return list(direct)
        ours, theirs = map(self._ancestors, pair)
        key = next((key for key in ours if key in theirs), None)
        return [*ours[key], *theirs[key]] if key and overlap(*pair).values else []

    def chance(self, pair: Pair, guess: float, of_key: bool) -> float:
        """The chance that two columns join or, `of_key`, that the second is the first's key."""
        column, other = pair
        keys, behind = self.parents.get(column, {}), self.behind(pair)
        if other in keys or (pair in self.joins and not of_key):
            return DECLARED if behind[0].declared else USED
        if behind and not of_key:
            return IMPLIED
        if behind:  # its own key is another, or the other column refers to it
            is_wrong = other not in self._ancestors(column) and any(j.declared for j in behind)
            return guess * (CONTRADICTED if is_wrong else GUESSED)
        declared = column.is_declared and other.is_declared and column.words != other.words
        is_wrong = declared and column.table.folder == other.table.folder
        return guess * (CONTRADICTED if is_wrong else GUESSED if self.joins else 1)

    def _ancestors(self, column: ColumnView) -> dict[ColumnView, list[KnownJoin]]:
        """The column and the keys above it, nearest first, each with the joins that lead there."""
        found: dict[ColumnView, list[KnownJoin]] = {column: []}
        for child in (reached := [column]):
            for key, join in self.parents.get(child, {}).items():
                if key not in found:
                    found[key] = [*found[child], join]
                    reached.append(key)
        return found


def _is_key_for(column: ColumnView, other: ColumnView) -> bool:
    """Code does not say which side refers. Of two unique columns, it is the smaller."""
    return other.unique and not (column.unique and column.sketch.distinct > other.sketch.distinct)
