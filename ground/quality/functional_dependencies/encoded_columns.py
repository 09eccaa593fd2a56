"""Columns as integer codes, which is all that a vote needs of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.profiling.cells import encoded
from ground.quality.detector import AuditedTable
from ground.structure.columns import is_blank
from ground.structure.domains.base import Mask, mask
from ground.tables.buffers import Integers
from ground.tables.threads import in_parallel

ABSENT = -1
"""The code of a cell that has no vote, being missing, already suspect or in a repeated row."""


class Ballots:
    """The rows at some `places` in a table. `ballots[name]` is a column's codes."""

    def __init__(self, subject: AuditedTable, rows: pa.Table, places: Integers) -> None:
        self.rows = rows
        self._columns = {column.name: column for column in subject.counts.columns}
        self._suspects = subject.suspects
        self.places = places
        copies = [suspects.rows for suspects in subject.suspects if suspects.column is None]
        self._copies = np.isin(places, np.concatenate(copies)) if copies else None
        codes = in_parallel(self._encode, rows.column_names, rows=len(rows))
        self._codes = dict(zip(rows.column_names, codes, strict=True))

    def __getitem__(self, name: str) -> Integers:
        return self._codes[name]

    def _encode(self, name: str) -> Integers:
        cells = encoded(self.rows[name])
        codes, absent = cells.indices.to_numpy(), self._absent(name, cells.dictionary)
        if absent.any():
            codes = np.where(absent.take(codes), ABSENT, codes)
        return np.asarray(codes if self._copies is None else np.where(self._copies, ABSENT, codes))

    def _absent(self, name: str, values: pa.Array) -> Mask:
        column, spelled = self._columns[name], values.type == pa.string()
        absent = mask(values.is_null()) if values.null_count else np.zeros(len(values), bool)
        if spelled and (column.null_count or column.data_type == "string"):
            absent = absent | is_blank(values)
        for suspects in self._suspects:
            if suspects.column == name and suspects.values:
                wrong = suspects.values.text if spelled else suspects.values.values
                absent = absent | mask(pc.is_in(values, wrong))
        return absent
