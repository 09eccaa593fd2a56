"""Users' regular expressions. All run on RE2, whose time is linear in the text."""

from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import re2

from ground.model.errors import Invalid
from ground.wrangling.algebra.conversion import by_distinct, only
from ground.wrangling.algebra.room import is_limited, need


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    """Raises Invalid if RE2 cannot read `pattern`."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise Invalid(
            f'The pattern "{pattern}" cannot be read: {reason}. '
            "Patterns are RE2's, which has no look-around and no backreferences."
        ) from error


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
