"""Merging the sketches of two sets of rows, by keeping the smallest hashes of both."""

from array import array
from collections import Counter
from dataclasses import replace
from itertools import repeat

from ground.model.sketch import ColumnSketch, RowSample, TableSketch
from ground.related.sketching import MAX_HASHES

HASH_RANGE = 1 << 64
MAX_UINT32 = (1 << 32) - 1


def merge_sketches(old: TableSketch, new: TableSketch) -> TableSketch:
    """What cannot be merged, such as the sample of rows, is taken from `old`."""
    before, after = ({column.name: column for column in each.columns} for each in (old, new))
    columns = [
        _merge_columns(column, after[name]) if name in after else _with_nulls(column, new.rows)
        for name, column in before.items()
    ]
    added = [_with_nulls(column, old.rows) for name, column in after.items() if name not in before]
    rows = old.rows + new.rows
    share = old.sample.fraction * old.rows / max(rows, 1)
    sample = RowSample() if added or not share else replace(old.sample, fraction=share)
    return replace(old, rows=rows, columns=(*columns, *added), sample=sample, prints=b"")


def _with_nulls(column: ColumnSketch, rows: int) -> ColumnSketch:
    return replace(column, nulls=column.nulls + rows)


def _merge_columns(a: ColumnSketch, b: ColumnSketch) -> ColumnSketch:
    if not (a.distinct and b.distinct):
        return _with_nulls(a, b.nulls) if a.distinct else _with_nulls(b, a.nulls)
    counts: Counter[int] = Counter()
    formats: dict[int, int] = {}
    max_known = HASH_RANGE  # a truncated sketch says nothing about hashes past its last
    for column in (b, a):
        hashes = array("Q", column.hashes)
        counts.update(dict(zip(hashes, array("I", column.counts) or repeat(1), strict=False)))
        formats.update(zip(hashes, column.spellings, strict=False))
        max_known = max_known if column.complete else min(max_known, hashes[-1])
    kept = sorted(hash for hash in counts if hash <= max_known)[:MAX_HASHES]
    complete = a.complete and b.complete and len(kept) == len(counts)
    from_density = (len(kept) - 1) * HASH_RANGE // (kept[-1] + 1)  # the k-minimum-values estimator
    estimate = max(len(kept), a.distinct, b.distinct, from_density)
    return replace(
        a,
        distinct=len(kept) if complete else min(estimate, a.distinct + b.distinct),
        nulls=a.nulls + b.nulls,
        hashes=array("Q", kept).tobytes(),
        complete=complete,
        counts=array("I", (min(counts[hash], MAX_UINT32) for hash in kept)).tobytes(),
        spellings=bytes(formats.get(hash, 0) for hash in kept) if formats else b"",
        flagged=a.flagged + b.flagged,
    )
