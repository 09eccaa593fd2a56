"""The step that parts one column into several."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.tables.nested.values import to_text
from ground.tables.regex import compile_regex
from ground.wrangling.algebra.conversion import null_unless
from ground.wrangling.algebra.limits import CELL_BYTES, check_limits
from ground.wrangling.splitting import Splitter, learn_split
from ground.wrangling.steps.base import Rows, Sources, Step, check_distinct

_learned = lru_cache(maxsize=32)(learn_split)


class Split(Step, frozen=True):
    """Split a column `at` a separator, at a `pattern`, at `positions`, or as in `examples`.

    The last field takes the rest. A value with too few fields gives nulls, and is rejected.
    """

    column: str
    into: tuple[str, ...]
    at: str | None = None
    pattern: str | None = None
    positions: tuple[int, ...] = ()
    examples: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 - msgspec copies it

    def apply(self, rows: Rows) -> Rows:
        check_distinct(self.into, "into")
        if sum(map(bool, (self.at, self.pattern, self.positions, self.examples))) != 1:
            raise Invalid('Give one of "at", "pattern", "positions" and "examples".')
        text = to_text(rows[self.column])
        check_limits(CELL_BYTES * len(self.into) * len(text))
        fields = self._at_positions(text) if self.positions else self._fields(text)
        rows = rows.reject(self.column, np.asarray(pc.and_(text.is_valid(), fields[0].is_null())))
        filled = (null_unless(field, pc.not_equal(field, "")) for field in fields)
        return rows.splice([self.column], dict(zip(self.into, filled, strict=True)))

    def sources(self, before: list[str], after: list[str]) -> Sources:
        return dict.fromkeys(self.into, (self.column,))

    def _at_positions(self, text: pa.Array) -> list[pa.Array]:
        starts = (0, *self.positions)
        if len(starts) != len(self.into) or any(a >= b for a, b in pairwise(starts)):
            raise Invalid(f'"positions" must be {len(self.into) - 1} rising numbers above 0.')
        text = null_unless(text, pc.greater_equal(pc.utf8_length(text), starts[-1]))
        return [pc.utf8_slice_codeunits(text, a, b) for a, b in pairwise((*starts, None))]

    def _fields(self, text: pa.Array) -> list[pa.Array]:
        count, distinct_text = len(self.into), text.dictionary_encode()
        if self.at:
            lists = pc.split_pattern(distinct_text.dictionary, self.at, max_splits=count - 1)
        else:
            split = map(self._splitter(), _time_limited(distinct_text.dictionary.to_pylist()))
            lists = pa.array(split, pa.list_(pa.string()))
        lists = null_unless(lists, pc.equal(pc.list_value_length(lists), count))
        return [pc.list_element(lists, at).take(distinct_text.indices) for at in range(count)]

    def _splitter(self) -> Callable[[str], list[str] | None]:
        if self.pattern:
            compile_regex(self.pattern)
            return partial(_split_at_pattern, self.pattern, len(self.into) - 1)
        return self.learned()

    def learned(self) -> Splitter:
        """What the examples teach. Raises Invalid."""
        if any(len(fields) != len(self.into) for fields in self.examples.values()):
            raise Invalid(f'Each example needs {len(self.into)} fields, one for each of "into".')
        return _learned(tuple((text, tuple(fields)) for text, fields in self.examples.items()))


def _time_limited(values: list[str]) -> Iterator[str]:
    """Check the time limit before each value, since splitting one can take a second."""
    for value in values:
        check_limits()
        yield value


def _split_at_pattern(pattern: str, cuts: int, text: str) -> list[str]:
    spans = (match.span() for match in compile_regex(pattern).finditer(text))
    inner = islice((span for span in spans if span[0] < span[1] or 0 < span[0] < len(text)), cuts)
    edges = [0, *(edge for span in inner for edge in span), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
