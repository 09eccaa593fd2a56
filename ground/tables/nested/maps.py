"""Whether JSON objects are records, whose keys are column names, or maps, whose keys are data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

# More names than anybody gives to the fields of one record.
MAX_RECORD_KEYS = 1000
# Fewer objects of one shape than this may be the roles in a record: billing, shipping.
MANY_ALIKE = 8
# A lone object with this many plain values of one type is a look-up table.
MANY_PLAIN = 32
# Plain values under this many keys, of which each object has few, are keyed by a code.
MANY_SPARSE = 12
# The share of all the keys that one object of a map holds, by whether its values are objects.
SPARSE_SHARE, SPARSE_SHARE_OF_OBJECTS = 0.15, 0.6
# Two objects are alike when a key of one is in the other this often.
ALIKE_SHARE = 0.4
# Enough values to judge by.
SAMPLE = 2000

_IDENTIFIER = re.compile(
    r"\d[\d\-/:.TZ +]*|[0-9a-fA-F-]{16,}|[A-Za-z]{1,8}[-_]?\d{3,}|\S+@\S+\.\w+"
)


def are_maps(objects: Sequence[dict[str, Any]], keys: Sequence[str]) -> bool:
    """Judge the objects found at one path, which between them have `keys`."""
    if len(keys) > MAX_RECORD_KEYS:
        return True
    if len(keys) < 2:
        return False
    sample = islice(chain.from_iterable(entry.values() for entry in objects), SAMPLE)
    values = [value for value in sample if value is not None]
    types = {float if type(value) is int else type(value) for value in values}
    if len(types) != 1:
        return False
    if all(map(_IDENTIFIER.fullmatch, keys)):
        return True
    lone = len(objects) == 1
    share = sum(map(len, objects)) / (sum(map(bool, objects)) * len(keys))
    if types == {dict}:
        varied = len(keys) > 2 and share <= SPARSE_SHARE_OF_OBJECTS
        return (lone or varied or len(keys) >= MANY_ALIKE) and _alike(values)
    if lone:
        return len(keys) >= MANY_PLAIN
    return len(keys) >= MANY_SPARSE and share <= SPARSE_SHARE


def rows_of_columns(document: Any) -> list[dict[str, Any]] | None:
    """The rows of a table saved as pandas does by default: each column, by row number."""
    if not isinstance(document, dict) or {type(column) for column in document.values()} != {dict}:
        return None
    numbers = [str(number) for number in range(len(next(iter(document.values()))))]
    if any(list(column) != numbers for column in document.values()):
        return None
    return [{name: column[number] for name, column in document.items()} for number in numbers]


def _alike(objects: Sequence[dict[str, Any]]) -> bool:
    counts = Counter(chain.from_iterable(objects)).values()
    shared = sum(count * (count - 1) for count in counts)
    return shared > 0 and shared >= ALIKE_SHARE * sum(counts) * (sum(map(bool, objects)) - 1)
