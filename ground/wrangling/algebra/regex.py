"""Matching, replacing and extracting with users' patterns."""

import pyarrow as pa
import pyarrow.compute as pc

from ground.tables.regex import compiled
from ground.wrangling.algebra.conversion import by_distinct, only
from ground.wrangling.algebra.limits import is_limited, need


def matches(text: pa.Array, pattern: str) -> pa.Array:
    compiled(pattern)
    return pc.match_substring_regex(text, pattern)


def replace(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace every match. In the replacement, `\\1` is the first group."""
    compiled(pattern)
    if is_limited():
        need(_most_replaced(text, pattern, replacement))
    return by_distinct(lambda some: pc.replace_substring_regex(some, pattern, replacement), text)


def _most_replaced(text: pa.Array, pattern: str, replacement: str) -> int:
    """The most bytes that replacing can add: no group is longer than the text that it is in."""
    marked = pc.replace_substring_regex(text, pattern, r"\0.")
    size, longer = (pc.sum(pc.binary_length(each)).as_py() or 0 for each in (text, marked))
    return (longer - size) * len(replacement) + size * replacement.count("\\")


def extract(text: pa.Array, pattern: str) -> pa.Array:
    """The first group of the first match, or all of that match if the pattern has no group."""
    group = r"\2" if compiled(pattern).groups else r"\1"
    return replace(only(text, matches(text, pattern)), f"^(?s:.*?)({pattern})(?s:.*)$", group)
