"""The structure that some examples share: cuts and fields in turn."""

from collections.abc import Sequence
from itertools import pairwise

from ground.wrangling.splitting.alignment import Marked, Span, regroup
from ground.wrangling.splitting.characters import has_alphanumeric
from ground.wrangling.splitting.fields import FieldPattern, held_freely
from ground.wrangling.splitting.search import Search
from ground.wrangling.splitting.separators import Separator

# This many fields that fit vouch for one that is of another sort.
FIELDS_PER_STRANGER = 3


class SplitPattern:
    def __init__(self, examples: Sequence[Marked], separators: set[int]) -> None:
        """`separators` are those of the examples' fields that are to be found as cuts."""
        marked, self._wanted = regroup(examples, separators)
        count = len(marked[0].fields)
        self.cuts = [Separator(marked, index) for index in range(count + 1)]
        values = [[example.field(index) for example in marked] for index in range(count)]
        padded = [[], *values, []]
        self.fields = [
            FieldPattern(
                values[index],
                separators=before.separators | after.separators,
                cut_short=before.breaks_token or after.breaks_token,
                enclosed=before.separates and after.separates,
                counted=held_freely(before.separators, padded[index])
                | held_freely(after.separators, padded[index + 2]),
            )
            for index, (before, after) in enumerate(pairwise(self.cuts))
        ]

    def words(self) -> set[str]:
        """The only text whose letters and digits matter. Of the rest, only the classes do."""
        parts = {part for cut in self.cuts for gap in cut.gaps for part in gap.split()}
        return set(filter(has_alphanumeric, parts)).union(*(field.words for field in self.fields))

    def parse(self, text: str) -> list[Span] | None:
        """The spans of the user's fields, or None if the text does not fit."""
        places = Search(self.cuts, self.fields, text).run()
        if places is None or not text.strip(" "):
            return None
        spans = list(pairwise(edge for place in places for edge in (place.start, place.end)))
        values = [text[start:end] for start, end in spans[1::2]]
        if self._is_forced(values) or self._is_ambiguous(values):
            return None
        return [spans[index] for index in self._wanted]

    def _is_forced(self, values: Sequence[str]) -> bool:
        """Whether fields are of the wrong sort, and the separators cannot vouch for them."""
        pairs = zip(self.fields, values, strict=True)
        strangers = [field for field, value in pairs if field.is_stranger(value)]
        return bool(strangers) and (
            len(strangers) * FIELDS_PER_STRANGER > len(values)
            or not all(field.enclosed for field in strangers)
            or all(field.numeric for field in self.fields)
        )

    def _is_ambiguous(self, values: Sequence[str]) -> bool:
        """Whether there is a separator too many, which either of two like fields could take."""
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
