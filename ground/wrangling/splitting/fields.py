"""The pattern of one field, and the cost of a value that departs from it.

A few examples cannot show which of their regularities are rules. So breaking one only adds a cost,
in rough bits, which is higher where all the examples agree.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_

from ground.model.null_markers import FIELD_PLACEHOLDERS
from ground.model.shapes import DIGIT, LOWER, UPPER, character_classes, tokens
from ground.wrangling.splitting.characters import ALPHANUMERIC, shared_start

_WORD = re.compile(r"[^\W\d_]+")
_NUMBER = re.compile(r"[-+]?(9+(,999)*(\.9+)?|\.9+)")
_ALPHANUMERICS = re.compile(r"[9Aa]+")
_LETTERS = re.compile(r"[Aa]+")
_QUOTED = re.compile(r'"[^"]*"')
_FIRST_RUN = re.compile(r"(.)\1*", re.DOTALL)


def _first_run(shape: str) -> str:
    run = _FIRST_RUN.match(shape)
    return run.group() if run else ""


def _class_counts(shape: str) -> Counter[str]:
    """How often each mark occurs. A space, or a class of letters or digits, counts once."""
    return Counter({c: 1 if c in ALPHANUMERIC or c == " " else shape.count(c) for c in set(shape)})


def _is_balanced(shape: str) -> bool:
    brackets = ("()", "[]", "{}", "<>")
    paired = all(shape.count(left) == shape.count(right) for left, right in map(list, brackets))
    return paired and shape.count('"') % 2 == 0


@dataclass(frozen=True, slots=True)
class _Feature:
    of: Callable[[str], Hashable]
    """Computes the feature from a value's character classes."""
    if_constant: float
    if_varied: float


_FEATURES = (
    _Feature(tokens, 1.0, 0.3),
    _Feature(lambda shape: _LETTERS.sub("a", tokens(shape)), 1.0, 0.3),
    _Feature(lambda shape: _ALPHANUMERICS.sub("a", tokens(shape)), 1.5, 0.3),
    _Feature(lambda shape: shape[0], 2.5, 1.0),
    _Feature(lambda shape: shape[-1], 2.0, 1.0),
    _Feature(_first_run, 0.7, 0.0),
    _Feature(lambda shape: _first_run(shape[::-1]), 0.7, 0.0),
    _Feature(_is_balanced, 7.0, 0.0),
    _Feature(lambda shape: shape[0].isspace(), 6.0, 0.0),
    _Feature(lambda shape: shape[-1].isspace(), 6.0, 0.0),
)

EMPTY = NEVER_FILLED = 6.0  # no value where every example has one, and the reverse
CAPPED_COST = 4.0  # the most for a null marker, or for any value that fills a fixed width
OTHER_NUMBER = 1.0  # a sign, a fraction or more digits than the examples have
NEW_CLASS, NEW_PUNCTUATION, LOST_CLASS, LOST_WORD = 2.0, 1.5, 1.5, 2.0
NEW_START_OR_END, LOST_MARK = 1.5, 3.0  # a mark is punctuation that opens or closes every example
DOUBLED_LENGTH = 0.5
# Equal lengths are weak evidence among values of one shape, and strong among different shapes.
NEW_WIDTH, NEW_WIDTH_OF_UNLIKE = 1.0, 3.0
SEPARATOR, ONE_MORE_SEPARATOR = 3.0, 0.7
MISMATCH = 8.0  # a value of another type or width: see `is_mismatch`
# If the next field may contain the separator, only its count in this field places the cut.
MISCOUNTED = 20.0
# In free text, one more kind of character or separator is unsurprising.
PROSE_DISCOUNT = 0.5


