"""What keeps a form from losing an edit: errors by field, and a check for somebody else's change.

forms.js posts each form in the background, under the header BACKGROUND, and shows any error in it.
"""

import re

from flask import Response, jsonify, request

from ground.model.errors import Conflict
from ground_api.web.request_context import form_text

BACKGROUND = "Ground-Form"
SHOWN = "shown_"  # a hidden field with this prefix has what its page showed for the field

_BOUNDS = {"<=": "at most", ">=": "at least", "<": "under", ">": "over"}
_KINDS = {"int": "a whole number", "float": "a number", "str": "text", "array": "a list"}
_EXPECTED = re.compile(r"Expected `(\w+)[^`]*`(?: of (length))?(?: ([<>]=?) (\S+?)(?:\.0)?\b)?.*")
_MISSING = re.compile(r".*missing required field `(\w+)`.*")


class EditConflict(Conflict):
    """Somebody else has saved a field since its form was shown."""

    def __init__(self, field: str, theirs: str) -> None:
        now = f'This now reads "{theirs}".' if theirs else "This has just been emptied."
        super().__init__(f"{now} Save again to replace that with yours.")
        self.field, self.theirs = field, theirs


def edited(field: str, stored: str | None) -> str | None:
    """A field's new text, or None if the visitor left it alone. Raises EditConflict."""
    text, shown, stored = form_text(field), form_text(SHOWN + field), _as_shown(stored or "")
    if text is None or text == shown:
        return None
    if shown is not None and stored not in (shown, text):
        raise EditConflict(field, stored)
    return text


def is_background() -> bool:
    return BACKGROUND in request.headers


def refusal(error: Exception, message: str) -> Response:
    """The message for forms.js, with the field that it is about, if that can be told."""
    if isinstance(error, EditConflict):
        return jsonify(message=message, field=error.field, shown=error.theirs)
    named = (key for word in re.findall(r"^\w+|`\w+`|\$\.\w+", message) for key in _keys_like(word))
    return jsonify(message=in_plain_words(message), field=next(named, None))


def in_plain_words(message: str) -> str:
    """A message without the validator's own terms.

    >>> in_plain_words("days is not valid: Expected `float` <= 3660.0.")
    'Enter a number that is at most 3660.'
    >>> in_plain_words("Step 1 (split): Object missing required field `into`")
    'Fill in "into".'
    """
    if missing := _MISSING.fullmatch(message):
        return f'Fill in "{missing[1]}".'
    if not (expected := _EXPECTED.search(message)):
        return message
    kind, length, comparison, bound = expected.groups()
    limit = f"{_BOUNDS[comparison]} {bound}" if comparison else ""
    rest = f" of {limit} in length" if length else f" that is {limit}" if limit else ""
    return f"Enter {_KINDS.get(kind, 'another value')}{rest}."


def _keys_like(word: str) -> list[str]:
    return [key for key in request.form if key == word.strip("`$.").lower()]


def _as_shown(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
