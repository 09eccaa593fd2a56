"""A sample of whole rows, which tells what columns alone cannot: which values occur together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ground.model.sketch import MAX_ROWS_KEPT, NO_LIMIT, ColumnSketch, RowSample
from ground.profiling import TableCounts
from ground.profiling.cells import countable
from ground.related.value_hashes import hash_values
from ground.tables import infer_type
from ground.tables.buffers import Hashes

Cells = NDArray[np.uint32]
Lexicon = tuple[pa.Array, Hashes]  # every spelling of a column's values, and the hash of each

# A measurement is often rounded or recomputed, so it anchors only if far more varied than the rest.
REAL_HANDICAP = 16
COLUMNS_AT_ONCE = 64  # which bounds memory in a very wide table
_NULL = np.zeros(1, np.uint64)


def sample_rows(
    counts: TableCounts, columns: Sequence[ColumnSketch], lexicons: Mapping[int, Lexicon]
) -> RowSample:
    """All the rows of a small table, else those that lead in the most varied column's hashes.

    A column's lexicon, where it has one, spares typing and hashing its cells again.
    """
    table = counts.sample
    if not table.num_rows or not columns:
        return RowSample()
    variety = [*map(_variety, columns)]
    anchor, limit = variety.index(max(variety)), NO_LIMIT
    fraction = table.num_rows / counts.rows
    if table.num_rows > MAX_ROWS_KEPT:
        # Less one, so that a null wraps round and comes last. The row's number settles a tie.
        ranks = _hash_cells(table, [anchor], lexicons) - np.uint32(1)
        ranked = ranks.astype(np.uint64) << 32 | np.arange(len(ranks), dtype=np.uint64)
        first = np.sort(np.partition(ranked, MAX_ROWS_KEPT)[: MAX_ROWS_KEPT + 1])
        limit = int(first[-1] >> 32) + 1
        table = table.take(first[:-1].astype(np.uint32))
    # Like columns are hashed in one call, since the calls are most of the cost.
    alike = defaultdict(list)
    for place, (column, kind) in enumerate(zip(columns, table.schema.types, strict=True)):
        alike[None if place in lexicons else (column.data_type, kind)].append(place)
    cells = np.empty((len(columns), table.num_rows), np.uint32)
    for places in alike.values():
        for start in range(0, len(places), COLUMNS_AT_ONCE):
            some = places[start : start + COLUMNS_AT_ONCE]
            cells[some] = _hash_cells(table, some, lexicons).reshape(len(some), -1)
    return RowSample(anchor, limit, fraction, cells.tobytes())


def _variety(column: ColumnSketch) -> float:
    if column.numbers_rows:
        return 0
    return column.distinct / (REAL_HANDICAP if column.kind == "real" else 1)


def _hash_cells(table: pa.Table, places: Sequence[int], lexicons: Mapping[int, Lexicon]) -> Cells:
    cells = pa.concat_arrays([chunk for place in places for chunk in table.column(place).chunks])
    known = [lexicons[place] for place in places if place in lexicons]
    if not known:
        cells = countable(cells)
        known = [_lexicon_of(cells)]
    spellings, hashes = zip(*known, strict=True)
    found = pc.index_in(cells, pa.concat_arrays(spellings)).fill_null(-1).to_numpy()
    return np.asarray(np.concatenate([*hashes, _NULL])[found] >> 32, np.uint32)


def _lexicon_of(cells: pa.Array) -> Lexicon:
    spellings = cells.unique()
    values = infer_type(spellings).values if cells.type == pa.string() else spellings
    return spellings.filter(values.is_valid()), hash_values(values.drop_null()).hashes
