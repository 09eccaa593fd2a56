"""The sketch of two sets of rows together: the smallest hashes of both are the smallest of all."""

from array import array
from collections import Counter
from dataclasses import replace
from itertools import repeat

from ground.model.sketch import ColumnSketch, RowSample, TableSketch
from ground.related.sketching import KEPT

HASHES = 1 << 64
LARGEST_COUNT = (1 << 32) - 1


def joined_sketch(old: TableSketch, new: TableSketch) -> TableSketch:
    """What cannot be combined, such as the sample of rows, stays that of `old`."""
    before, after = ({column.name: column for column in each.columns} for each in (old, new))
    columns = [
        _joined(column, after[name]) if name in after else _padded(column, new.rows)
        for name, column in before.items()
    ]
    added = [_padded(column, old.rows) for name, column in after.items() if name not in before]
    rows = old.rows + new.rows
    share = old.sample.fraction * old.rows / max(rows, 1)
    sample = RowSample() if added or not share else replace(old.sample, fraction=share)
    return replace(old, rows=rows, columns=(*columns, *added), sample=sample, prints=b"")


def _padded(column: ColumnSketch, rows: int) -> ColumnSketch:
    return replace(column, nulls=column.nulls + rows)


def _joined(a: ColumnSketch, b: ColumnSketch) -> ColumnSketch:
    if not (a.distinct and b.distinct):
        return _padded(a, b.nulls) if a.distinct else _padded(b, a.nulls)
    counts: Counter[int] = Counter()
    spellings: dict[int, int] = {}
    known_to = HASHES  # past the end of a sketch that was cut short, values are missing
    for column in (b, a):
        hashes = array("Q", column.hashes)
        counts.update(dict(zip(hashes, array("I", column.counts) or repeat(1), strict=False)))
        spellings.update(zip(hashes, column.spellings, strict=False))
        known_to = known_to if column.complete else min(known_to, hashes[-1])
    kept = sorted(hash for hash in counts if hash <= known_to)[:KEPT]
    complete = a.complete and b.complete and len(kept) == len(counts)
    estimate = max(len(kept), a.distinct, b.distinct, (len(kept) - 1) * HASHES // (kept[-1] + 1))
    return replace(
        a,
        distinct=len(kept) if complete else min(estimate, a.distinct + b.distinct),
        nulls=a.nulls + b.nulls,
        hashes=array("Q", kept).tobytes(),
        complete=complete,
        counts=array("I", (min(counts[hash], LARGEST_COUNT) for hash in kept)).tobytes(),
        spellings=bytes(spellings.get(hash, 0) for hash in kept) if spellings else b"",
        flagged=a.flagged + b.flagged,
    )
