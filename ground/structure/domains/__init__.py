"""The domains in which structures are written: ours, and those of installed plugins."""

from functools import cache
from importlib.metadata import entry_points

from ground.structure.domains import basic, dates, formats, lists
from ground.structure.domains.base import Domain, ListDomain, PatternDomain
from ground.structure.domains.basic import TokenDomain

__all__ = ["DOMAINS", "Domain", "ListDomain", "PatternDomain", "TokenDomain", "installed_domains"]

BASIC: tuple[TokenDomain, ...] = (
    basic.TEXT,
    basic.PUNCTUATION,
    basic.INTEGER,
    basic.DECIMAL,
    basic.WORD,
    basic.UPPER_WORD,
    basic.LOWER_WORD,
    basic.CAPITAL_WORD,
    basic.WORDS,
    basic.IDENTIFIER,
    basic.GROUPED_NUMBER,
)
DOMAINS: tuple[Domain, ...] = (
    *BASIC,
    *dates.DATES,
    *formats.TIMES,
    *formats.IP_ADDRESSES,
    *formats.PHONES,
    formats.EMAIL,
    formats.URL,
    formats.UUID,
    formats.MONEY,
    lists.COUNTRY,
    lists.CURRENCY,
    lists.AIRPORT,
    lists.ENGLISH_WORD,
    lists.NAME,
)


@cache
def installed_domains() -> tuple[Domain, ...]:
    """Every domain under the entry point group `ground.domains`, each a sequence of domains."""
    points = sorted(entry_points(group="ground.domains"), key=lambda point: point.name)
    return tuple(domain for point in points for domain in point.load())
