"""Rows drawn evenly and repeatably from a stream of unknown length."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ground.profiling.cache import CACHE_BYTES
from ground.profiling.hashing import STEP, mix
from ground.tables import Table
from ground.tables.buffers import Floats, Integers
from ground.tables.threads import in_parallel

# A table within both bounds is kept whole. A larger one keeps between half of that and all of it.
SAMPLE_ROWS = 1 << 16
SAMPLE_BYTES = 16 << 20


class _Rows(NamedTuple):
    batch: pa.RecordBatch
    positions: Integers
    random: Floats


def sampled_positions(rows: Integers, fraction: float) -> Integers:
    """The positions of the sampled `rows`. A smaller fraction gives a subset of a larger one."""
    return np.flatnonzero(_random_numbers(rows) < fraction)


def _random_numbers(rows: Integers) -> Floats:
    """A number from 0 to 1 for each row, the same every time."""
    bits = mix((rows.view(np.uint64) + 1) * STEP) >> 11
    return bits.view(np.int64).astype(np.float64) / 2**53


class Sampler:
    """Keeps a fraction of the rows, and halves it as often as they outgrow the bounds."""

    def __init__(self, table: Table) -> None:
        self._schema = table.schema
        # Thinning copies the rows that stay, so it is put off while the table is cached anyway.
        self._thinning_bytes = CACHE_BYTES if table.size <= CACHE_BYTES else 0
        self._fraction = 1.0
        self._seen = 0
        self._kept: list[_Rows] = []
        self._rows = self._bytes = 0

    def add(self, batch: pa.RecordBatch) -> None:
        first, self._seen = self._seen, self._seen + batch.num_rows
        positions = np.arange(first, self._seen)
        self._keep(self._drawn_from(_Rows(batch, positions, _random_numbers(positions))))
        if self._fraction < 1 or self._bytes > self._thinning_bytes:
            self._thin()

    def sample(self) -> tuple[pa.Table, Integers]:
        """The rows drawn, and where each is in the stream."""
        self._thin()
        sample = pa.Table.from_batches([rows.batch for rows in self._kept], self._schema)
        positions = np.concatenate([np.zeros(0, np.int64), *(r.positions for r in self._kept)])
        return sample.combine_chunks() if self._fraction < 1 else sample, positions

    def _thin(self) -> None:
        while self._rows > SAMPLE_ROWS or (self._bytes > SAMPLE_BYTES and self._rows > 1):
            self._fraction /= 2
            random = np.concatenate([rows.random for rows in self._kept])
            while np.count_nonzero(random < self._fraction) > SAMPLE_ROWS:
                self._fraction /= 2
            earlier, self._kept, self._rows, self._bytes = self._kept, [], 0, 0
            for rows in in_parallel(self._drawn_from, earlier):
                self._keep(rows)

    def _drawn_from(self, rows: _Rows) -> _Rows:
        batch, positions, random = rows
        if self._fraction < 1:
            chosen = np.flatnonzero(random < self._fraction)
            batch, positions, random = batch.take(chosen), positions[chosen], random[chosen]
        if batch.schema != self._schema:  # some columns came in dictionaries
            batch = batch.cast(self._schema)
        return _Rows(batch, positions, random)

    def _keep(self, rows: _Rows) -> None:
        if len(rows.positions):
            self._kept.append(rows)
            self._rows += len(rows.positions)
            self._bytes += rows.batch.nbytes
