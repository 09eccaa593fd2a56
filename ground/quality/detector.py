"""The interface of detectors: what they are given, and what they report."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ground.model.credentials import holds_personal, holds_secret
from ground.model.discrepancy import Kind
from ground.profiling import Counts, TableCounts
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import Mask
from ground.tables import Table
from ground.tables.buffers import Integers

# Masking removes what a reason has in quotes, so an example must not close the quote early.
_QUOTABLE = re.compile(r'[^"\[\x00-\x1f]{1,40}')


@dataclass(frozen=True, slots=True)
class DiscrepancyReason:
    """What a group of discrepancies has in common. `key` is their `cause` in every version."""

    kind: Kind
    key: str
    reason: str
    confidence: float


@dataclass(frozen=True, slots=True, eq=False)
class DiscrepantValues:
    """Cells with one cause: every cell that holds one of `values`, or those in `rows`.

    `rows` count from 0, in order. `suggestions` are aligned with whichever of the two is given.
    """

    column: str | None
    cause: DiscrepancyReason
    values: Counts | None = None
    rows: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    suggestions: pa.Array | None = None

    @property
    def cells(self) -> int:
        return len(self.rows) if self.values is None else int(self.values.counts.sum())


def flag_values(
    column: DistinctValues,
    chosen: Mask | Integers,
    cause: DiscrepancyReason,
    suggestions: Sequence[str | None] | pa.Array | None = None,
) -> Iterator[DiscrepantValues]:
    """Flag the chosen values of a column. Yields nothing if none is chosen."""
    indices = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    if len(indices):
        suggested = None if suggestions is None else pa.array(suggestions, pa.string())
        values = column.distinct.values.take(indices)
        text = column.text.take(indices) if column.has_raw_text else None
        yield DiscrepantValues(
            column.whole.name,
            cause,
            Counts(values, column.counts[indices], text),
            suggestions=suggested,
        )


def such_as(column: DistinctValues, chosen: Mask) -> str:
    """`, such as "N14228"` for the commonest chosen value, or nothing if it is unsafe to quote."""
    text = column.text[int((column.counts * chosen).argmax())].as_py()
    is_safe = _QUOTABLE.fullmatch(text) and not holds_personal(text) and not holds_secret(text)
    return f', such as "{text}"' if is_safe and chosen.any() else ""


@dataclass(frozen=True, slots=True, eq=False)
class AuditedTable:
    """A table under audit, with what has been found in it so far."""

    table: Table
    counts: TableCounts
    duplicates: int | None = None
    """About how many rows repeat another, if its row index has told that."""
    flagged: list[DiscrepantValues] = field(default_factory=list)
    determinants: Collection[str] = ()
    """The columns on which others could be functionally dependent."""

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Each batch with the index of its first row. Only a large table is read again."""
        start, whole = 0, self.counts.whole
        sample = self.counts.sample
        for batch in sample.select(columns).to_batches() if whole else self.table.batches(columns):
            yield start, batch
            start += len(batch)


ValueDetector = Callable[[DistinctValues], Iterable[DiscrepantValues]]
"""Checks the distinct values of one column."""
RowDetector = Callable[[AuditedTable], Iterable[DiscrepantValues]]
"""Checks rows against each other."""
