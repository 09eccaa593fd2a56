"""The learned split."""

import re
from collections.abc import Iterable, Sequence

from ground.model.errors import Invalid, LimitExceeded
from ground.model.null_markers import FIELD_PLACEHOLDERS
from ground.wrangling.splitting.alignment import Span, align, kept_separators
from ground.wrangling.splitting.characters import classes
from ground.wrangling.splitting.structure import SplitPattern

Example = tuple[str, Sequence[str | None]]

MAX_EXAMPLES, MAX_FIELDS, MAX_EXAMPLE_LENGTH = 100, 200, 5000
MAX_LENGTH = 20_000  # a longer text does not fit
REMEMBERED_SHAPES = 50_000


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
        marked = align(examples)
        # A field that looks like a separator is best found as one, but a "$" may become a "€".
        readings = [separators, set()] if (separators := kept_separators(marked)) else [set[int]()]
        self.structures = [SplitPattern(marked, reading) for reading in readings]
        words = FIELD_PLACEHOLDERS.union(*(structure.words() for structure in self.structures))
        self._landmarks = re.compile("|".join(map(re.escape, sorted(words, key=len)[::-1])))
        self._parsed: dict[tuple[object, ...], list[Span] | None] = {}

    def __call__(self, text: str | None) -> list[str] | None:
        if text in self._examples:
            return list(self._examples[text])
        if text is None or len(text) > MAX_LENGTH:
            return None
        # Texts with the same classes, and the same known words in the same places, split alike.
        key = (classes(text), *((m.start(), m.group()) for m in self._landmarks.finditer(text)))
        try:
            spans = self._parsed[key]
        except KeyError:
            if len(self._parsed) >= REMEMBERED_SHAPES:
                self._parsed.clear()
            spans = self._parsed[key] = self.parse(text)
        return None if spans is None else [text[start:end] for start, end in spans]

    def parse(self, text: str) -> list[Span] | None:
        """The spans of the fields, worked out afresh."""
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
