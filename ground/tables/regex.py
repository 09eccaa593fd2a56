"""Users' regular expressions. All run on RE2, whose time is linear in the text."""

from functools import lru_cache
from typing import Any

import re2

from ground.model.errors import Invalid


@lru_cache(maxsize=256)
def compile_regex(pattern: str, owner: str = "") -> Any:
    """Raises Invalid if RE2 cannot read `pattern`, and names what it is the pattern of."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise Invalid(
            f'The pattern "{pattern}"{owner and f" of {owner}"} cannot be read: {reason}. '
            "Patterns are RE2's, which has no look-around and no backreferences."
        ) from error
