"""Align each example's fields with its text, to find the gaps between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ground.model.errors import Invalid, LimitExceeded
from ground.model.shapes import character_classes
from ground.wrangling.splitting.characters import (
    has_alphanumeric,
    inside_token,
    shared_start,
)

# A field may occur in its text more than once, and an empty one occurs everywhere. These costs
# choose among the placements: agree with the other examples, keep tokens whole, share gaps evenly.
UNLIKE_OTHERS, BREAKS_TOKEN, NO_GAP, UNEVEN = 4.0, 3.0, 1.0, 0.001
# An empty field is more likely inside a bracket than just after it, as the last in "(1924-)".
CLOSING, AFTER_BRACKET = (")", "]", "}"), 2.5
ROUNDS = 3
# The most pairs of placements of adjacent fields, over all examples: about a second per round.
MAX_WAYS = 500_000

Span = tuple[int, int]


@dataclass(frozen=True)
class AlignedExample:
    """An example's text, with the span of each field."""

    text: str
    fields: tuple[Span, ...]

    @cached_property
    def gaps(self) -> list[Span]:
        """The spans around the fields: one before each, and one after the last."""
        edges = [0, *(edge for span in self.fields for edge in span), len(self.text)]
        return list(zip(edges[::2], edges[1::2], strict=True))

    def field(self, index: int) -> str:
        return self.text[slice(*self.fields[index])]

    def gap(self, index: int) -> str:
        return self.text[slice(*self.gaps[index])]


def align(examples: Sequence[tuple[str, Sequence[str]]]) -> list[AlignedExample]:
    """Place the fields so that the examples' gaps agree.

    Raises Invalid if they have no place, and LimitExceeded if they have too many.
    """
    choices = [(text, _possible_spans(text, fields)) for text, fields in examples]
    ways = sum(len(a) * len(b) for _, spans in choices for a, b in pairwise(spans))
    if ways > MAX_WAYS:
        raise LimitExceeded(
            f"The fields could lie in their texts in {ways:,} ways, and the limit is {MAX_WAYS:,}. "
            "Give fewer examples, or ones with fewer empty or repeated fields."
        )
    aligned = [_place(*choice, []) for choice in choices]
    # Examples with empty fields have the least certain gaps, so they are adjusted first.
    order = sorted(range(len(examples)), key=lambda index: all(examples[index][1]))
    for index in order * ROUNDS:
        if any(len(spans) > 1 for spans in choices[index][1]):
            aligned[index] = _place(*choices[index], aligned[:index] + aligned[index + 1 :])
    return aligned


def _possible_spans(text: str, fields: Sequence[str]) -> list[list[Span]]:
    """For each field, where it occurs with space for the other fields on both sides."""
    earliest, end = [], 0
    for field in fields:
        if (start := text.find(field, end)) < 0:
            raise Invalid(
                f'The field "{field}" is not in the example "{text}", after the fields before it. '
                "Give each field as the text has it, in order."
            )
        earliest.append(start)
        end = start + len(field)
    spans, end = [], len(text)
    for field, first in zip(fields[::-1], earliest[::-1], strict=True):
        starts = [first + at for at in occurrences(text[first:end], field)]
        spans.append([(start, start + len(field)) for start in starts])
        end = starts[-1]
    return spans[::-1]


def _place(
    text: str, choices: Sequence[list[Span]], others: Sequence[AlignedExample]
) -> AlignedExample:
    shape = character_classes(text)
    best: dict[int, tuple[float, tuple[Span, ...]]] = {0: (0.0, ())}  # by where the last field ends
    for index, possible in enumerate([*choices, [(len(text), len(text))]]):
        known = {other.gap(index) for other in others}
        inner = 0 < index < len(choices)
        placed = {}
        for start, end in possible:
            cost, spans = min(
                (cost + _gap_cost(text[last:start], known, inner), spans)
                for last, (cost, spans) in best.items()
                if last <= start
            )
            broken = BREAKS_TOKEN * (inside_token(shape, start) + inside_token(shape, end))
            if start == end and text[:start].endswith(CLOSING):
                broken += AFTER_BRACKET
            placed[end] = cost + broken, (*spans, (start, end))
        best = placed
    return AlignedExample(text, best[len(text)][1][:-1])


def _gap_cost(gap: str, known: set[str], inner: bool) -> float:
    if gap in known:
        return 0.0
    return UNLIKE_OTHERS + NO_GAP * (bool(gap) != inner) + UNEVEN * len(gap) ** 2


def occurrences(text: str, part: str) -> list[int]:
    """Every place where `part` starts, overlaps included."""
    found, at = [], text.find(part)
    while at >= 0:
        found.append(at)
        at = text.find(part, at + 1)
    return found


def kept_separators(aligned: Sequence[AlignedExample]) -> set[int]:
    """The fields that are really separators, which the user chose to keep."""
    found: set[int] = set()
    for index in range(len(aligned[0].fields)):
        values = {example.field(index) for example in aligned}
        touches = not any(example.gap(index) or example.gap(index + 1) for example in aligned)
        label = len(values) == 1 and not all(map(str.isalnum, (min(values)[:1], min(values)[-1:])))
        marks = not any(map(has_alphanumeric, values))
        if touches and any(values) and (label or marks) and index - 1 not in found:
            found.add(index)
    return found if len(found) < len(aligned[0].fields) else set()


def regroup(
    aligned: Sequence[AlignedExample], separators: set[int]
) -> tuple[list[AlignedExample], list[int]]:
    """Turn `separators` into gaps, and each gap that holds omitted data into a field.

    Also returns the new positions of the user's own fields, counting both gaps and fields.
    """
    count = len(aligned[0].fields)
    spans: list[list[Span]] = [[] for _ in aligned]
    wanted = []
    for index in range(count + 1):
        gaps = [example.gap(index) for example in aligned]
        if len({"".join(filter(str.isalnum, gap)) for gap in gaps} - {""}) > 1:
            before, after = _shared_edge(gaps), _shared_edge([gap[::-1] for gap in gaps])
            for example, own in zip(aligned, spans, strict=True):
                start, end = example.gaps[index]
                own.append((start + before, max(start + before, end - after)))
        if index in separators:
            wanted.append(2 * len(spans[0]))
        elif index < count:
            wanted.append(2 * len(spans[0]) + 1)
            for example, own in zip(aligned, spans, strict=True):
                own.append(example.fields[index])
    pairs = zip(aligned, spans, strict=True)
    return [AlignedExample(example.text, tuple(own)) for example, own in pairs], wanted


def _shared_edge(gaps: Sequence[str]) -> int:
    """How much punctuation all of `gaps` start with."""
    shared = shared_start(gaps)
    while has_alphanumeric(shared):
        shared = shared[:-1]
    return len(shared)