class FieldPattern:
    """What a field's examples have in common.

    `separators` are the gaps on either side. `cut_short` means that an example starts or ends
    inside a token, which only a fixed width explains. `enclosed` means that both edges of the field
    are visible, so it may be empty. `counted` are the separators that the adjacent field may
    contain.
    """

    def __init__(
        self,
        examples: Sequence[str],
        separators: Iterable[str],
        *,
        cut_short: bool,
        enclosed: bool,
        counted: Collection[str],
    ) -> None:
        values = [value for value in examples if value]
        shapes = [character_classes(value) for value in values]
        runs = [tokens(shape) for shape in shapes]
        self._empty = 0.0 if "" in examples else EMPTY if enclosed else math.inf
        self._shapes = frozenset(shapes)
        self._seen = [(each, {each.of(shape) for shape in shapes}) for each in _FEATURES]
        self._some = frozenset("".join(shapes))
        self._least = reduce(and_, map(_class_counts, shapes)) if shapes else Counter()
        self._start = shared_start(runs)
        self._end = shared_start([run[::-1] for run in runs])
        self._lengths = sorted({len(value) for value in values})
        self.numeric = bool(shapes) and all(map(_NUMBER.fullmatch, shapes))
        word_counts = {len(value.split()) for value in values}
        self._prose = len(word_counts) > 1 and max(word_counts) > 2
        counts = {gap: {_count(gap, value) for value in values} or {0} for gap in separators}
        self._separators = {gap: seen.pop() for gap, seen in counts.items() if len(seen) == 1}
        self._counted = counted
        same_width = len(self._lengths) == 1 and len(values) > 1
        width_cost = NEW_WIDTH if len(self._shapes) == 1 else NEW_WIDTH_OF_UNLIKE
        self._new_width = same_width * width_cost
        padded = len({len(value.strip()) for value in values}) > 1
        self._fixed = len(self._lengths) == 1 and (cut_short or (padded and not enclosed))
        self.enclosed = enclosed
        found = [set(_WORD.findall(value)) for value in values]
        self.words = frozenset(set.intersection(*found) if len(values) > 1 else ())
        """The words that every example has."""
        self.plain = _kinds(self._some) if self._some <= ALPHANUMERIC else frozenset()
        """If the examples hold nothing but letters or digits, which of the two."""

    def cost(self, value: str) -> float:
        """Zero for a value like the examples, and infinite for one that cannot be this field."""
        if not value:
            return self._empty
        cost = self._separator_cost(value)
        if not self._shapes:
            return cost + NEVER_FILLED
        cost += self._length_cost(len(value)) + LOST_WORD * sum(w not in value for w in self.words)
        shape = character_classes(value)
        if shape in self._shapes:
            return cost
        unlike = self._shape_cost(shape)
        if self.numeric and _NUMBER.fullmatch(shape):
            unlike = min(unlike, OTHER_NUMBER)
        if self.is_mismatch(value):
            return cost + unlike + MISMATCH
        capped = self._fixed or value in FIELD_PLACEHOLDERS
        return min(cost + unlike, CAPPED_COST) if capped else cost + unlike

    def is_mismatch(self, value: str) -> bool:
        """Whether a value is of another type altogether: words for a number, or the wrong width."""
        if self._fixed and value:
            return len(value) != self._lengths[0]
        ours, theirs = _kinds(self._some), _kinds(character_classes(value))
        is_any_word = self._counted and not self._new_width
        if ours == {LOWER} and (is_any_word or not self.plain):
            return False  # a name, a title or one word of a text may be a number
        return bool(ours and theirs and not ours & theirs) and value not in FIELD_PLACEHOLDERS

    def _separator_cost(self, value: str) -> float:
        """The cost of holding a neighbouring separator more or less often than every example."""
        cost = 0.0
        for separator, expected in self._separators.items():
            extra = abs(_count(separator, value) - expected)
            if extra and separator in self._counted:
                cost += MISCOUNTED
            elif extra:
                cost += SEPARATOR + (extra - 1) * (SEPARATOR if expected else ONE_MORE_SEPARATOR)
        return cost * (PROSE_DISCOUNT if self._prose else 1)

    def _length_cost(self, length: int) -> float:
        nearest = min(max(length, self._lengths[0]), self._lengths[-1])
        if nearest == length:
            return 0.0
        return self._new_width + DOUBLED_LENGTH * abs(math.log2(length / nearest))

    def _shape_cost(self, shape: str) -> float:
        cost = sum(
            feature.if_constant if len(seen) == 1 else feature.if_varied
            for feature, seen in self._seen
            if feature.of(shape) not in seen
        )
        present, runs = set(shape), tokens(shape)
        new = sum(NEW_CLASS if c in ALPHANUMERIC else NEW_PUNCTUATION for c in present - self._some)
        cost += new * (PROSE_DISCOUNT if self._prose else 1)
        cost += LOST_CLASS * (self._least - _class_counts(shape)).total()
        for shared, own in ((self._start, runs), (self._end, runs[::-1])):
            if not own.startswith(shared):
                lost_mark = shared[0] not in ALPHANUMERIC and shared[0] != own[0]
                cost += NEW_START_OR_END + LOST_MARK * lost_mark
        return cost


def inner_separators(separators: Iterable[str], examples: Sequence[str]) -> set[str]:
    """The separators that a field's examples contain outside quotes, unless in a fixed format."""
    patterns = {tokens(character_classes(value)) for value in examples if value}
    if len(patterns) == 1 and DIGIT in min(patterns):
        return set()
    bare = [_QUOTED.sub("q", value) for value in examples]
    return {gap for gap in separators if any(_count(gap, value) for value in bare)}


def _kinds(shape: Iterable[str]) -> frozenset[str]:
    """Which of digits and letters there are."""
    return frozenset(LOWER if c == UPPER else c for c in shape) & {DIGIT, LOWER}


def _count(separator: str, value: str) -> int:
    return len(value.split()) - 1 if separator == " " and value.strip() else value.count(separator)
