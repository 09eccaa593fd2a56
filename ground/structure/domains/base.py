"""What a domain is, and the two kinds that need no code: a pattern and a list."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ground.tables.buffers import Floats, Integers
from ground.tables.regex import compile_regex

Mask = NDArray[np.bool_]
# Longer values count as this long, which keeps a cardinality within a float.
LONGEST = 150


def fits(text: pa.Array, regex: str) -> Mask:
    """Which values match an RE2 pattern from end to end."""
    return contains(text, f"^(?:{regex})$")


def contains(text: pa.Array, regex: str) -> Mask:
    """Which values hold a match of an RE2 pattern."""
    return mask(pc.match_substring_regex(text, regex))


def mask(flags: pa.Array) -> Mask:
    """Arrow's booleans, without nulls, as numpy's."""
    return np.asarray(flags.to_numpy(zero_copy_only=False), bool)


@dataclass(frozen=True, eq=False)
class Domain:
    """A set of values, in whose terms structures are written. A subclass need only add `match`."""

    name: str
    pattern: str | None = None
    """An RE2 pattern that all its values fit, which rules values out without calling `match`."""
    closed: bool = True
    """Whether a value outside it is wrong. False for a dictionary, which may lack a word."""
    distinctive: bool = True
    """Whether values seldom match by chance. If not, it is chosen only where it saves bits."""

    def match(self, text: str) -> bool:
        """Whether the whole of `text` is in the domain."""
        raise NotImplementedError

    def cardinality(self, length: int) -> float:
        """How many of its values have this length. By default so few that it wins where it fits."""
        return 2.0 ** min(length, LONGEST)

    def update_stats(self, values: pa.Array, counts: Integers) -> Self:
        """The domain fitted to a column's distinct values. Domains are shared: return a copy."""
        return self

    def match_with_confidence(self, values: pa.Array) -> Floats:
        """How sure it is, from 0 to 1, that each value belongs in the column it was fitted to."""
        encoded = values.dictionary_encode()
        verdicts = np.array([self.match(text) for text in encoded.dictionary.to_pylist()], float)
        return np.asarray(verdicts[encoded.indices.to_numpy()])

    def redundant_after(self, other: "Domain") -> bool:
        """Whether `other` followed at once by this says nothing that one domain would not."""
        return other.name == self.name

    def applies_to(self, values: Collection[str]) -> bool:
        """A quick test on a sample. If it fails, the costlier `match` is not tried."""
        return True


@dataclass(frozen=True, eq=False)
class PatternDomain(Domain):
    """The values that fit an RE2 pattern. Raises Invalid if it is not one."""

    pattern: str = ""

    def __post_init__(self) -> None:
        compile_regex(self.pattern, f'the domain "{self.name}"')

    @cached_property
    def _compiled(self) -> Callable[[str], object]:
        return compile_regex(self.pattern).fullmatch  # type: ignore[no-any-return]

    def match(self, text: str) -> bool:
        return self._compiled(text) is not None

    def match_with_confidence(self, values: pa.Array) -> Floats:
        return fits(values, self.pattern).astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class ListDomain(Domain):
    """The values of a list, which `load` gives when it is first needed."""

    load: Callable[[], Collection[str]]
    lengths: range = range(1 << 16)
    """The lengths that its values have."""

    @cached_property
    def values(self) -> Collection[str]:
        return self.load()

    def match(self, text: str) -> bool:
        return text in self.values

    def cardinality(self, length: int) -> float:
        return len(self.values)

    def applies_to(self, values: Collection[str]) -> bool:
        return sum(len(text) in self.lengths for text in values) > len(values) / 2
