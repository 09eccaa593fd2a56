"""Conditions on tags, such as `tier=2`, given apart or typed among the words of a search."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

from ground.model.errors import Invalid
from ground.model.search import (
    Comparison,
    Condition,
    IndexQuery,
)
from ground.model.search_terms import comparable_value
from ground.model.times import in_utc
from ground.storage.ports import Index

_CONDITION = re.compile(r"([^<>=]+?)\s*(?:(<=|>=|=|<|>)\s*(.*))?", re.DOTALL)
_QUOTED = re.compile(r'"(.*[<>=].*|\s.*|.*\s)"', re.DOTALL)  # a key that would be misread
_NUMBER = re.compile(r"-?\d{1,18}|(-?\d*\.?\d+(e[-+]?\d{1,2})?)", re.IGNORECASE)
_TYPED = re.compile(r"(?<!\S)[^\s<>=]+(?:<=|>=|=|<|>)[^\s<>=]+(?!\S)")


def typed_conditions(index: Index, text: str) -> tuple[str, list[Condition]]:
    """A text without its conditions, and those. Where no item has the tag, the words stay."""
    conditions = []

    def take(typed: re.Match[str]) -> str:
        condition = parse_condition(typed[0])
        if not index.search(IndexQuery(conditions=(Condition(condition.key),)), 1):
            return typed[0]
        conditions.append(condition)
        return ""

    return _TYPED.sub(take, text).strip(), conditions


def parse_condition(text: str) -> Condition:
    """Raises Invalid."""
    if quoted := _QUOTED.fullmatch(text):
        return Condition(quoted[1])
    if not (match := _CONDITION.fullmatch(text.strip())):
        raise Invalid(f'In tags, "{text}" is not a condition such as gold, tier=gold or rows>100.')
    key, comparison, literal = match.groups()
    if comparison is None:
        return Condition(key)
    values = [comparable_value(value) for value in _interpretations(literal)]
    # "5" may be the number or the text, but a range is of one type.
    return Condition(
        key, cast(Comparison, comparison), tuple(values[: 2 if comparison == "=" else 1])
    )


def _interpretations(literal: str) -> list[Any]:
    """What a literal may mean, likeliest first. A time with no zone is in UTC."""
    if number := _NUMBER.fullmatch(literal):
        return [float(literal) if number[1] else int(literal), literal]
    with suppress(ValueError, OverflowError):
        return [in_utc(datetime.fromisoformat(literal)), literal]
    return [literal]
