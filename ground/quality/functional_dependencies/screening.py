"""Encode columns as integers, and find likely dependencies from random pairs of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.profiling.cells import dictionary_encoded
from ground.profiling.sorting import sorted_with_positions
from ground.quality.detector import AuditedTable
from ground.structure.columns import is_blank
from ground.structure.domains.base import Mask, mask
from ground.tables.buffers import Floats, Integers
from ground.tables.threads import in_parallel

SCREENED_ROWS = 4096
SCREENED_PAIRS = 400
MIN_PAIRS = 15
STRONG = 0.6
# A weak dependency counts only if a group's rows are several reports of one thing, such as one
# flight on several websites. Then at least REPORTED_COLUMNS columns of many values depend on the
# determinant, and so do all the others but one, such as the website.
WEAK = 0.2
REPORTED_COLUMNS = 3
MIN_REPORTS = 5
MAX_CHANCE = 0.1
ABSENT = -1
"""The code of a cell that is left out: missing, already flagged or in a duplicate row."""


class EncodedColumns:
    """The rows at some `indices` of a table. Indexing by a column's name gives its codes."""

    def __init__(self, audited: AuditedTable, rows: pa.Table, indices: Integers) -> None:
        self.rows = rows
        self._columns = {column.name: column for column in audited.counts.columns}
        self._flagged = audited.flagged
        self.indices = indices
        copies = [flagged.rows for flagged in audited.flagged if flagged.column is None]
        self._copies = np.isin(indices, np.concatenate(copies)) if copies else None
        codes = in_parallel(self._encode, rows.column_names, rows=len(rows))
        self._codes = dict(zip(rows.column_names, codes, strict=True))

    def __getitem__(self, name: str) -> Integers:
        return self._codes[name]

    def _encode(self, name: str) -> Integers:
        cells = dictionary_encoded(self.rows[name])
        codes, absent = cells.indices.to_numpy(), self._absent(name, cells.dictionary)
        if absent.any():
            codes = np.where(absent.take(codes), ABSENT, codes)
        return np.asarray(codes if self._copies is None else np.where(self._copies, ABSENT, codes))

    def _absent(self, name: str, values: pa.Array) -> Mask:
        column, has_raw_text = self._columns[name], values.type == pa.string()
        absent = mask(values.is_null()) if values.null_count else np.zeros(len(values), bool)
        if has_raw_text and (column.null_count or column.data_type == "string"):
            absent = absent | is_blank(values)
        for flagged in self._flagged:
            if flagged.column == name and flagged.values:
                wrong = flagged.values.text if has_raw_text else flagged.values.values
                absent = absent | mask(pc.is_in(values, wrong))
        return absent


@dataclass(frozen=True, slots=True)
class Dependency:
    """`strength` is 0 if rows of one group agree only by chance, and 1 if they always agree."""

    determinant: str
    dependent: str
    strength: float
    reports: bool


def screen(
    columns: EncodedColumns, determinants: Sequence[str], names: Sequence[str]
) -> Iterator[Dependency]:
    """Try each of `determinants`, which are among `names`, against all of `names` at once."""
    rows = _shuffled(len(columns.rows))
    codes = np.stack([columns[name].take(rows) for name in names], axis=1)
    some = codes[: 4 * SCREENED_PAIRS]
    chance = _agreement(some[1:], some[:-1])
    for determinant in determinants:
        at = names.index(determinant)
        ordered, order = sorted_with_positions(codes[:, at])
        pairs = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != ABSENT))
        if len(pairs) < MIN_PAIRS:
            continue
        repeated = len(pairs) >= len(rows) * (1 - 1 / MIN_REPORTS)
        pairs = pairs[:: len(pairs) // SCREENED_PAIRS + 1]
        agreement = _agreement(codes.take(order[pairs], 0), codes.take(order[pairs + 1], 0))
        strengths = (agreement - chance) / (1.001 - chance)
        strengths[at] = 0
        follows = (strengths >= WEAK) & (chance < MAX_CHANCE)
        reports = repeated and bool(follows.sum() >= max(REPORTED_COLUMNS, len(names) - 2))
        for other in np.flatnonzero((strengths >= STRONG) | (follows & reports)).tolist():
            yield Dependency(determinant, names[other], strengths[other], reports)


@lru_cache(maxsize=64)
def _shuffled(size: int) -> Integers:
    """A random sample of rows, since neighbours in a file agree whatever their determinant."""
    return np.random.default_rng(0).choice(size, min(size, SCREENED_ROWS), replace=False)


def _agreement(left: Integers, right: Integers) -> Floats:
    """For each column, the share of pairs that are equal, of those with no ABSENT cell."""
    present = (left | right) >= 0
    agreed = (left == right) & present
    return np.asarray(agreed.sum(axis=0) / np.maximum(present.sum(axis=0), MIN_PAIRS))
