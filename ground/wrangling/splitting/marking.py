"""Examples as users type them, with each field in braces. A brace of the value's own is \\{."""

import re
from collections.abc import Iterable, Sequence

from ground.model.errors import Invalid
from ground.wrangling.splitting.alignment import align

_BRACE = re.compile(r"[{}]")
_ESCAPED_BRACE = re.compile(r"\\([{}])")
_FIELD = re.compile(r"(?<!\\)\{((?:\\[{}]|[^{}])*+)\}")
_FIELD_WITHOUT_ESCAPES = re.compile(r"\{([^{}]*)\}")


def marked_examples(texts: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The fields of each text that has any marked. Raises Invalid if none has.

    >>> marked_examples(["{12}{kg}", "7lb"])
    {'12kg': ('12', 'kg')}
    """
    pieces = map(_pieces, texts)
    marked = {"".join(each): tuple(each[1::2]) for each in pieces if len(each) > 1}
    if not marked:
        raise Invalid("Put each field of an example in braces, as in {12}{kg}.")
    return marked


def _pieces(text: str) -> list[str]:
    """The text between the fields and the fields, in turn."""
    pieces = _FIELD.split(text)
    if _BRACE.search(_ESCAPED_BRACE.sub("", " ".join(pieces[::2]))):
        return _FIELD_WITHOUT_ESCAPES.split(text)  # the backslash is a path's, as in {C:}\{tmp}
    return [_ESCAPED_BRACE.sub(r"\1", piece) for piece in pieces]


def escaped(text: str) -> str:
    """A value as it is typed in an example, before its fields are marked."""
    return _BRACE.sub(r"\\\g<0>", text)


def marked(text: str, fields: Sequence[str]) -> str:
    """The example that says that `text` has these fields."""
    (example,) = align([(text, fields)])
    gaps = [escaped(example.gap(index)) for index in range(len(fields) + 1)]
    return gaps[0] + "".join(
        f"{{{escaped(f)}}}{gap}" for f, gap in zip(fields, gaps[1:], strict=True)
    )
