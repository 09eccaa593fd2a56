"""Finding the tables that join with a table, extend it or clean it, from sketches alone.

`sketch_table` runs in every crawl. The searches are in `search`, `value_search` and `links`.
"""

from ground.related.sketching import sketch_table

__all__ = ["sketch_table"]
