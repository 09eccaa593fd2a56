"""The few thousand values of a column, however long, that its sketch is made from."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.profiling import ColumnCounts, Counts, TableCounts, as_text
from ground.related.value_hashes import clipped, hash_values

CONTENDERS = 8192  # twice what a sketch keeps, which leaves room for values with several spellings
# Hashing this many different sentences would cost more than all the rest, and they are no key.
# Such a column is sketched from the table's sample.
PROSE_DISTINCT, PROSE_SPACES = 1_000_000, 3


def all_contend(column: ColumnCounts) -> bool:
    """Whether the contenders are all of the column's values, as the source spells them."""
    return column.distinct_count <= CONTENDERS and len(column.loaders) == 1


def contenders(column: ColumnCounts, table: TableCounts) -> Counts:
    """The values with the smallest hashes, and the extremes."""
    if all_contend(column):
        return next(column.parts())
    if column.data_type == "string" and column.distinct_count > PROSE_DISTINCT:
        cells = as_text(table.sample[column.name].combine_chunks()).drop_null()
        values, counts = cells.value_counts().flatten()
        if (pc.mean(pc.count_substring(values, " ")).as_py() or 0) >= PROSE_SPACES:
            return _smallest(len(values), Counts(values, counts.to_numpy()))
    few = column.map_parts(partial(_smallest, column.distinct_count))
    values = pa.concat_arrays([part.values for part in few])
    return Counts(values, np.concatenate([part.counts for part in few]))


def _smallest(distinct: int, part: Counts) -> Counts:
    """A part's share. Hashes are spread evenly, so the column's `distinct` says where to stop."""
    if not len(part):
        return part
    values = clipped(part.values) if part.values.type == pa.string() else part.values
    _, hashes, numbers, _ = hash_values(values)
    ceiling = np.uint64((2**64 - 1) * CONTENDERS // max(distinct, CONTENDERS))
    chosen = hashes <= max(ceiling, hashes.min())
    if numbers is not None:
        for extreme in (np.fmin, np.fmax):
            chosen[(numbers == extreme.reduce(numbers)).argmax()] = True
    places = chosen.nonzero()[0]
    return Counts(values.take(places), part.counts[places])
