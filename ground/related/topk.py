"""The best k candidates under a weighted mean of measures, scoring as little as it can."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

# Scores are compared to this many places, so that the last bits of a sum never decide an order.
PLACES = 6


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

    Every value starts as its bound. The candidate with the best hope has its next bound replaced
    by the score, so `terms` should come cheapest first. When that candidate has no bounds left, no
    other can beat it. Take k from this iterator, and the rest are never fully scored.
    """
    weight = sum(term.weight for term in terms)
    hopes: list[tuple[float, int, int, list[float], T]] = []

    def offer(place: int, known: int, values: list[float], candidate: T) -> None:
        scored = list(zip(terms, values, strict=True))
        if all(value >= term.at_least for term, value in scored):
            hope = round(sum(term.weight * value for term, value in scored) / weight, PLACES)
            heapq.heappush(hopes, (-hope, place, known, values, candidate))

    for place, candidate in enumerate(candidates):
        offer(place, 0, [term.bound(candidate) for term in terms], candidate)
    while hopes:
        hope, place, known, values, candidate = heapq.heappop(hopes)
        if known == len(terms):
            yield candidate, -hope, values
        else:
            values[known] = terms[known].score(candidate)
            offer(place, known + 1, values, candidate)
