"""Rows that repeat an earlier row, where chance cannot explain it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.profiling.cell_hashes import cell_words, row_hashes
from ground.profiling.cells import dictionary_encoded
from ground.profiling.sorting import repeated_numbers
from ground.profiling.spill import Spill, Spilled
from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues
from ground.tables.buffers import Hashes, Integers

MIN_ROWS = 10
MIN_COLUMNS = 3
HASHES_AT_ONCE = 1 << 21
# Duplicates are errors if rows that agree on the most varied columns nearly always agree on all.
# Where rows coincide by chance, near duplicates far outnumber exact ones.
VARIED_COLUMNS = 3
EXACTNESS = 0.8
# Chance agreement in the most varied columns may explain at most this share of the duplicates.
CHANCE = 0.02
MIN_ALIKE = 20  # a sample with fewer near duplicates says nothing about the table

_COPY = DiscrepancyReason("duplicate_row", "", "Repeats an earlier row in every column.", 0.8)


def detect(audited: AuditedTable) -> Iterator[DiscrepantValues]:
    counts = audited.counts
    varied = sorted(counts.columns, key=lambda column: -column.distinct_count)
    if counts.rows < MIN_ROWS or len(varied) < MIN_COLUMNS:
        return
    if varied[0].distinct_count == counts.rows or audited.duplicates == 0:
        return
    width = min(VARIED_COLUMNS, len(varied) - 1)
    coincide = np.prod([1 / max(1, column.distinct_count) for column in varied[:width]])
    least = max(1, counts.rows**2 / 2 * coincide / CHANCE)
    names = [column.name for column in varied]
    if least > (audited.duplicates or counts.rows) or _is_ruled_out(audited, names, width):
        return
    with Spill() as spill:
        alike, whole = [], []
        for _, batch in audited.batches(names):
            words = [*map(cell_words, batch.columns)]
            alike.append(spill.put(row_hashes(words[:width], len(batch))))
            whole.append(spill.put(row_hashes(words, len(batch))))
        copies = _copies(whole)
        if len(copies) >= least and len(copies) >= EXACTNESS * len(_copies(alike)):
            yield DiscrepantValues(None, _COPY, rows=copies)


def _is_ruled_out(audited: AuditedTable, names: Sequence[str], width: int) -> bool:
    """Whether the sample shows that most near duplicates are not exact, or that there are none."""
    rows, alike = audited.counts.sample, 0
    for seen in sorted({2, width, min(2 * width, len(names)), len(names)}):
        hashes = row_hashes(map(_codes, rows.select(names[:seen]).columns), len(rows))
        repeated = repeated_numbers(hashes)
        alike = len(repeated) if seen <= width else alike
        if not len(repeated) or len(repeated) < EXACTNESS * alike:
            return audited.counts.whole or alike >= MIN_ALIKE
        rows = rows.filter(np.isin(hashes, repeated))
    return False


def _codes(cells: pa.ChunkedArray) -> Hashes:
    """Equal for equal cells of this one array, and far cheaper than their hashes."""
    return np.asarray(dictionary_encoded(cells).indices.to_numpy(), np.uint64)


def _copies(batches: Sequence[Spilled]) -> Integers:
    """The places of all but the first of each hash. A share of the hashes is held at a time."""
    shares = sum(batch.length for batch in batches) // HASHES_AT_ONCE + 1
    found = []
    for share in range(shares):
        start, hashes, places = 0, [], []
        for batch in batches:
            read = batch.read()
            chosen = np.flatnonzero(read % np.uint64(shares) == share)
            hashes.append(read[chosen])
            places.append(chosen + start)
            start += batch.length
        held = np.concatenate(hashes)
        repeats = np.flatnonzero(pc.is_in(held, pa.array(repeated_numbers(held))))
        firsts = np.unique(held[repeats], return_index=True)[1]
        found.append(np.concatenate(places)[np.delete(repeats, firsts)])
    return np.sort(np.concatenate(found))
