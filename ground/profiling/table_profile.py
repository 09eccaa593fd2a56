"""Profiling a table, or a sample of its rows and columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ground.model.errors import Invalid, NotFound
from ground.model.layout import Layout
from ground.model.profile import ColumnProfile, Profile
from ground.profiling.candidate_keys import composite_keys
from ground.profiling.counting import count_columns
from ground.profiling.sampling import sampled_positions
from ground.profiling.spill import Spill
from ground.profiling.summary import profile_of
from ground.tables import Source, Table, open_table

ROUNDED = ("avg", "variance", "std_dev", "kurtosis", "avg_col_len")


def profile(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    sample: float = 1.0,
    decimals: int | None = None,
    key_width: int = 1,
    layout: Layout | None = None,
    part: str | None = None,
) -> Profile:
    """The exact profile of a file, a URL or a dataframe.

    `columns` limits it to those named. `sample` is the share of rows to use, the same rows each
    time. `decimals` rounds the averages and the measures of spread. Keys have up to `key_width`
    columns. Raises Invalid or NotFound for a bad option, and as `open_table` does.
    """
    if not 0 <= sample <= 1:
        raise Invalid(f"A sample is a share of the rows from 0 to 1, not {sample}.")
    if key_width < 1:
        raise Invalid(f"A key has at least one column, so key_width cannot be {key_width}.")
    table = open_table(source, layout=layout, part=part)
    chosen = _Selection(table, columns, sample)
    with Spill() as spill:
        rows_seen, counts = count_columns(chosen.table, spill)
        rows, result = chosen.rows_read, profile_of(rows_seen, counts, table.notes)
        keys = result.keys + composite_keys(chosen.table, counts, key_width)
    profiles = result.columns
    if decimals is not None:
        profiles = tuple(_rounded(column, decimals) for column in profiles)
    return replace(result, rows=rows, columns=profiles, keys=keys)


class _Selection:
    """Some columns of some rows of a table."""

    def __init__(self, whole: Table, columns: Sequence[str] | None, fraction: float) -> None:
        self._whole = whole
        self._fraction = fraction
        self.rows_read = 0
        schema = whole.schema if columns is None else _select(whole.schema, columns)
        self.table = replace(whole, schema=schema, scan=self._scan)

    def _scan(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        self.rows_read = 0
        for batch in self._whole.batches(columns, coded=True):
            first, self.rows_read = self.rows_read, self.rows_read + batch.num_rows
            if self._fraction < 1:
                batch = batch.take(
                    sampled_positions(np.arange(first, self.rows_read), self._fraction)
                )
            yield batch


def _select(schema: pa.Schema, wanted: Sequence[str]) -> pa.Schema:
    """The named fields, once each. Case is ignored where that leaves no doubt."""
    if isinstance(wanted, str) or not wanted:
        raise Invalid(f"columns is a list of one or more names, not {wanted!r}.")
    names, chosen = schema.names, []
    for name in wanted:
        matches = [name] if name in names else [n for n in names if n.casefold() == name.casefold()]
        if len(matches) != 1:
            raise NotFound(f'There is no column "{name}". The table has: {", ".join(names)}.')
        chosen += matches
    return pa.schema(map(schema.field, dict.fromkeys(chosen)))


def _rounded(column: ColumnProfile, decimals: int) -> ColumnProfile:
    values = {name: getattr(column, name) for name in ROUNDED}
    return replace(column, **{k: round(v, decimals) for k, v in values.items() if v is not None})
