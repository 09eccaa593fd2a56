"""A digest of a table's cells that does not depend on how they were cut into batches."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128

from ground.profiling.cells import countable
from ground.tables.buffers import text_buffers


class TableDigest:
    """Catalogs store this digest to tell whether a table changed, so it never changes itself."""

    def __init__(self, width: int) -> None:
        self.columns = [ColumnDigest() for _ in range(width)]

    def add(self, batch: pa.RecordBatch) -> None:
        for column, cells in zip(self.columns, batch.columns, strict=True):
            column.add(cells)

    def hex(self) -> str:
        return xxh3_128(b"".join(column.digest() for column in self.columns)).hexdigest()


class ColumnDigest:
    """Hashes three streams: the rows that are null, and the other cells' lengths and bytes."""

    def __init__(self) -> None:
        self._rows = 0
        self._nulls, self._lengths, self._bytes = xxh3_128(), xxh3_128(), xxh3_128()

    def add(self, cells: pa.Array) -> None:
        cells, first_row = countable(cells), self._rows
        self._rows += len(cells)
        if cells.null_count:
            nulls = np.flatnonzero(cells.is_null().to_numpy(zero_copy_only=False))
            self._nulls.update((nulls + first_row).data)
            cells = cells.drop_null()
        if not len(cells):
            return
        if cells.type == pa.bool_():
            cells = cells.cast(pa.uint8())
        if cells.type in (pa.string(), pa.binary()):
            offsets, data = text_buffers(cells)
            self._lengths.update((offsets[1:] - offsets[:-1]).data)
            self._bytes.update(data.data)
        else:
            width = cells.type.byte_width
            self._bytes.update(cells.buffers()[1].slice(cells.offset * width, len(cells) * width))

    def digest(self) -> bytes:
        return self._nulls.digest() + self._lengths.digest() + self._bytes.digest()
