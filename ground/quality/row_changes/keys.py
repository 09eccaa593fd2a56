"""Choosing the columns that identify a row from one version to the next."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from ground.model.column_names import is_identifier
from ground.profiling.cell_hashes import cell_words, row_hashes
from ground.tables.buffers import Hashes

MAX_WIDTH = 6
UNIQUE = 0.99  # real keys have a few repeats
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+")
_CELLS_CHECKED = 8

Key = tuple[str, ...]
CountDistinct = Callable[[Sequence[str]], int]


def distinct_counter(rows: pa.RecordBatch | pa.Table) -> CountDistinct:
    """Counts the different values that some columns have together, in these rows."""

    @cache
    def words(name: str) -> Hashes:
        cells = rows[name]
        return cell_words(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)

    def count(names: Sequence[str]) -> int:
        hashes = np.sort(row_hashes(map(words, names), len(rows)))
        return min(1, len(rows)) + int(np.count_nonzero(hashes[1:] != hashes[:-1]))

    return count


def choose_key(
    batch: pa.RecordBatch,
    columns: Sequence[str],
    preferred: Sequence[Key],
    count_distinct: CountDistinct,
    rows: int,
) -> Key:
    """The first key that tells apart a table's different rows, or () if none does.

    After the `preferred` keys it tries each id column, and then the leading columns together. A
    column further right that is unique alone is more often a measurement than a key.
    """
    different_rows = 0
    for key in dict.fromkeys(_candidates(batch, columns, preferred)):
        found = count_distinct(key)
        if found >= UNIQUE * rows:
            return key
        different_rows = different_rows or count_distinct(columns)
        if found >= UNIQUE * different_rows and 4 * different_rows > rows:
            return key
    return ()


def _candidates(
    batch: pa.RecordBatch, columns: Sequence[str], preferred: Sequence[Key]
) -> Iterator[Key]:
    yield from (key for key in preferred if key and set(key) <= set(columns))
    yield from [(name,) for name in columns if is_identifier(name)][:MAX_WIDTH]
    leading: Key = ()
    for name in columns:
        if len(leading) < min(MAX_WIDTH, len(columns) - 1) and not has_fractions(batch[name]):
            leading += (name,)
            yield leading


def has_fractions(cells: pa.Array) -> bool:
    if pa.types.is_floating(cells.type):
        return True
    if pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type):
        return False
    return any(_FRACTION.fullmatch(str(cell)) for cell in cells[:_CELLS_CHECKED].to_pylist())
