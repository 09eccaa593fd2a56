"""The error for an unknown name, with a "did you mean" suggestion."""

from collections.abc import Sequence
from difflib import get_close_matches

from ground.model.errors import Invalid

SHOWN_NAMES = 20


def no_such(thing: str, name: str, known: Sequence[str]) -> Invalid:
    """The error for a name that is not among `known`, with the likeliest fix."""
    folded = {each.casefold(): each for each in known}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return Invalid(f'There is no {thing} "{name}". Did you mean "{folded[close[0]]}"?')
    shown = ", ".join(known[:SHOWN_NAMES]) + (", ..." if len(known) > SHOWN_NAMES else "")
    return Invalid(f'There is no {thing} "{name}". The {thing}s are: {shown or "none"}.')
