"""Domains with a well-known format. Different formats of one thing share a name.

Each format is a domain of its own, so that a column that mixes two is noticed.
"""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pyarrow as pa

from ground.structure.domains.base import Domain
from ground.structure.domains.basic import LETTER, TokenDomain
from ground.tables.buffers import Floats, Integers
from ground.tables.types.dates import MONTH_ENDING, MONTHS

_SIXTY = "[0-5][0-9]"
_SECONDS = r"(?::[0-9]{2}(?:\.[0-9]+)?)?"
_VALID_MINUTES = rf":{_SIXTY}(?::(?:{_SIXTY}|60)(?:\.[0-9]+)?)?"
_HALF_DAY = r" ?[AaPp](?:\.[Mm]\.|[Mm])"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_HEX = "[0-9A-Fa-f]"
_GROUPS = f"{_HEX}{{1,4}}(?::{_HEX}{{1,4}})*"
_AMOUNT = r"[0-9]+(?:,[0-9]{2,3})*(?:\.[0-9]+)?"
_SYMBOL = "[$€£¥₹]"

TIMES = (
    TokenDomain(
        "Time",
        pattern=f"[0-9]{{1,2}}:[0-9]{{2}}{_SECONDS}{_HALF_DAY}",
        valid=f"(?:0?[0-9]|1[0-2]){_VALID_MINUTES}{_HALF_DAY}",
        alphabet=2.5,
    ),
    TokenDomain(
        "Time",
        pattern=f"[0-9]{{1,2}}:[0-9]{{2}}{_SECONDS}",
        valid=f"(?:[01]?[0-9]|2[0-4]){_VALID_MINUTES}",
        alphabet=4,
    ),
)
PHONES = tuple(
    TokenDomain("Phone", pattern=pattern, alphabet=6)
    for pattern in (
        r"\([0-9]{3}\) ?[0-9]{3}-[0-9]{4}",
        r"(?:1-)?[0-9]{3}-[0-9]{3}-[0-9]{4}",
        r"[0-9]{3}\.[0-9]{3}\.[0-9]{4}",
        r"\+[1-9](?:[-. ()]{0,2}[0-9]){7,14}",
    )
)
IP_ADDRESSES = (
    TokenDomain(
        "IPAddress",
        pattern=r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}",
        valid=rf"{_OCTET}(?:\.{_OCTET}){{3}}",
        alphabet=5,
    ),
    TokenDomain(
        "IPv6Address",
        pattern=f"{_HEX}{{1,4}}(?::{_HEX}{{1,4}}){{7}}|{_GROUPS}::(?:{_GROUPS})?|::{_GROUPS}",
        alphabet=10,
    ),
)
EMAIL = TokenDomain(
    "Email",
    pattern=rf"[-+.%'_0-9{LETTER}]+@(?:[-0-9{LETTER}]+\.)+[A-Za-z]{{2,}}",
    alphabet=20,
)
URL = TokenDomain("URL", pattern=r'(?:(?:https?|ftp)://|www\.)[^\s"<>]+', alphabet=20)
UUID = TokenDomain("UUID", pattern=f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", alphabet=11)
MONEY = TokenDomain(
    "Money",
    pattern=f"-?{_SYMBOL} ?-?{_AMOUNT}|-?[0-9]+(?:[.,][0-9]+)* ?{_SYMBOL}",
    alphabet=7,
)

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
FORMATS = (*DATES, *TIMES, *IP_ADDRESSES, *PHONES, EMAIL, URL, UUID, MONEY)
