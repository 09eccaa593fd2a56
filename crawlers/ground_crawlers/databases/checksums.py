"""A checksum of a table's rows that does not depend on their order."""

import numpy as np
import pyarrow as pa

from ground.analysis import content_digest
from ground.profiling import as_text, hash_text
from ground.profiling.cells import countable
from ground.profiling.hashing import mix
from ground.tables import Table
from ground.tables.buffers import Hashes

NULL = np.uint64(0x9E3779B97F4A7C15)


def rows_checksum(table: Table) -> str:
    """The sum of the rows' hashes. A table with no key has no order, and an UPDATE moves a row."""
    total = 0
    for batch in table.batches():
        hashes = np.ones(len(batch), np.uint64)
        for cells in batch.columns:
            hashes = mix(hashes + _hashes(countable(cells)))
        total += int(hashes.sum())
    return content_digest(table.schema, str(total % (1 << 64)))


def _hashes(cells: pa.Array) -> Hashes:
    present = cells.drop_null()
    if pa.types.is_primitive(cells.type) and cells.type.bit_width in (32, 64):
        words = present.view(pa.uint64() if cells.type.bit_width == 64 else pa.uint32())
        hashes = mix(words.to_numpy().astype(np.uint64))
    else:
        hashes = hash_text(present if cells.type == pa.binary() else as_text(present))
    if not cells.null_count:
        return hashes
    spread = np.full(len(cells), NULL)
    spread[cells.is_valid().to_numpy(zero_copy_only=False)] = hashes
    return spread
