"""The separator between two fields, and the positions in a text where it might be."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ground.model.shapes import character_classes
from ground.wrangling.splitting.alignment import AlignedExample, occurrences
from ground.wrangling.splitting.characters import has_alphanumeric, inside_token

# Costs, in the same rough bits as a field's.
OTHER_SPACING = 1.0  # more or fewer spaces where the examples have some
NEW_SPACING = 4.0  # spaces where they have none, none where they have some, or one for several
PASSED_OVER = 8.0  # added to that, if the text also has a gap just as the examples have it
OTHER_SEPARATOR = 5.0  # tried only if the examples differ among themselves
AT_COLUMN = 3.0  # a cut with no separator, in the column where every example is cut
MOVED = 0.2  # from that column
MOVED_FROM_PADDING = 5.0  # from that column, where the examples are padded to reach it

_PUNCTUATION = (re.compile(r"[\W_]+"), re.compile(r" *(?:[^\w ]|_) *"))
_JOINING_WORD = re.compile(r" +[^\W\d_]+ +")
_REPEAT = re.compile(r"(\W)\1+")


class SeparatorMatch(NamedTuple):
    cost: float
    start: int
    end: int


class Separator:
    """The gap before one field, or after the last, as the examples show it."""

    def __init__(self, examples: Sequence[AlignedExample], index: int) -> None:
        spans = [(example.text, *example.gaps[index]) for example in examples]
        self._first, self._last = index == 0, index == len(examples[0].fields)
        self.gaps = frozenset(example.gap(index) for example in examples)
        self.breaks_token = any(
            start == end and inside_token(character_classes(text), start)
            for text, start, end in spans
        )
        self.separators = _separators(self.gaps, spans)
        """The strings that a field on either side is not expected to contain."""
        self._patterns = list(self._looser_patterns())
        self._padded = len(self.gaps) > 1 and not "".join(self.gaps).strip(" ")
        _, starts, ends = map(set, zip(*spans, strict=True))
        aligned = len(examples) > 1 and not self._last
        self._start = starts.pop() if aligned and len(starts) == 1 and not self._first else None
        self._end = ends.pop() if aligned and len(ends) == 1 else None
        self.vagueness = sum(len(self.places(example.text)) for example in examples)
        """In how many places the examples might have been cut: the opposite of specificity."""

    @property
    def separates(self) -> bool:
        """Whether the fields next to it have a visible edge."""
        return self._first or self._last or "" not in self.gaps

    def places(self, text: str) -> list[SeparatorMatch]:
        """Everywhere that this cut could be in `text`, likeliest first."""
        costs: dict[tuple[int, int], float] = {}
        for cost, start, end in self._matches(text):
            if (self._first and start > 0) or (self._last and end < len(text)):
                continue
            if self._start not in (None, start) or self._end not in (None, end):
                cost += MOVED_FROM_PADDING if self._padded else MOVED
            costs[start, end] = min(cost, costs.get((start, end), cost))
        return sorted(SeparatorMatch(cost, *span) for span, cost in costs.items())

    def _matches(self, text: str) -> Iterator[SeparatorMatch]:
        shape = character_classes(text)
        exact = [
            SeparatorMatch(0.0, start, start + len(gap))
            for gap in self.gaps
            for start in occurrences(text, gap)
            if gap or self.breaks_token or not inside_token(shape, start)
        ]
        yield from exact
        for cost, pattern in self._patterns:
            if cost == NEW_SPACING and exact and not self._padded:
                cost += PASSED_OVER
            yield from (SeparatorMatch(cost, *match.span()) for match in pattern.finditer(text))
        if self._padded or self.gaps == {""}:
            yield from self._at_column(text)
        if (self._first or self._last) and not any(map(str.strip, self.gaps)):
            edge = 0 if self._first else len(text)
            yield SeparatorMatch(0.0, edge, edge)

    def _at_column(self, text: str) -> Iterator[SeparatorMatch]:
        """A field may fill its columns and leave no padding, or be blank and leave only that."""
        column = self._start if self._end is None else self._end
        if column is None or column > len(text):
            return
        yield SeparatorMatch(AT_COLUMN, column, column)
        if self._padded:
            start, end = len(text[:column].rstrip(" ")), len(text) - len(text[column:].lstrip(" "))
            yield from (
                SeparatorMatch(AT_COLUMN, *span) for span in ((start, column), (column, end))
            )

    def _looser_patterns(self) -> Iterator[tuple[float, re.Pattern[str]]]:
        if all(gap.isspace() for gap in self.gaps):
            wide = min(map(len, self.gaps)) > 1
            blanks = "".join(sorted(set("".join(self.gaps))))
            yield OTHER_SPACING * (len(self.gaps) == 1), re.compile(f"[{blanks}]{{{1 + wide},}}")
        repeated = {" ", *_REPEAT.findall("\0".join(self.gaps))} if len(self.gaps) > 1 else {" "}
        for gap in filter(str.strip, self.gaps):
            single = _REPEAT.sub(lambda run: run[1] if run[1] in repeated else run[0], gap)
            pattern = "".join(re.escape(c) + "+" * (c in repeated) for c in single)
            yield OTHER_SPACING, re.compile(pattern)
        for core in {tuple(gap.split()) for gap in self.gaps}:
            yield NEW_SPACING, re.compile(self._with_any_spacing(core))
        if len({_REPEAT.sub(r"\1", gap).strip() for gap in self.gaps if gap}) > 1:
            yield from ((OTHER_SEPARATOR, pattern) for pattern in _PUNCTUATION)
            if any(map(has_alphanumeric, self.gaps)):
                yield OTHER_SEPARATOR, _JOINING_WORD

    def _with_any_spacing(self, core: Sequence[str]) -> str:
        if not core:
            return r"\t+" if self.gaps == {"\t"} else r"\s+"
        # A joining word needs its spaces: " to " is not in "Boston".
        word = core[0].isalpha() and all(gap.startswith(" ") for gap in self.gaps if core[0] in gap)
        body = " *".join(map(re.escape, core))
        return rf" *(?<![^\W\d]){body}(?![^\W\d]) *" if word else f" *{body} *"


def _separators(gaps: frozenset[str], spans: Sequence[tuple[str, int, int]]) -> set[str]:
    if gaps == {""}:  # the fields touch, but one may always open or close with a mark
        before = {text[:at][-1:] for text, at, _ in spans}
        after = {text[at:][:1] for text, at, _ in spans}
        marks = [seen.pop() for seen in (before, after) if len(seen) == 1]
        return {mark for mark in marks if mark and not mark.isalnum()}
    widths = [len(gap) for gap in gaps if gap and not gap.strip(" ")]
    return {gap for gap in gaps if gap.strip(" ")} | ({" " * min(2, *widths)} if widths else set())
