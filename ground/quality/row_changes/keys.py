"""Choosing the columns that identify a row from one version to the next."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ground.model.column_names import is_identifier
from ground.profiling.hashing import STEP, mix
from ground.quality.row_changes.cell_hashes import cell_words
from ground.tables.buffers import Hashes

SAMPLE_ROWS = 1 << 14
MAX_WIDTH = 6
UNIQUE = 0.99  # real keys have a few repeats
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+")
_CELLS_CHECKED = 8

Key = tuple[str, ...]


def choose_key(batch: pa.RecordBatch, columns: Sequence[str], preferred: Sequence[Key]) -> Key:
    """The first key that tells apart the batch's different rows, or () if none does.

    After the `preferred` keys it tries each id column, and then the leading columns together. A
    column further right that is unique alone is more often a measurement than a key.
    """
    batch = batch.slice(0, SAMPLE_ROWS)
    words: dict[str, Hashes] = {}

    def distinct(names: Sequence[str]) -> int:
        hashes = np.zeros(batch.num_rows, np.uint64)
        for name in names:
            if name not in words:
                words[name] = cell_words(batch[name])
            hashes = mix(hashes * STEP + words[name])
        hashes.sort()
        return 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))

    different_rows = 0
    for key in _candidates(batch, columns, preferred):
        found = distinct(key)
        if found >= UNIQUE * batch.num_rows:
            return key
        different_rows = different_rows or distinct(columns)
        if found >= UNIQUE * different_rows and 4 * different_rows > batch.num_rows:
            return key
    return ()


def _candidates(
    batch: pa.RecordBatch, columns: Sequence[str], preferred: Sequence[Key]
) -> Iterator[Key]:
    yield from (key for key in preferred if key and set(key) <= set(columns))
    yield from [(name,) for name in columns if is_identifier(name)][:MAX_WIDTH]
    leading: Key = ()
    for name in columns:
        if len(leading) < min(MAX_WIDTH, len(columns) - 1) and not _has_fractions(batch[name]):
            leading += (name,)
            yield leading


def _has_fractions(cells: pa.Array) -> bool:
    if pa.types.is_floating(cells.type):
        return True
    if pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type):
        return False
    return any(_FRACTION.fullmatch(str(cell)) for cell in cells[:_CELLS_CHECKED].to_pylist())
