"""Which key each column refers to, when several could hold its values."""

import heapq
import math
from collections.abc import Iterable
from functools import cache

from ground.model.sketch import Kind
from ground.related.foreign_keys import NEVER, chance, peer_odds, reference_odds
from ground.related.headers import Words, subject
from ground.related.sketch_view import ColumnView

MAX_COMPETING_KEYS = 24  # the keys that are weighed against each other for one column
# Keys less likely than this are not used to link two columns that both refer to them.
MIN_KEY_CHANCE = 0.05
# Text does not overlap by chance, so at these log odds it joins a key even if another is likelier.
SURE_TEXT_ODDS = 2.0


class Entities:
    """Probabilities that columns identify the same things, among those of one search.

    A column refers to one key, so each key is judged against the best of the others. Copies of a
    key tie, and do not lower each other's probability.
    """

    def __init__(self, columns: Iterable[ColumnView]) -> None:
        self._keys = [column for column in columns if column.unique]
        self._odds = cache(reference_odds)
        self._nearest = cache(self._find_nearest)
        self._best_odds = cache(self._find_best_odds)
        self._likely_keys = cache(self._find_likely_keys)

    def refers(self, column: ColumnView, key: ColumnView) -> float:
        """The probability that `column` refers to `key`."""
        return _chance(self._odds(column, key), self._best_odds(column))

    def same(self, column: ColumnView, other: ColumnView) -> float:
        """The probability that one refers to the other, both to a third, or they are peers."""
        peers = peer_odds(column, other)
        if peers == NEVER:  # they share too few values to be worth joining
            return 0.0
        best_odds = max(self._best_odds(column), self._best_odds(other))
        keys = self._likely_keys(column).items()
        via = (likely * self.refers(other, key) for key, likely in keys if key is not other)
        return max(
            self.refers(column, other), self.refers(other, column), _chance(peers, best_odds), *via
        )

    def same_at_most(self, column: ColumnView, other: ColumnView) -> float:
        """A bound on `same` that does not look for the other column's best key."""
        peers = peer_odds(column, other)
        if peers == NEVER:
            return 0.0
        keys = self._likely_keys(column).items()
        via = (likely * chance(self._odds(other, key)) for key, likely in keys)
        direct = chance(self._odds(other, column)), _chance(peers, self._best_odds(column))
        return max(self.refers(column, other), *direct, *via)

    def _competing_keys(self, column: ColumnView) -> list[ColumnView]:
        nearest = self._nearest(column.sketch.kind, subject(column.words), column.sketch.distinct)
        return [key for key in nearest if key is not column][:MAX_COMPETING_KEYS]

    def _find_nearest(self, kind: Kind, words: Words, distinct: int) -> list[ColumnView]:
        """The keys most worth weighing: those named like a column, then the nearest in size."""
        wanted, size = set(words), math.log1p(distinct)

        def distance(key: ColumnView) -> tuple[bool, float]:
            unnamed = wanted.isdisjoint(key.words + key.table.words)
            return unnamed, abs(math.log1p(key.sketch.distinct) - size)

        keys = (key for key in self._keys if key.sketch.kind == kind)
        return heapq.nsmallest(MAX_COMPETING_KEYS + 1, keys, key=distance)

    def _find_best_odds(self, column: ColumnView) -> float:
        keys = (key for key in self._competing_keys(column) if key.table is not column.table)
        best = max((self._odds(column, key) for key in keys), default=NEVER)
        return best if column.sketch.kind == "integer" else min(best, SURE_TEXT_ODDS)

    def _find_likely_keys(self, column: ColumnView) -> dict[ColumnView, float]:
        chances = {key: self.refers(column, key) for key in self._competing_keys(column)}
        return {key: likely for key, likely in chances.items() if likely >= MIN_KEY_CHANCE}


def _chance(odds: float, best_odds: float) -> float:
    return chance(odds) * math.exp(odds - best_odds) if best_odds > odds else chance(odds)
