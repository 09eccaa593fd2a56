"""Which columns hold one value."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from more_itertools import chunked

from ground.model.match import Holder
from ground.model.shapes import shape_of
from ground.model.sketch import TABLE_SLOT
from ground.model.words import hash_terms
from ground.related.candidates import SketchIndex
from ground.related.sketch_view import ColumnView
from ground.related.sketching import partial_term, shape_term
from ground.related.value_hashes import Hashed, hash_values

MAX_COLUMNS = 1000
TABLES_AT_ONCE = 100


def find_holders(value: str, lake: SketchIndex, limit: int) -> list[Holder]:
    """The columns that hold `value`, by name, and then those that may. Never a masked one."""
    hashed = hash_values(pa.array([value]))
    shape = hash_terms([shape_term(shape_of(value.strip()))])
    partial = hash_terms([partial_term(hashed.kind)]) + shape
    holders = []
    for column in _columns(lake, [hashed.hashes.tobytes(), partial]):
        where = column.table.id, column.table.name, column.name
        if hashed.hashes[0] > column.limit:
            if _fits(hashed, shape, column):
                holders.append(Holder(*where, None))
        elif rows := int(column.counts[column.hashes == hashed.hashes[0]].sum()):
            holders.append(Holder(*where, rows))
    return sorted(holders, key=lambda found: (found.rows is None, found.name, found.column))[:limit]


def _columns(lake: SketchIndex, queries: list[bytes]) -> Iterator[ColumnView]:
    hits = {hit[:2] for hits in lake.overlaps(queries, MAX_COLUMNS) for hit in hits}
    ids = sorted({table for table, slot in hits if slot != TABLE_SLOT})
    for batch in chunked(ids, TABLES_AT_ONCE):
        for table in lake.tables(batch):
            for column in table.columns:
                if (table.id, column.index + 1) in hits and _is_searched(column):
                    yield column


def _is_searched(column: ColumnView) -> bool:
    return not column.sketch.masked and not column.sketch.numbers_rows


def _fits(hashed: Hashed, shape: bytes, column: ColumnView) -> bool:
    if hashed.kind != column.sketch.kind:
        return False
    if hashed.numbers is None or not len(column.quantiles):
        return (
            int.from_bytes(shape, "little") in np.frombuffer(column.sketch.shapes, "<u8").tolist()
        )
    return bool(column.quantiles[0] <= hashed.numbers[0] <= column.quantiles[-1])
