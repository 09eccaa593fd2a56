"""Nested data: JSON to Arrow with nothing lost, and nested rows to flat tables."""

from ground.tables.files import Opener
from ground.tables.nested.child_tables import JsonEnvelope, Nested
from ground.tables.nested.json_text import read_rows

__all__ = ["JsonEnvelope", "Nested", "read_json"]


def read_json(opener: Opener, name: str) -> Nested:
    """Parse the UTF-8 JSON or JSON Lines that `opener` gives, each time that it is called.

    Raises Unreadable if it is not JSON, and LimitExceeded if it is too large or too deep.
    """
    return Nested(*read_rows(opener, name))
