"""What a column's name says of its values."""

import re

_LINK = re.compile("_(?:row|parent|parent_id|parent_node|depth|index_?[0-9]*)")
_IDENTIFIER = re.compile(r"(?i:(?:^|[^a-z])(?:id|key|uuid|guid|pk))$|[a-z](?:Id|ID)$")
_CODE = re.compile(
    "(?i)(?:code|zip|fips|sku|isbn|phone)$"
    "|(?:^|[.])(?:account|branch|customer|product|shop|station|store|user)$"
)
_SIGNED = re.compile(
    "(?i)(?:^|[^a-z])(?:lat|lon|long|lng|net|diff)$"
    "|latitude|longitude|growth|change$|delta|balance|profit"
)
_BOOKED = re.compile("(?i)amount|amt|total|quantity|qty|revenue|sales|payment|debit|credit")


def is_identifier(name: str) -> bool:
    """Whether a column's name says that its values tell things apart."""
    return _IDENTIFIER.search(name) is not None or is_link(name)


def is_label(name: str) -> bool:
    """Whether a column's name says that its numbers name things, and are not amounts."""
    return is_identifier(name) or _CODE.search(name) is not None


def is_signed(name: str) -> bool:
    """Whether a column's name says that its numbers may fall on either side of zero."""
    return _SIGNED.search(name) is not None


def is_booked(name: str) -> bool:
    """Whether a column's name says that it holds entries, which a refund or a return reverses."""
    return _BOOKED.search(name) is not None


def is_link(name: str) -> bool:
    """Whether the column is not data, but was added to tie a nested table to its parent."""
    return name.startswith("_") and _LINK.fullmatch(name) is not None
