"""Rows drawn evenly and repeatably from a stream of unknown length."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ground.profiling.cache import REMEMBERED_BYTES
from ground.profiling.hashing import STEP, mix
from ground.tables import Table
from ground.tables.buffers import Floats, Integers
from ground.tables.threads import in_parallel

# A table within both bounds is kept whole. A larger one keeps between half of that and all of it.
SAMPLE_ROWS = 1 << 16
SAMPLE_BYTES = 16 << 20


class _Rows(NamedTuple):
    batch: pa.RecordBatch
    places: Integers
    lots: Floats


def drawn(rows: Integers, fraction: float) -> Integers:
    """The places in `rows` of those drawn. A smaller fraction draws a subset of a larger one's."""
    return np.flatnonzero(_lots(rows) < fraction)


def _lots(rows: Integers) -> Floats:
    """A number from 0 to 1 for each row, the same every time."""
    bits = mix((rows.view(np.uint64) + 1) * STEP) >> 11
    return bits.view(np.int64).astype(np.float64) / 2**53


class Sampler:
    """Keeps a fraction of the rows, and halves it as often as they outgrow the bounds."""

    def __init__(self, table: Table) -> None:
        self._schema = table.schema
        # Each thinning copies the rows that stay, so it waits while all would be held anyway.
        self._patience = REMEMBERED_BYTES if table.size <= REMEMBERED_BYTES else 0
        self._fraction = 1.0
        self._seen = 0
        self._kept: list[_Rows] = []
        self._rows = self._bytes = 0

    def add(self, batch: pa.RecordBatch) -> None:
        first, self._seen = self._seen, self._seen + batch.num_rows
        places = np.arange(first, self._seen)
        self._keep(self._drawn_from(_Rows(batch, places, _lots(places))))
        if self._fraction < 1 or self._bytes > self._patience:
            self._thin()

    def sample(self) -> tuple[pa.Table, Integers]:
        """The rows drawn, and where each is in the stream."""
        self._thin()
        sample = pa.Table.from_batches([rows.batch for rows in self._kept], self._schema)
        places = np.concatenate([np.zeros(0, np.int64), *(rows.places for rows in self._kept)])
        return sample.combine_chunks() if self._fraction < 1 else sample, places

    def _thin(self) -> None:
        while self._rows > SAMPLE_ROWS or (self._bytes > SAMPLE_BYTES and self._rows > 1):
            self._fraction /= 2
            lots = np.concatenate([rows.lots for rows in self._kept])
            while np.count_nonzero(lots < self._fraction) > SAMPLE_ROWS:
                self._fraction /= 2
            earlier, self._kept, self._rows, self._bytes = self._kept, [], 0, 0
            for rows in in_parallel(self._drawn_from, earlier):
                self._keep(rows)

    def _drawn_from(self, rows: _Rows) -> _Rows:
        batch, places, lots = rows
        if self._fraction < 1:
            chosen = np.flatnonzero(lots < self._fraction)
            batch, places, lots = batch.take(chosen), places[chosen], lots[chosen]
        if batch.schema != self._schema:  # some columns came in dictionaries
            batch = batch.cast(self._schema)
        return _Rows(batch, places, lots)

    def _keep(self, rows: _Rows) -> None:
        if len(rows.places):
            self._kept.append(rows)
            self._rows += len(rows.places)
            self._bytes += rows.batch.nbytes
