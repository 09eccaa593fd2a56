"""A profile with the engine's exact statistics, and estimates from the sample for the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from ground.model.profile import ColumnProfile
from ground.profiling.cells import iso_text
from ground_crawlers.databases.pushdown.queries import NUMBERS, TIMES
from ground_crawlers.databases.values import SelectedColumn, as_array

STATISTICS = [f.name for f in fields(ColumnProfile) if f.name not in ("name", "data_type")]

Aggregates = Mapping[str, Any]  # of one column in one range, as PushdownQueries names them


def with_exact_statistics(
    sampled: ColumnProfile, column: SelectedColumn, ranges: Sequence[Aggregates], rows: int
) -> ColumnProfile:
    ranges = [each for each in ranges if each["count"]]
    count = sum(int(each["count"]) for each in ranges)
    exact: dict[str, Any] = {"total": rows, "null_count": rows - count}
    if ranges and column.form == "text":
        exact["min_col_len"] = min(int(each["min_col_len"]) for each in ranges)
        exact["max_col_len"] = max(int(each["max_col_len"]) for each in ranges)
    elif ranges and column.data_type in TIMES:
        ends = [min(each["min"] for each in ranges), max(each["max"] for each in ranges)]
        exact["min"], exact["max"] = iso_text(as_array(ends, column.arrow))
    elif ranges and sampled.data_type in NUMBERS and column.data_type in NUMBERS:
        exact |= _of_numbers(ranges, count, is_whole=column.data_type == "integer")
    known = (name for name in STATISTICS if getattr(sampled, name) not in (None, ()))
    return replace(sampled, **exact, estimated=tuple(name for name in known if name not in exact))


def _of_numbers(ranges: Sequence[Aggregates], count: int, is_whole: bool) -> dict[str, Any]:
    """None are given if the column has NaN or an infinity, which a profile leaves out."""
    moments = [(int(r["count"]), float(r["avg"]), float(r["variance"] or 0)) for r in ranges]
    mean = sum(rows * avg for rows, avg, _ in moments) / count
    if not math.isfinite(mean):
        return {}
    squares = sum(rows * (variance + (avg - mean) ** 2) for rows, avg, variance in moments)
    number = int if is_whole else float
    exact = {
        "min": min(number(each["min"]) for each in ranges),
        "max": max(number(each["max"]) for each in ranges),
        "avg": mean,
        "non_finite_count": 0,
    }
    if count > 1:
        exact |= {"variance": squares / (count - 1), "std_dev": math.sqrt(squares / (count - 1))}
    return exact
