"""Comparing two tables row by row, in bounded memory.

A first pass sets aside the rows that both tables hold exactly alike. The rest are given common
types, split by key into partitions that fit in memory, and paired.
"""

from ground.quality.data_diff.comparing import Tolerance, compare_rows
from ground.quality.data_diff.differing_rows import DifferingRows, differing_rows, shared_columns

__all__ = ["DifferingRows", "Tolerance", "compare_rows", "differing_rows", "shared_columns"]
