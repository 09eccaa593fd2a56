"""A few values of each text column, from which to tell what kind of thing it holds."""

import pyarrow.compute as pc

from ground.profiling.cells import as_text
from ground.profiling.counts import TableCounts

VALUES, CHARACTERS = 24, 120
ROWS_READ = 2000


def value_samples(counts: TableCounts) -> tuple[tuple[str, ...], ...]:
    """Some distinct values of each column, evenly spaced. There are none unless it is of text."""

    def sample(at: int) -> tuple[str, ...]:
        values = as_text(counts.sample[at].slice(0, ROWS_READ).unique()).drop_null()
        chosen = values[:: len(values) // (VALUES + 1) + 1]
        return tuple(pc.utf8_slice_codeunits(chosen, 0, CHARACTERS).to_pylist())

    columns = enumerate(counts.columns)
    return tuple(sample(at) if column.data_type == "string" else () for at, column in columns)
