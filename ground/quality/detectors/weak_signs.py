"""Signs that are too weak alone, and count only in a table that has many clear errors already.

In a well-kept table, `Napja` is more likely a rare name than a typo. In a table where one row in
twenty has a plain typo, it is the other way round.
"""

from collections.abc import Iterator

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ground.model.column_names import is_label
from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues, flag_values
from ground.quality.detectors import typos
from ground.quality.detectors.duplicate_keys import overused
from ground.structure.columns import NUMBER_TYPES, DistinctValues
from ground.structure.domains.base import contains

# A table has many errors if this many cells, and this many for each row, have a clear one.
MIN_ERRORS, MIN_ERROR_RATE = 5, 0.03
CLEAR_CONFIDENCE = 0.75
# Mistyped cells. Placeholders and other formats are left out, since tidy tables have those too.
ERROR_KINDS = ("misspelling", "structure", "invalid", "characters")
# A value is common if it is in this many rows, and in this many times as many as a rare one.
DOMINANCE = 10
MAX_COMMON = 300
MAX_RARE = 3000
# A column is nearly constant if its one common value is in this share of the rows.
CONSTANT_SHARE = 0.6

_NEAR_MISS = DiscrepancyReason(
    "misspelling", "near_miss", "Is one edit from a common value, in a table with many errors.", 0.5
)
_NOT_CONSTANT = DiscrepancyReason(
    "outlier", "constant", "Differs from the number in most rows, in a table with many errors.", 0.5
)
_OVERUSED = DiscrepancyReason(
    "duplicate_key", "text", "Is repeated among unique values, in a table with many errors.", 0.5
)


def has_many_errors(audited: AuditedTable) -> bool:
    errors = sum(
        found.cells
        for found in audited.flagged
        if found.cause.kind in ERROR_KINDS and found.cause.confidence >= CLEAR_CONFIDENCE
    )
    return errors >= max(MIN_ERRORS, MIN_ERROR_RATE * audited.counts.rows)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type == "string":
        yield from _near_misses(column)
        yield from typos.detect(column, error_prone=True)
        yield from flag_values(column, overused(column), _OVERUSED)
    elif column.data_type in NUMBER_TYPES:
        yield from _exceptions_to_a_constant(column)


def _near_misses(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """Digits are left alone: two real codes or times often differ in one."""
    if is_label(column.whole.name):
        return
    words = np.flatnonzero(~column.blank & ~contains(column.text, "[0-9]"))
    words = words[np.argsort(-column.counts[words], kind="stable")]
    common, rare = words[column.counts[words] >= DOMINANCE][:MAX_COMMON], words[-MAX_RARE:]
    if not len(common):
        return
    rare_text, common_text = (column.text.take(some).to_pylist() for some in (rare, common))
    edits = process.cdist(rare_text, common_text, scorer=OSA.distance, score_cutoff=1)
    near = (edits == 1) & (column.counts[rare][:, None] * DOMINANCE <= column.counts[common])
    found = np.flatnonzero(near.any(axis=1))
    meant = [common_text[at] for at in near[found].argmax(axis=1)]
    yield from flag_values(column, rare[found], _NEAR_MISS, meant)


def _exceptions_to_a_constant(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """A column that is mostly zero is a sparse count, and not a constant."""
    top = int(column.counts.argmax())
    others = np.delete(column.counts, top)
    is_constant = column.counts[top] >= CONSTANT_SHARE * column.rows and column.numbers[top] != 0
    if is_constant and len(others) and others.max() * DOMINANCE <= column.counts[top]:
        yield from flag_values(column, column.counts <= 2, _NOT_CONSTANT)
