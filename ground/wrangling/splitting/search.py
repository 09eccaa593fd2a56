"""Search for the lowest-cost way to split a text."""

import math
from collections.abc import Iterator, Sequence

from ground.wrangling.splitting.fields import FieldPattern
from ground.wrangling.splitting.separators import Separator, SeparatorMatch

# A text does not fit if it takes more work than this, counted in positions tried and characters
# scored. It is about a second.
MAX_WORK = 5_000_000
# Iterative deepening: most texts fit at a low cost, so small budgets are tried first.
FIRST_BUDGETS = (0.1, 4.0, 12.0, 30.0)
BUDGET, BUDGET_PER_FIELD = 20.0, 14.0

Found = tuple[float, tuple[SeparatorMatch, ...]]


class Search:
    """Branch and bound over one text.

    The most specific cut is placed first. It has few possible places, and each leaves two shorter
    texts for the vaguer cuts on either side.
    """

    def __init__(
        self, cuts: Sequence[Separator], fields: Sequence[FieldPattern], text: str
    ) -> None:
        self._text, self._fields = text, fields
        self._vagueness = [cut.vagueness for cut in cuts]
        self._places = [cut.places(text) for cut in cuts]
        self._solved: dict[tuple[int, int, int, int], Found] = {}
        self._costs_at_least: dict[tuple[int, int, int, int], float] = {}
        self._work = 0

    def run(self, most: float | None = None) -> Found | None:
        """The cheapest places for the cuts and their cost, if that is under `most`."""
        if not all(self._places):
            return None
        most = most or BUDGET + BUDGET_PER_FIELD * len(self._fields)
        for budget in (*(first for first in FIRST_BUDGETS if first < most), most):
            found = self._cheapest(-1, len(self._places), 0, len(self._text), budget)
            if self._work > MAX_WORK:
                break
            if found:
                return found
        return None

    def rivals(self, best: Found, margin: float) -> Iterator[Found]:
        """For each cut, the cheapest split that moves it, if that costs under `margin` more."""
        for index, taken in enumerate(best[1]):
            places = self._places[index]
            self._places[index] = [place for place in places if place != taken]
            self._solved, self._costs_at_least = {}, {}
            found = self.run(best[0] + margin)
            self._places[index] = places
            if found:
                yield found

    def _cheapest(self, low: int, high: int, start: int, end: int, budget: float) -> Found | None:
        """The best places in `text[start:end]` for the cuts between cuts `low` and `high`."""
        key = (low, high, start, end)
        if key not in self._solved:
            if high == low + 1:
                self._solved[key] = (self._field_cost(low, start, end), ())
            elif budget > self._costs_at_least.get(key, 0.0):
                self._costs_at_least[key] = budget
                if found := self._divide(low, high, start, end, budget):
                    self._solved[key] = found
        found = self._solved.get(key)
        return found if found and found[0] < budget else None

    def _divide(self, low: int, high: int, start: int, end: int, budget: float) -> Found | None:
        pivot = min(range(low + 1, high), key=self._vagueness.__getitem__)
        self._work += len(self._places[pivot])
        best = None
        for place in self._places[pivot]:
            if place.cost >= budget or self._work > MAX_WORK:
                break
            if place.start < start or place.end > end:
                continue
            sides = [(low, pivot, start, place.start), (pivot, high, place.end, end)]
            step = 1 if pivot - low <= high - pivot else -1  # the smaller side fails sooner
            first, second = sides[::step]
            one = self._cheapest(*first, budget - place.cost)
            other = one and self._cheapest(*second, budget - place.cost - one[0])
            if one and other:
                left, right = (one, other)[::step]
                best = (place.cost + one[0] + other[0], (*left[1], place, *right[1]))
                budget = math.nextafter(best[0], 0)
        return best

    def _field_cost(self, index: int, start: int, end: int) -> float:
        self._work += end - start
        outside = not 0 <= index < len(self._fields)
        return 0.0 if outside else self._fields[index].cost(self._text[start:end])
