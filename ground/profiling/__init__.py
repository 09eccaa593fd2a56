"""Value counts, and the statistics derived from them."""

from ground.profiling.cache import cached
from ground.profiling.cells import as_text
from ground.profiling.counting import count_table
from ground.profiling.counts import ColumnCounts, Counts, TableCounts
from ground.profiling.griffin import run_griffin
from ground.profiling.hashing import hash_text
from ground.profiling.table_profile import profile

__all__ = [
    "ColumnCounts",
    "Counts",
    "TableCounts",
    "as_text",
    "cached",
    "count_table",
    "hash_text",
    "profile",
    "run_griffin",
]
