"""Typed tags: the only data that a version holds."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ground.model.errors import Invalid

Scalar = str | int | float | bool | datetime
TagValue = Scalar | list[Any]  # a list holds scalars of one type

RESERVED = "ground."  # the prefix of the keys that crawlers write, and people cannot
MAX_KEY_LENGTH = 256
SCALAR_TYPES = ("string", "integer", "float", "boolean", "timestamp")
TAG_TYPES = (*SCALAR_TYPES, *(f"list[{name}]" for name in SCALAR_TYPES))

_TYPE_NAMES = dict(zip((str, int, float, bool, datetime), SCALAR_TYPES, strict=True))
_NUMBERS = frozenset((int, float))
_PLAIN = _NUMBERS | {str, bool}
_BOUND = 2**63  # of the integers that every store can hold
_TIMESTAMP = "timestamp"  # JSON has no such type, so one is written {"timestamp": "2026-..."}


class Tags(Mapping[str, Any]):
    """An immutable mapping from keys to strings, numbers, booleans, timestamps or lists of one."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        """Does not validate `values`. Use `parse` for what a caller sent."""
        self._values = dict(values) if values else {}

    @classmethod
    def parse(cls, given: object) -> "Tags":
        """Check a mapping of tags, or a list of labels, each of which becomes a true boolean.

        Raises Invalid, naming the tag.
        """
        if type(given) is not dict:
            if isinstance(given, Tags):
                return given
            given = _as_mapping(given)
        tags = cls(given)
        for key, value in given.items():
            if type(key) is not str or not 0 < len(key) <= MAX_KEY_LENGTH or "\0" in key:
                raise Invalid(f"In tags, a key must be text of 1 to {MAX_KEY_LENGTH} characters.")
            kind = type(value)
            plain = kind is str or kind is bool or (kind in _NUMBERS and -_BOUND <= value < _BOUND)
            if not plain:
                tags._values[key] = _value(key, value)
        return tags

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tags":
        """Read back what `to_json` gave, without checking it again."""
        tags = cls(stored)
        for key, value in stored.items():
            if type(value) is dict or (type(value) is list and value and type(value[0]) is dict):
                tags._values[key] = _value(key, value)
        return tags

    def to_json(self) -> dict[str, Any]:
        """A JSON-ready dict from which `from_json` restores every type."""
        if _PLAIN.issuperset(map(type, self._values.values())):
            return self._values
        return {key: _json(value) for key, value in self._values.items()}

    def seen(self) -> dict[str, Any]:
        """The tags that crawlers write."""
        return {key: value for key, value in self._values.items() if key.startswith(RESERVED)}

    def written(self) -> dict[str, Any]:
        """The tags that people and their tools write."""
        return {key: value for key, value in self._values.items() if not key.startswith(RESERVED)}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def get(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values))

    def __repr__(self) -> str:
        return repr(self._values)


NO_TAGS = Tags()

if TYPE_CHECKING:  # callers pass plain values, which are parsed before an operation sees them
    GivenTags = Mapping[str, Any] | list[str]
else:
    GivenTags = Tags


def parse_tag(typed: str) -> tuple[str, Any]:
    """A tag as people type it. A value is JSON, or else a time with its zone, or else text.

    A number that would be written back differently, such as 1.10, is text.

    >>> parse_tag("gold"), parse_tag("tier=2"), parse_tag("team=ops")
    (('gold', True), ('tier', 2), ('team', 'ops'))
    """
    key, has_value, text = typed.partition("=")
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_constant=str) if has_value else True
        return key, text if type(value) in (int, float) and str(value) != text.strip() else value
    with suppress(Invalid):
        return key, _timestamp(key, text)
    return key, text


def type_of(value: TagValue) -> str:
    """The name of a tag value's type. An empty list is just a "list"."""
    if not isinstance(value, list):
        return _TYPE_NAMES[type(value)]
    return f"list[{type_of(value[0])}]" if value else "list"


def conforms(value: TagValue, wanted: str) -> bool:
    """Whether a value has a type. An integer is a float too: JSON writers drop the ".0"."""
    actual = type_of(value)
    if actual == "list":
        return wanted.startswith("list[")
    return wanted in (actual, actual.replace("integer", "float"))


def _as_mapping(given: object) -> dict[Any, Any]:
    if isinstance(given, list | tuple) and all(isinstance(label, str) for label in given):
        return dict.fromkeys(given, True)
    if not isinstance(given, Mapping):
        raise Invalid("tags must map each key to its value, or be a list of labels.")
    return dict(given)


def _value(key: str, value: object) -> TagValue:
    if not isinstance(value, list | tuple):
        return _scalar(key, value)
    if all(type(element) is str for element in value):
        return list(value)
    elements: list[Any] = [_scalar(key, element) for element in value]
    types = set(map(type, elements))
    if types == {int, float}:
        return [float(element) for element in elements]
    if len(types) > 1:
        raise Invalid(f'In tags, the list "{key}" mixes types. Give its elements one type.')
    return elements


def _scalar(key: str, value: object) -> Scalar:
    match value:
        case bool():
            return value
        case int() if -_BOUND <= value < _BOUND:
            return int(value)
        case float() if math.isfinite(value):
            return float(value)
        case str():
            return str(value)
        case datetime():
            return _timestamp(key, value.isoformat())
        case {"timestamp": str(text), **rest} if not rest:
            return _timestamp(key, text)
    raise Invalid(
        f'In tags, "{key}" must be a string, a 64-bit integer, a finite float, a boolean, '
        "a timestamp, or a list of one of these."
    )


def _timestamp(key: str, text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        if time.tzinfo:
            return time.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Invalid(f'In tags, "{key}" needs a time with its zone, such as 2026-03-01T12:00:00Z.')


def _json(value: TagValue) -> object:
    if type(value) is datetime:
        return {_TIMESTAMP: value}
    if type(value) is list and value and type(value[0]) is datetime:
        return [{_TIMESTAMP: element} for element in value]
    return value
