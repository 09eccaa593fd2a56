"""Merging the profiles of two sets of rows. A statistic that cannot be merged is left out."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ground.model.profile import ColumnProfile, FrequentValue, Profile
from ground.profiling.summary import FREQUENT, NUMERIC

NOTE = (
    "New partitions were read on their own. So distinct counts may be estimates, quantiles, "
    "histograms, kurtosis and keys are left out, and values are judged within their delivery."
)


def merge_profiles(old: Profile, new: Profile, distinct: Mapping[str, int]) -> Profile:
    """`distinct` estimates the number of values of each column, in all the rows."""
    before, after = ({column.name: column for column in each.columns} for each in (old, new))
    return Profile(
        rows=old.rows + new.rows,
        rows_seen=old.rows_seen + new.rows_seen,
        columns=tuple(
            _merge_columns(
                before.get(name) or _all_null(name, old.rows_seen),
                after.get(name) or _all_null(name, new.rows_seen),
                distinct.get(name, 0),
            )
            for name in before | after
        ),
        notes=tuple(dict.fromkeys((NOTE, *old.notes, *new.notes))),
    )


def _all_null(name: str, rows: int) -> ColumnProfile:
    return ColumnProfile(
        name=name, data_type="string", total=rows, null_count=rows, distinct_count=0
    )


def _merge_columns(a: ColumnProfile, b: ColumnProfile, distinct: int) -> ColumnProfile:
    total, nulls = a.total + b.total, a.null_count + b.null_count
    empty = a.empty_count + b.empty_count
    if not (a.distinct_count and b.distinct_count):
        filled = b if b.distinct_count else a
        return replace(filled, total=total, null_count=nulls, empty_count=empty)
    most = a.distinct_count + b.distinct_count
    counted = ColumnProfile(
        name=a.name,
        data_type=a.data_type,
        total=total,
        null_count=nulls,
        distinct_count=min(most, max(distinct, a.distinct_count, b.distinct_count)),
        empty_count=empty,
        non_finite_count=a.non_finite_count + b.non_finite_count,
        frequent=_frequent(a, b),
    )
    if a.data_type != b.data_type:
        if not {a.data_type, b.data_type} <= NUMERIC:
            return replace(counted, data_type="string")
        counted = replace(counted, data_type="float")
    return replace(
        counted,
        min=_extreme(min, a.min, b.min),
        max=_extreme(max, a.max, b.max),
        min_col_len=_extreme(min, a.min_col_len, b.min_col_len),
        max_col_len=_extreme(max, a.max_col_len, b.max_col_len),
        avg_col_len=_mean(a.avg_col_len, _non_null(a), b.avg_col_len, _non_null(b)),
        **_moments(a, b),
    )


def _non_null(column: ColumnProfile) -> int:
    return column.total - column.null_count


def _extreme(choose: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    comparable = a is not None and b is not None and isinstance(a, str) == isinstance(b, str)
    return choose(a, b) if comparable else None


def _mean(a: float | None, of_a: int, b: float | None, of_b: int) -> float | None:
    return None if a is None or b is None else a + (b - a) * (of_b / (of_a + of_b))


def _moments(a: ColumnProfile, b: ColumnProfile) -> dict[str, Any]:
    """The mean and the sample variance, by Chan's formula for two sets."""
    if a.avg is None or b.avg is None:
        return {}
    m, n = _non_null(a) - a.non_finite_count, _non_null(b) - b.non_finite_count
    within = (a.variance or 0) * (m - 1) + (b.variance or 0) * (n - 1)
    variance = (within + (b.avg - a.avg) * (b.avg - a.avg) * m * n / (m + n)) / (m + n - 1)
    stats = {"avg": _mean(a.avg, m, b.avg, n), "variance": variance, "std_dev": variance**0.5}
    return {name: x for name, x in stats.items() if x is not None and math.isfinite(x)}


def _frequent(a: ColumnProfile, b: ColumnProfile) -> tuple[FrequentValue, ...]:
    """The frequent values whose exact count is known on both sides."""
    sides = [({one.value: one.count for one in each.frequent}, _non_null(each)) for each in (a, b)]
    known = [
        FrequentValue(value, sum(counts.get(value, 0) for counts, _ in sides))
        for value in sides[0][0] | sides[1][0]
        if all(value in counts or sum(counts.values()) == rows for counts, rows in sides)
    ]
    known.sort(key=lambda one: (-one.count, one.value))
    return tuple(known[:FREQUENT])
