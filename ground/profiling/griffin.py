"""Apache Griffin's profiling measure: read a job's JSON, and write metrics as Griffin does."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ground.model.errors import Invalid, NotFound, Unreadable
from ground.model.layout import Layout
from ground.model.profile import ColumnProfile
from ground.profiling.summary import NUMERIC
from ground.profiling.table_profile import profile
from ground.tables import Source, Table, open_table
from ground.tables.table import with_names

Schema = TypeVar("Schema")
Metric = dict[str, Any]

_NUMERIC_ONLY = ("avg_col_len", "min", "max", "avg", "variance", "std_dev", "kurtosis")
_ANY_TYPE = ("total", "null_count", "min_col_len", "max_col_len")
_SPARK_TYPES = {"integer": "bigint", "float": "double", "list": "array"}


class _Dotted(msgspec.Struct, frozen=True, rename=lambda name: name.replace("_", ".")):
    """Griffin writes `data_source` as `data.source`."""


class _Options(_Dotted, frozen=True):
    expr: str = ""
    approx_distinct_count: bool = True
    round_scale: int = 3
    dataset_sample: float = 1.0


class _Measure(_Dotted, frozen=True):
    name: str
    type: str
    data_source: str = ""
    config: dict[str, Any] = {}


class _Field(msgspec.Struct, frozen=True):
    name: str


class _FileConfig(msgspec.Struct, frozen=True, rename="camel"):
    paths: list[str]
    format: str = "parquet"
    options: dict[str, str | bool] = {}
    schema: list[_Field] = []
    skip_on_error: bool = False


class _Connector(_Dotted, frozen=True):
    type: str
    config: dict[str, Any] = {}
    pre_proc: list[Any] = []


class _DataSource(_Dotted, frozen=True):
    name: str
    connector: _Connector | None = None


class _Job(_Dotted, frozen=True):
    measures: list[_Measure]
    name: str = ""
    timestamp: int = 0
    data_sources: list[_DataSource] = []


def _load_job(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Unreadable(f"Cannot read the Griffin job {path}: {error}") from error


def _parse(content: object, schema: type[Schema]) -> Schema:
    try:
        return msgspec.convert(content, schema, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"The Griffin job is not valid: {error}.") from error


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
    job = _parse(config if isinstance(config, Mapping) else _load_job(Path(config)), _Job)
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
            "metrics": _measure(measure, _open_source(job, measure) if source is None else source),
            "measure_type": "Profiling",
            "data_source": measure.data_source,
        }
        for measure in measures
    )
    return GriffinRun(metrics, tuple(each.name for each in job.measures if each not in measures))


def _measure(measure: _Measure, source: Source) -> list[Metric]:
    options = _parse(measure.config, _Options)
    names = [name.strip() for name in options.expr.split(",") if name.strip()]
    result = profile(
        source, columns=names or None, sample=options.dataset_sample, decimals=options.round_scale
    )
    distinct = "approx_distinct_count" if options.approx_distinct_count else "distinct_count"
    return [{column.name: _column_metrics(column, distinct)} for column in result.columns]


def _column_metrics(column: ColumnProfile, distinct: str) -> dict[str, str | None]:
    metrics = {"data_type": _spark_type(column), distinct: column.distinct_count}
    metrics |= {name: getattr(column, name) for name in _ANY_TYPE}
    numeric = column.data_type in NUMERIC
    metrics |= {name: getattr(column, name) if numeric else None for name in _NUMERIC_ONLY}
    return {name: None if value is None else str(value) for name, value in metrics.items()}


def _spark_type(column: ColumnProfile) -> str:
    ends = column.min, column.max
    if column.data_type == "integer" and all(
        isinstance(end, int) and -(2**31) <= end < 2**31 for end in ends
    ):
        return "int"
    return _SPARK_TYPES.get(column.data_type, column.data_type)


def _open_source(job: _Job, measure: _Measure) -> Table:
    name = measure.data_source
    connector = next((each.connector for each in job.data_sources if each.name == name), None)
    if connector is None:
        problem = "is not in the job"
    elif connector.type.lower() != "file":
        problem = f'has a connector of type "{connector.type}", and Ground reads only "file"'
    elif connector.pre_proc:
        problem = "has pre.proc steps, which are Spark SQL"
    else:
        return _open_files(_parse(connector.config, _FileConfig))
    raise Invalid(f'The data source "{name}" {problem}. Give the table to profile beside the job.')


def _open_files(files: _FileConfig) -> Table:
    """The rows of all the connector's files, one file after another."""
    tables = [_named(open_table(path, layout=_layout(files)), files) for path in _paths(files)]
    if not tables:
        raise NotFound(f"There is no file to profile in: {', '.join(files.paths)}.")
    if any(table.schema != tables[0].schema for table in tables):
        raise Invalid(f"The files in {', '.join(files.paths)} do not all have the same columns.")
    return replace(tables[0], scan=lambda names: (b for t in tables for b in t.batches(names)))


def _paths(files: _FileConfig) -> Iterator[str]:
    """As Spark lists them: a folder stands for its files, but for markers such as _SUCCESS."""
    for given in files.paths:
        path = Path(given.removeprefix("file://"))
        if path.is_dir():
            yield from map(str, sorted(filter(Path.is_file, path.glob("[!._]*"))))
        elif "://" in given.removeprefix("file://") or path.exists() or not files.skip_on_error:
            yield given


def _layout(files: _FileConfig) -> Layout:
    options = {name.lower(): str(value) for name, value in files.options.items()}
    header = options.get("header", "false" if files.schema else None)
    tab = "\t" if files.format.lower() == "tsv" else None
    return Layout(
        encoding=options.get("encoding"),
        delimiter=options.get("sep", options.get("delimiter", tab)),
        quote=options.get("quote"),
        header=None if header is None else header.lower() == "true",
    )


def _named(table: Table, files: _FileConfig) -> Table:
    """A delimited file under the names of the connector's schema, if it has one."""
    if not files.schema or files.format.lower() not in ("csv", "tsv"):
        return table
    if len(files.schema) != len(table.schema):
        raise Invalid(
            f"The job's schema has {len(files.schema)} columns, and its file {len(table.schema)}."
        )
    return with_names(table, [field.name for field in files.schema])
