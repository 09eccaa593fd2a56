"""Extreme values that are not outliers, because they form a cluster with a cause of its own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.profiling import ColumnCounts
from ground.profiling.cells import countable
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import mask
from ground.tables.buffers import Integers

MIN_ROWS = 10
# Another column explains a cluster if its values there average this many rows each, and this share
# of all the rows with those values are in the cluster.
ROWS_PER_CATEGORY = 5
PURITY = 0.9
# Only this many other columns are tried, which bounds the cost in a wide table.
MAX_COLUMNS_TRIED = 24
# A code is held by this many rows. Unlike counts, codes start well above 0 and leave gaps.
CODE_ROWS = 3
LEAST_CODE = 100
CODE_SPACING = 2


def is_cluster(column: DistinctValues, far: Integers) -> bool:
    """Whether the values at the indices `far` are a real cluster, and not errors."""
    if column.counts[far].sum() < MIN_ROWS:
        return False
    return _are_codes(column, far) or _are_explained(column, far)


def _are_codes(column: DistinctValues, far: Integers) -> bool:
    """Shops and accounts are numbered in scattered blocks, and each recurs like any other."""
    if column.data_type != "integer" or len(far) == len(column.counts):
        return False
    near, counts = np.delete(column.numbers, far), column.counts[far]
    common = counts[counts >= max(CODE_ROWS, np.median(np.delete(column.counts, far)))]
    scattered = near.min() >= LEAST_CODE and np.ptp(near) >= CODE_SPACING * len(near)
    return bool(scattered and len(common) > 1 and 2 * common.sum() > counts.sum())


def _are_explained(column: DistinctValues, far: Integers) -> bool:
    """Whether another column explains them, as the product "fuel" does among groceries.

    A time column does not count, nor do the table's last rows: those point to a bad delivery.
    """
    table = column.table
    cells = countable(table.sample[column.whole.name].combine_chunks())
    values = column.text if cells.type == pa.string() else column.distinct.values
    rows = np.flatnonzero(mask(pc.is_in(cells, values.take(far))))
    if len(rows) < MIN_ROWS or rows[0] >= len(cells) - len(rows) / PURITY**2:
        return False
    others = [one for one in table.columns if one is not column.whole and _may_be_categorical(one)]
    return any(_sets_apart(table.sample[one.name], rows) for one in others[:MAX_COLUMNS_TRIED])


def _may_be_categorical(column: ColumnCounts) -> bool:
    return column.data_type in ("string", "integer") and 1 < column.distinct_count < column.total


def _sets_apart(labels: pa.ChunkedArray, rows: Integers) -> bool:
    cells = countable(labels.combine_chunks())
    categories = cells.take(rows).unique()
    if len(categories) * ROWS_PER_CATEGORY > len(rows):
        return False
    return bool(len(rows) >= PURITY * pc.is_in(cells, categories).true_count)
