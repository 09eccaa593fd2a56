"""Push-down: the engine summarises a table too large or costly to read, and sends few rows."""

from ground_crawlers.databases.pushdown.reading import read_pushed_down

__all__ = ["read_pushed_down"]
