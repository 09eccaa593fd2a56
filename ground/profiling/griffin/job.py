"""A Griffin job's JSON, as far as the profiling measure needs it. Other keys are ignored."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ground.model.errors import Invalid, Unreadable

Shape = TypeVar("Shape")


class _Dotted(msgspec.Struct, frozen=True, rename=lambda name: name.replace("_", ".")):
    """Griffin spells `data_source` as `data.source`."""


class GriffinOptions(_Dotted, frozen=True):
    expr: str = ""
    approx_distinct_count: bool = True
    round_scale: int = 3
    dataset_sample: float = 1.0


class GriffinMeasure(_Dotted, frozen=True):
    name: str
    type: str
    data_source: str = ""
    config: dict[str, Any] = {}


class GriffinField(msgspec.Struct, frozen=True):
    name: str


class Files(msgspec.Struct, frozen=True, rename="camel"):
    paths: list[str]
    format: str = "parquet"
    options: dict[str, str | bool] = {}
    schema: list[GriffinField] = []
    skip_on_error: bool = False


class Connector(_Dotted, frozen=True):
    type: str
    config: dict[str, Any] = {}
    pre_proc: list[Any] = []


class DataSource(_Dotted, frozen=True):
    name: str
    connector: Connector | None = None


class GriffinJob(_Dotted, frozen=True):
    measures: list[GriffinMeasure]
    name: str = ""
    timestamp: int = 0
    data_sources: list[DataSource] = []


def load(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Unreadable(f"Cannot read the Griffin job {path}: {error}") from error


def parse(content: object, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(content, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"The Griffin job is not valid: {error}.") from error
