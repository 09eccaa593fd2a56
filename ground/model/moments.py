"""The count, mean and variance of a set of numbers, in a form that can be added together."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Moments:
    """`squares` is the sum of the squared distances of `count` numbers from their `mean`."""

    count: int
    mean: float
    squares: float

    @property
    def variance(self) -> float:
        """The sample variance, which is 0 for one number."""
        return self.squares / max(1, self.count - 1)

    @property
    def deviation(self) -> float:
        return math.sqrt(self.variance)

    def plus(self, other: "Moments") -> "Moments":
        """The moments of both sets together, by Chan's formula."""
        count, gap = self.count + other.count, other.mean - self.mean
        between = gap * gap * self.count * other.count / count
        mean = self.mean + gap * (other.count / count)
        return Moments(count, mean, max(0.0, self.squares + other.squares + between))
