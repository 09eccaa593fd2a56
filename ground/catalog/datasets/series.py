"""The history of one metric of a profile, over a dataset's versions."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Literal

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES
from ground.model.errors import Invalid, NotFound
from ground.model.graph import Version
from ground.model.page import Limit, Page, paged
from ground.model.profile import Profile, Value

Metric = Literal[
    "rows", "data_type", "total", "null_count", "null_share", "distinct_count", "non_finite_count",
    "empty_count", "min", "max", "avg", "variance", "std_dev", "kurtosis",
    "min_col_len", "max_col_len", "avg_col_len",
    "p1", "p5", "p25", "p50", "p75", "p95", "p99",
]  # fmt: skip

VERSIONS_PER_BATCH = 16  # a wide table's profile runs to megabytes


@dataclass(frozen=True, slots=True)
class Point:
    """A metric in one version, from `rows_seen` of its `rows`. None if that version lacks it."""

    version: str
    time: datetime
    value: Value | None
    rows: int
    rows_seen: int


@dataclass(frozen=True, slots=True)
class _Profiled:
    """An analysis with only its profile, so that the rest is not decoded."""

    profile: Profile


_PROFILES = ANALYSES.read_as(_Profiled)


@operation("GET /datasets/{name}/series")
def series(
    ctx: Context,
    name: str,
    figure: Metric = "rows",
    column: str | None = None,
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[Point]:
    """One metric in each version that brought new data, newest first."""
    named, at = resolve(ctx.store, name, "dataset"), ctx.at(as_of)
    if column is None and figure != "rows":
        raise Invalid(f"{figure} is a metric of a column. Say which column.")
    if column is not None and not _ever_had(ctx, named.id, column, at):
        raise NotFound(f'No version of {named.name} has a column "{column}".')

    def fetch(count: int | None) -> list[Point]:
        return [
            Point(one.id, one.time, _metric(found, figure, column), found.rows, found.rows_seen)
            for one, found in islice(_profiles(ctx, named.id, cursor, at), count)
        ]

    return paged(fetch, limit, lambda point: point.version)


def _profiles(
    ctx: Context, id: str, after: str | None, at: int | None
) -> Iterator[tuple[Version, Profile]]:
    """Annotations, renames and removals are left out, since they have no analysis."""
    while versions := ctx.store.history(id, after, VERSIONS_PER_BATCH, at):
        found = _PROFILES.many(ctx.store, [version.id for version in versions])
        yield from ((each, found[each.id].profile) for each in versions if each.id in found)
        after = versions[-1].id


def _ever_had(ctx: Context, id: str, column: str, at: int | None) -> bool:
    profiles = _profiles(ctx, id, None, at)
    return any(each.name == column for _, profile in profiles for each in profile.columns)


def _metric(profile: Profile, metric: Metric, name: str | None) -> Value | None:
    if metric == "rows":
        return profile.rows
    column = next((each for each in profile.columns if each.name == name), None)
    if column is None:
        return None
    if metric == "null_share":
        return column.null_count / column.total if column.total else None
    value: Value | None = getattr(column, metric, (column.quantiles or {}).get(metric))
    return value
