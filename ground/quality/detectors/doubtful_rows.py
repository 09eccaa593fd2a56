"""A first or last row that may be no data, such as units that the reader could not prove."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues
from ground.tables.layout.cells import CellKind, kind_of

# In a longer table, the detectors of patterns have enough rows to find these.
ROWS = range(3, 50)

_WORD = DiscrepancyReason(
    "structure", "word_among_numbers", "Is text, where every other row has a number.", 0.7
)


def detect(audited: AuditedTable) -> Iterator[DiscrepantValues]:
    counts = audited.counts
    if counts.rows not in ROWS or not counts.whole:
        return
    for column in counts.columns:
        cells = counts.sample[column.name]
        is_raw_text = column.name in audited.table.untyped and cells.type == pa.string()
        if not is_raw_text or column.data_type != "string":
            continue
        kinds = [kind_of(cell or "") for cell in cells.to_pylist()]
        words = [row for row, kind in enumerate(kinds) if kind is CellKind.TEXT]
        numbers = kinds.count(CellKind.NUMBER)
        is_alone = numbers > 1 and numbers + kinds.count(CellKind.NULL) == len(kinds) - 1
        if is_alone and words in ([0], [len(kinds) - 1]):
            yield DiscrepantValues(column.name, _WORD, rows=np.array(words))
