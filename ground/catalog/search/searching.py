"""A catalog that can only search."""

from ground.catalog.core.operation import Operations
from ground.catalog.search import ranking


class Searching(Operations):
    """What `ground search` uses in place of Catalog, so as to load no other feature."""

    search = ranking.search
