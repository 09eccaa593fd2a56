"""The one JSON encoding of every value: stored, exported, sent, and printed by `--json`."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_args, get_origin

import msgspec

from ground.model.errors import Invalid
from ground.model.tags import Tags

T = TypeVar("T")


# msgspec calls these hooks for types that it does not know, and Tags is the only such type.
def _trusted_tags(_: type, value: Any) -> Tags:
    return Tags.from_json(value)


def _checked_tags(_: type, value: object) -> Tags:
    return Tags.parse(value)


encode: Callable[[Any], bytes] = msgspec.json.Encoder(enc_hook=Tags.to_json).encode


@cache
def decoder(wanted: Any, *, trusted: bool = True) -> Callable[[bytes], Any]:
    """A function from JSON to a value of the type `wanted`."""
    return msgspec.json.Decoder(wanted, dec_hook=_trusted_tags if trusted else _checked_tags).decode


def decode(data: bytes, wanted: type[T]) -> T:
    """Read back what `encode` wrote."""
    value: T = decoder(cast(Any, wanted))(data)
    return value


def parse(data: bytes, wanted: Any, *, what: str) -> Any:
    """Decode JSON that came from outside. Raises Invalid, naming `what` and the field."""
    try:
        return decoder(wanted, trusted=False)(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(f"{what} is not valid: {error}.") from None


def convert(value: object, wanted: Any, *, what: str) -> Any:
    """Check a plain value against a type, and build any dataclass in it. Raises Invalid."""
    try:
        return msgspec.convert(value, wanted, dec_hook=_checked_tags)
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        literals = [each for each in (wanted, *get_args(wanted)) if get_origin(each) is Literal]
        choices = f" It is one of: {', '.join(get_args(literals[0]))}." if literals else ""
        raise Invalid(f"{what} is not valid: {error}.{choices}") from None
