"""A sample of whole rows, which shows what columns alone cannot: which values occur together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from more_itertools import chunked
from numpy.typing import NDArray

from ground.model.sketch import MAX_ROWS_KEPT, NO_LIMIT, ColumnSketch, RowSample
from ground.profiling import TableCounts
from ground.profiling.cells import countable
from ground.related.value_hashes import hash_values
from ground.tables import infer_type
from ground.tables.buffers import Hashes

Cells = NDArray[np.uint32]
HashLookup = tuple[pa.Array, Hashes]  # every raw text of a column, and the hash of each
Lookups = Mapping[int, HashLookup]  # by the column's index

# Measurements are often rounded or recomputed, so one is the anchor only if far more varied.
REAL_PENALTY = 16
COLUMNS_AT_ONCE = 64  # which bounds memory in a very wide table
_NULL = np.zeros(1, np.uint64)


def sample_rows(
    counts: TableCounts, columns: Sequence[ColumnSketch], lookups: Lookups
) -> RowSample:
    """All the rows of a small table, else those with the smallest hashes in the anchor column.

    The anchor is the most varied column. One in `lookups` is not typed and hashed again.
    """
    table = counts.sample
    if not table.num_rows or not columns:
        return RowSample()
    variety = [*map(_variety, columns)]
    anchor, limit = variety.index(max(variety)), NO_LIMIT
    fraction = table.num_rows / counts.rows
    if table.num_rows > MAX_ROWS_KEPT:
        # Less one, so that a null wraps round and comes last. The row's number settles a tie.
        ranks = _hash_cells(table, [anchor], lookups) - np.uint32(1)
        ranked = ranks.astype(np.uint64) << 32 | np.arange(len(ranks), dtype=np.uint64)
        first = np.sort(np.partition(ranked, MAX_ROWS_KEPT)[: MAX_ROWS_KEPT + 1])
        limit = int(first[-1] >> 32) + 1
        table = table.take(first[:-1].astype(np.uint32))
    # Columns of one type are hashed in one call, since the calls are most of the cost.
    alike = defaultdict(list)
    for index, (column, kind) in enumerate(zip(columns, table.schema.types, strict=True)):
        alike[None if index in lookups else (column.data_type, kind)].append(index)
    cells = np.empty((len(columns), table.num_rows), np.uint32)
    for indices in alike.values():
        for some in chunked(indices, COLUMNS_AT_ONCE):
            cells[some] = _hash_cells(table, some, lookups).reshape(len(some), -1)
    return RowSample(anchor, limit, fraction, cells.tobytes())


def _variety(column: ColumnSketch) -> float:
    if column.numbers_rows:
        return 0
    return column.distinct / (REAL_PENALTY if column.kind == "real" else 1)


def _hash_cells(table: pa.Table, indices: Sequence[int], lookups: Lookups) -> Cells:
    cells = pa.concat_arrays([chunk for index in indices for chunk in table.column(index).chunks])
    known = [lookups[index] for index in indices if index in lookups]
    if not known:
        cells = countable(cells)
        known = [_lookup_of(cells)]
    raw_texts, hashes = zip(*known, strict=True)
    found = pc.index_in(cells, pa.concat_arrays(raw_texts)).fill_null(-1).to_numpy()
    return np.asarray(np.concatenate([*hashes, _NULL])[found] >> 32, np.uint32)


def _lookup_of(cells: pa.Array) -> HashLookup:
    raw_texts = cells.unique()
    values = infer_type(raw_texts).values if cells.type == pa.string() else raw_texts
    return raw_texts.filter(values.is_valid()), hash_values(values.drop_null()).hashes
