"""Learn a split from examples, and apply it to texts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from more_itertools import constrained_batches, unique_everseen

from ground.model.errors import Invalid, LimitExceeded
from ground.model.null_markers import FIELD_PLACEHOLDERS
from ground.model.shapes import character_classes
from ground.wrangling.algebra.limits import check_limits
from ground.wrangling.splitting.alignment import (
    AlignedExample,
    Span,
    align,
    kept_separators,
    regroup,
)
from ground.wrangling.splitting.characters import has_alphanumeric
from ground.wrangling.splitting.fields import FieldPattern, inner_separators
from ground.wrangling.splitting.search import Found, Search
from ground.wrangling.splitting.separators import Separator

Example = tuple[str, Sequence[str | None]]

MAX_EXAMPLES, MAX_FIELDS, MAX_EXAMPLE_LENGTH = 100, 200, 5000
MAX_LENGTH = 20_000  # a longer text does not fit
# One field of the wrong type is tolerated for this many fields in the text.
FIELDS_PER_MISMATCH = 3
CACHED_SHAPES = 50_000
# A second split that costs less than this more than the best fits the examples about as well.
RIVAL_MARGIN = 4.0
COMPARED_CHARACTERS = 10_000  # of texts with different shapes; it takes about a second


class Ambiguity(NamedTuple):
    """A text that the examples leave open: the split that it gets, and another."""

    text: str
    chosen: list[str]
    other: list[str]


def learn_split(examples: Iterable[Example]) -> "Splitter":
    """Learn to split texts from a few `(text, [field, ...])` pairs.

    >>> split = learn_split([("12kg", ["12", "kg"]), ("7.5lb", ["7.5", "lb"])])
    >>> split("300g"), split("heavy")
    (['300', 'g'], None)

    Raises Invalid unless every example has the same number of fields, in order, within its text.
    """
    return Splitter([(text, [field or "" for field in fields]) for text, fields in examples])


class Splitter:
    """A function from a text to its fields, or to None where the text does not fit."""

    def __init__(self, examples: Sequence[tuple[str, Sequence[str]]]) -> None:
        _check(examples)
        self._examples = dict(examples)
        aligned = align(examples)
        # A field that looks like a separator is best found as one, but a "$" may become a "€".
        variants = [separators, set()] if (separators := kept_separators(aligned)) else [set[int]()]
        self.structures = [SplitPattern(aligned, variant) for variant in variants]
        words = FIELD_PLACEHOLDERS.union(*(structure.words() for structure in self.structures))
        self._keywords = re.compile("|".join(map(re.escape, sorted(words, key=len)[::-1])))
        self._parsed: dict[tuple[object, ...], list[Span] | None] = {}

    def __call__(self, text: str | None) -> list[str] | None:
        if text in self._examples:
            return list(self._examples[text])
        if text is None or len(text) > MAX_LENGTH:
            return None
        key = self._key(text)
        try:
            spans = self._parsed[key]
        except KeyError:
            if len(self._parsed) >= CACHED_SHAPES:
                self._parsed.clear()
            spans = self._parsed[key] = self.parse(text)
        return None if spans is None else [text[start:end] for start, end in spans]

    def _key(self, text: str) -> tuple[object, ...]:
        """Texts with the same classes, and the same known words in the same places, split alike."""
        words = ((word.start(), word.group()) for word in self._keywords.finditer(text))
        return character_classes(text), *words

    def ambiguity(self, texts: Iterable[str | None]) -> Ambiguity | None:
        """The text whose split the examples settle least, if any has two that fit about as well.

        It is the best one to add as an example.

        >>> split = learn_split([("Li Ito", ["Li", "Ito"]), ("Eve Patel", ["Eve", "Patel"])])
        >>> split.ambiguity(["Bo Kim", "Tom van Dyke"]).text
        'Tom van Dyke'
        """
        new = (t for t in texts if t and t not in self._examples and len(t) <= MAX_LENGTH)
        found: list[tuple[float, Ambiguity]] = []
        unlike = unique_everseen(new, self._key)
        for text in next(constrained_batches(unlike, COMPARED_CHARACTERS, strict=False), ()):
            check_limits()
            structure = next((each for each in self.structures if each.parse(text)), None)
            found += structure.rivals(text) if structure else ()
        return min(found, key=itemgetter(0))[1] if found else None

    def parse(self, text: str) -> list[Span] | None:
        """The spans of the fields, without the cache."""
        return next(filter(None, (structure.parse(text) for structure in self.structures)), None)


def _check(examples: Sequence[tuple[str, Sequence[str]]]) -> None:
    counts = sorted({len(fields) for _, fields in examples})
    if not counts or not counts[0]:
        raise Invalid("Give at least one example: a text and the fields that it splits into.")
    if len(counts) > 1:
        raise Invalid(
            f"The examples have from {counts[0]} to {counts[-1]} fields. "
            'Give each the same number, with "" for a field that is empty.'
        )
    longest = max(len(text) for text, _ in examples)
    if len(examples) > MAX_EXAMPLES or counts[0] > MAX_FIELDS or longest > MAX_EXAMPLE_LENGTH:
        raise LimitExceeded(
            f"A split is learned from up to {MAX_EXAMPLES} examples, each of up to "
            f"{MAX_FIELDS} fields and {MAX_EXAMPLE_LENGTH:,} characters."
        )


class SplitPattern:
    def __init__(self, examples: Sequence[AlignedExample], separators: set[int]) -> None:
        """`separators` are those of the examples' fields that are to be found as cuts."""
        aligned, self._wanted = regroup(examples, separators)
        count = len(aligned[0].fields)
        self.cuts = [Separator(aligned, index) for index in range(count + 1)]
        values = [[example.field(index) for example in aligned] for index in range(count)]
        padded = [[], *values, []]
        self.fields = [
            FieldPattern(
                values[index],
                separators=before.separators | after.separators,
                cut_short=before.breaks_token or after.breaks_token,
                enclosed=before.separates and after.separates,
                counted=inner_separators(before.separators, padded[index])
                | inner_separators(after.separators, padded[index + 2]),
            )
            for index, (before, after) in enumerate(pairwise(self.cuts))
        ]

    def words(self) -> set[str]:
        """The words that must match exactly. Elsewhere only the character classes matter."""
        parts = {part for cut in self.cuts for gap in cut.gaps for part in gap.split()}
        return set(filter(has_alphanumeric, parts)).union(*(field.words for field in self.fields))

    def parse(self, text: str) -> list[Span] | None:
        """The spans of the user's fields, or None if the text does not fit."""
        found = Search(self.cuts, self.fields, text).run()
        return self._spans(text, found) if found and text.strip(" ") else None

    def rivals(self, text: str) -> Iterator[tuple[float, Ambiguity]]:
        """The other splits of a text that fit nearly as well, each with how much more it costs."""
        search = Search(self.cuts, self.fields, text)
        if (best := search.run()) is None:
            return
        chosen = [text[start:end] for start, end in self._spans(text, best) or ()]
        for rival in search.rivals(best, RIVAL_MARGIN):
            other = [text[start:end] for start, end in self._spans(text, rival) or ()]
            if other and [*map(str.strip, other)] != [*map(str.strip, chosen)]:
                yield rival[0] - best[0], Ambiguity(text, chosen, other)

    def _spans(self, text: str, found: Found) -> list[Span] | None:
        spans = list(pairwise(edge for place in found[1] for edge in (place.start, place.end)))
        values = [text[start:end] for start, end in spans[1::2]]
        if self._is_forced(values) or self._is_ambiguous(values):
            return None
        return [spans[index] for index in self._wanted]

    def _is_forced(self, values: Sequence[str]) -> bool:
        """Whether fields are of the wrong type, with too little other evidence for the split."""
        pairs = zip(self.fields, values, strict=True)
        mismatches = [field for field, value in pairs if field.is_mismatch(value)]
        return bool(mismatches) and (
            len(mismatches) * FIELDS_PER_MISMATCH > len(values)
            or not all(field.enclosed for field in mismatches)
            or all(field.numeric for field in self.fields)
        )

    def _is_ambiguous(self, values: Sequence[str]) -> bool:
        """Whether there is an extra separator, which either of two similar fields could contain."""
        for index, (left, right) in enumerate(pairwise(self.fields)):
            gaps = [gap for gap in self.cuts[index + 1].gaps if gap.strip(" ")]
            extra = any(
                gap in value and value.replace(gap, "").isalnum()
                for gap in gaps
                for value in values[index : index + 2]
            )
            if extra and left.plain and left.plain == right.plain:
                return True
        return False
