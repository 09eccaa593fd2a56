"""Reading the foreign keys that a dataset's tags hold as text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# The parent's columns are in the last balanced brackets, since any name may have brackets too.
_DECLARATION = re.compile(r"\((.*)\) -> (.*?)\(((?:[^()]|\([^()]*\))*)\)", re.DOTALL)


class DeclaredKey(NamedTuple):
    """The `parent` table as its database names it, and pairs of a column and the parent's."""

    parent: str
    on: tuple[tuple[str, str], ...]


def parse_foreign_keys(texts: Iterable[object]) -> list[DeclaredKey]:
    """The keys in a FOREIGN_KEYS tag. A text in any other form is left out.

    >>> parse_foreign_keys(["(buyer) -> public.customers(id)"])
    [DeclaredKey(parent='public.customers', on=(('buyer', 'id'),))]
    """
    found = filter(None, (_DECLARATION.fullmatch(str(text)) for text in texts))
    return [
        DeclaredKey(key[2], tuple(zip(key[1].split(", "), key[3].split(", "), strict=False)))
        for key in found
    ]
