"""The domains in which structures are written: ours, and those of installed plugins."""

from functools import cache
from importlib.metadata import entry_points

from ground.structure.domains.base import Domain, ListDomain, PatternDomain
from ground.structure.domains.basic import BASIC, TokenDomain
from ground.structure.domains.formats import FORMATS
from ground.structure.domains.lists import LISTS

__all__ = ["DOMAINS", "Domain", "ListDomain", "PatternDomain", "TokenDomain", "installed_domains"]

DOMAINS: tuple[Domain, ...] = (*BASIC, *FORMATS, *LISTS)


@cache
def installed_domains() -> tuple[Domain, ...]:
    """Every domain under the entry point group `ground.domains`, each a sequence of domains."""
    points = sorted(entry_points(group="ground.domains"), key=lambda point: point.name)
    return tuple(domain for point in points for domain in point.load())
