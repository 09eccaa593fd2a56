"""Dates, with a domain for each layout, so that a column that mixes two is noticed."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pyarrow as pa

from ground.structure.domains.base import Domain
from ground.structure.domains.basic import TokenDomain
from ground.tables.buffers import Floats, Integers
from ground.tables.types.dates import MONTH_ENDING, MONTHS

_MONTH = f"(?i:(?:{'|'.join(MONTHS)}){MONTH_ENDING})"
_FIELD = re.compile("[0-9]+|[A-Za-z]+")
_SHORT = "[0-9]{1,2}"
_YEAR = "[0-9]{4,5}"
_ANY_YEAR = f"(?:{_YEAR}|[0-9]{{2}})"
_DAYS_IN_A_CENTURY = 36_525
_YEAR_00 = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class Date(TokenDomain):
    """Dates of one layout. `orders` are the ways to read its fields, such as "dmy" and "mdy"."""

    orders: tuple[str, ...]

    def match(self, text: str) -> bool:
        return bool(self._whole(text)) and any(_exists(text, order) for order in self.orders)

    def cardinality(self, length: int) -> float:
        return _DAYS_IN_A_CENTURY

    def update_stats(self, values: pa.Array, counts: Integers) -> Self:
        """Keep the order in which most of the column's dates exist."""
        if len(self.orders) == 1:
            return self
        readings = [replace(self, orders=(order,)) for order in self.orders]
        return max(
            readings, key=lambda one: float(np.dot(one.match_with_confidence(values), counts))
        )

    def match_with_confidence(self, values: pa.Array) -> Floats:
        return Domain.match_with_confidence(self, values)


def _exists(text: str, order: str) -> bool:
    fields = dict(zip(order, _FIELD.findall(text), strict=True))
    month = fields["m"]
    number = int(month) if month.isdigit() else MONTHS.index(month[:3].lower()) + 1
    try:
        date(int(fields["y"]) or _YEAR_00, number, int(fields["d"]))
    except ValueError:
        return False
    return True


def _date(pattern: str, *orders: str) -> Date:
    return Date("Date", pattern=pattern, orders=orders, alphabet=10)


DATES = (
    *(_date(f"{_YEAR}{mark}{_SHORT}{mark}{_SHORT}", "ymd") for mark in ("-", "/", r"\.")),
    *(_date(f"{_SHORT}{mark}{_SHORT}{mark}{_ANY_YEAR}", "mdy", "dmy", "ymd") for mark in "-/"),
    _date(rf"{_SHORT}\.{_SHORT}\.{_YEAR}", "dmy"),
    _date(f"{_SHORT}[- ]?{_MONTH}[- ]?{_ANY_YEAR}", "dmy"),
    _date(rf"{_MONTH}\.? {_SHORT},? {_YEAR}", "mdy"),
)
