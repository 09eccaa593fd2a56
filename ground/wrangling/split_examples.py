"""Examples for a split as people type them, with each field in braces."""

import re
from collections.abc import Iterable

from ground.model.errors import Invalid

_FIELD = re.compile(r"\{([^{}]*)\}")


def marked_examples(texts: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The fields of each text that has any marked. Raises Invalid if none has.

    >>> marked_examples(["{12}{kg}", "7lb"])
    {'12kg': ('12', 'kg')}
    """
    fields = {text: tuple(_FIELD.findall(text)) for text in texts}
    marked = {_FIELD.sub(r"\1", text): found for text, found in fields.items() if found}
    if not marked:
        raise Invalid("Put each field of an example in braces, as in {12}{kg}.")
    return marked
