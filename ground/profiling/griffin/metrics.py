"""Running a Griffin job's profiling measures, and writing their metrics as Griffin does."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ground.model.errors import Invalid
from ground.model.profile import ColumnProfile
from ground.profiling.griffin.job import GriffinJob, GriffinMeasure, GriffinOptions, load, parse
from ground.profiling.griffin.sources import open_source
from ground.profiling.summary import NUMERIC
from ground.profiling.table_profile import profile
from ground.tables import Source

Metric = dict[str, Any]

_NUMERIC_ONLY = ("avg_col_len", "min", "max", "avg", "variance", "std_dev", "kurtosis")
_ANY_TYPE = ("total", "null_count", "min_col_len", "max_col_len")
_SPARK_TYPES = {"integer": "bigint", "float": "double", "list": "array"}


@dataclass(frozen=True, slots=True)
class GriffinRun:
    metrics: tuple[Metric, ...]
    """One document for each profiling measure, as Griffin's sinks write it."""
    skipped: tuple[str, ...]
    """The names of the measures of other types, which were not run."""


def run_griffin(
    config: str | os.PathLike[str] | Mapping[str, Any], source: Source | None = None
) -> GriffinRun:
    """Run the profiling measures of a Griffin job: the path of its JSON file, or its content.

    `source`, if given, is profiled in place of the job's own data sources.
    Raises Invalid for a job that cannot be run as it is written, and as `profile` does.
    """
    job = parse(config if isinstance(config, Mapping) else load(Path(config)), GriffinJob)
    measures = [measure for measure in job.measures if measure.type.lower() == "profiling"]
    if not measures:
        raise Invalid('The Griffin job has no measure of type "profiling", the one Ground runs.')
    now = time.time_ns() // 1_000_000
    metrics = tuple(
        {
            "applicationId": f"ground-{now}",
            "job_name": job.name,
            "tmst": job.timestamp or now,
            "measure_name": measure.name,
            "metrics": _measure(measure, open_source(job, measure) if source is None else source),
            "measure_type": "Profiling",
            "data_source": measure.data_source,
        }
        for measure in measures
    )
    return GriffinRun(metrics, tuple(each.name for each in job.measures if each not in measures))


def _measure(measure: GriffinMeasure, source: Source) -> list[Metric]:
    options = parse(measure.config, GriffinOptions)
    names = [name.strip() for name in options.expr.split(",") if name.strip()]
    result = profile(
        source, columns=names or None, sample=options.dataset_sample, decimals=options.round_scale
    )
    distinct = "approx_distinct_count" if options.approx_distinct_count else "distinct_count"
    return [{column.name: _figures(column, distinct)} for column in result.columns]


def _figures(column: ColumnProfile, distinct: str) -> dict[str, str | None]:
    figures = {"data_type": _spark_type(column), distinct: column.distinct_count}
    figures |= {name: getattr(column, name) for name in _ANY_TYPE}
    numeric = column.data_type in NUMERIC
    figures |= {name: getattr(column, name) if numeric else None for name in _NUMERIC_ONLY}
    return {name: None if figure is None else str(figure) for name, figure in figures.items()}


def _spark_type(column: ColumnProfile) -> str:
    ends = column.min, column.max
    if column.data_type == "integer" and all(
        isinstance(end, int) and -(2**31) <= end < 2**31 for end in ends
    ):
        return "int"
    return _SPARK_TYPES.get(column.data_type, column.data_type)
