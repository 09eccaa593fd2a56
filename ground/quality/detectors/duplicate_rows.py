"""Rows that repeat an earlier row, where chance cannot explain it."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
import pyarrow as pa

from ground.profiling import as_text, hash_text
from ground.profiling.cells import dictionary_encoded
from ground.profiling.hashing import STEP, mix
from ground.profiling.sorting import repeated_numbers
from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues
from ground.tables.buffers import Hashes, Integers

MIN_ROWS = 10
MIN_COLUMNS = 3
# A hash of each row is held, so only this many are compared.
MAX_ROWS = 1 << 23
# Duplicates are errors if rows that agree on the most varied columns nearly always agree on all.
# Where rows coincide by chance, near duplicates far outnumber exact ones.
VARIED_COLUMNS = 3
EXACTNESS = 0.8
# Chance agreement in the most varied columns may explain at most this share of the duplicates.
CHANCE = 0.02

_COPY = DiscrepancyReason("duplicate_row", "", "Repeats an earlier row in every column.", 0.8)


def detect(audited: AuditedTable) -> Iterator[DiscrepantValues]:
    counts = audited.counts
    varied = sorted(counts.columns, key=lambda column: -column.distinct_count)
    if counts.rows < MIN_ROWS or len(varied) < MIN_COLUMNS:
        return
    if varied[0].distinct_count == counts.rows:
        return
    most_varied = varied[: min(VARIED_COLUMNS, len(varied) - 1)]
    names = [column.name for column in varied]
    rows, alike, copies = counts.sample, 0, 0
    for seen in range(1, len(names) + 1):
        if seen in (2, len(most_varied), 2 * len(most_varied), len(names)):
            hashes = _combined(map(_codes, rows.select(names[:seen]).columns))
            repeated = repeated_numbers(hashes)
            copies = len(repeated)
            alike = copies if seen <= len(most_varied) else alike
            if not copies or copies < EXACTNESS * alike:
                return
            rows = rows.filter(np.isin(hashes, repeated))
    pairs = len(counts.sample) ** 2 / 2
    coincide = np.prod([1 / max(1, column.distinct_count) for column in most_varied])
    if pairs * coincide > CHANCE * copies:
        return
    held = []
    for start, batch in audited.batches(names):
        if start >= MAX_ROWS:
            break
        held.append(_combined(hash_text(as_text(cells).fill_null("")) for cells in batch.columns))
    yield DiscrepantValues(None, _COPY, rows=_copies(np.concatenate(held)))


def _codes(cells: pa.ChunkedArray) -> Hashes:
    """Equal for equal cells of this one array, and far cheaper than their hashes."""
    return np.asarray(dictionary_encoded(cells).indices.to_numpy(), np.uint64) * STEP


def _combined(columns: Iterable[Hashes]) -> Hashes:
    return reduce(lambda rows, cells: mix(rows + cells), columns, np.zeros(1, np.uint64))


def _copies(hashes: Hashes) -> Integers:
    """The indices of all but the first of each hash."""
    order = hashes.argsort(kind="stable")
    ordered = hashes[order]
    return np.sort(order[1:][ordered[1:] == ordered[:-1]])
