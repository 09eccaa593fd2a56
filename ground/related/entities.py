"""Which key each column refers to, when several could hold its values."""

import heapq
import math
from collections.abc import Iterable
from functools import cache

from ground.model.sketch import Kind
from ground.related.foreign_keys import NEVER, chance, peer_odds, reference_odds
from ground.related.headers import Words, subject
from ground.related.sketch_view import ColumnView

RIVALS = 24
# Keys less likely than this are not followed to the other columns that refer to them.
WORTH_FOLLOWING = 0.05
# Text does not overlap by chance, so at these odds it joins a key even if another is likelier.
BEYOND_RIVALRY = 2.0


class Entities:
    """Chances, from 0 to 1, among the columns that one search has in view.

    A column refers to one key, so each key is judged against the best of the others. Copies of a
    key tie, and take nothing from each other.
    """

    def __init__(self, columns: Iterable[ColumnView]) -> None:
        self._keys = [column for column in columns if column.unique]
        self._odds = cache(reference_odds)
        self._nearest = cache(self._find_nearest)
        self._best_odds = cache(self._find_best_odds)
        self._homes = cache(self._find_homes)

    def refers(self, column: ColumnView, key: ColumnView) -> float:
        """That `column` refers to `key`."""
        return _chance(self._odds(column, key), self._best_odds(column))

    def same(self, column: ColumnView, other: ColumnView) -> float:
        """That both hold one entity: one refers to the other, both to a third, or as peers."""
        peers = peer_odds(column, other)
        if peers == NEVER:  # they share too few values to be worth joining
            return 0.0
        rival = max(self._best_odds(column), self._best_odds(other))
        homes = self._homes(column).items()
        via = (likely * self.refers(other, key) for key, likely in homes if key is not other)
        return max(
            self.refers(column, other), self.refers(other, column), _chance(peers, rival), *via
        )

    def same_at_most(self, column: ColumnView, other: ColumnView) -> float:
        """A bound on `same` that does not look for the other column's best key."""
        peers = peer_odds(column, other)
        if peers == NEVER:
            return 0.0
        homes = self._homes(column).items()
        via = (likely * chance(self._odds(other, key)) for key, likely in homes)
        direct = chance(self._odds(other, column)), _chance(peers, self._best_odds(column))
        return max(self.refers(column, other), *direct, *via)

    def _rivals(self, column: ColumnView) -> list[ColumnView]:
        nearest = self._nearest(column.sketch.kind, subject(column.words), column.sketch.distinct)
        return [key for key in nearest if key is not column][:RIVALS]

    def _find_nearest(self, kind: Kind, words: Words, distinct: int) -> list[ColumnView]:
        """The keys most worth weighing: those named like a column, then the nearest in size."""
        wanted, size = set(words), math.log1p(distinct)

        def distance(key: ColumnView) -> tuple[bool, float]:
            unnamed = wanted.isdisjoint(key.words + key.table.words)
            return unnamed, abs(math.log1p(key.sketch.distinct) - size)

        keys = (key for key in self._keys if key.sketch.kind == kind)
        return heapq.nsmallest(RIVALS + 1, keys, key=distance)

    def _find_best_odds(self, column: ColumnView) -> float:
        keys = (key for key in self._rivals(column) if key.table is not column.table)
        best = max((self._odds(column, key) for key in keys), default=NEVER)
        return best if column.sketch.kind == "integer" else min(best, BEYOND_RIVALRY)

    def _find_homes(self, column: ColumnView) -> dict[ColumnView, float]:
        chances = {key: self.refers(column, key) for key in self._rivals(column)}
        return {key: likely for key, likely in chances.items() if likely >= WORTH_FOLLOWING}


def _chance(odds: float, rival: float) -> float:
    return chance(odds) * math.exp(odds - rival) if rival > odds else chance(odds)
