"""The parts of an OpenLineage event that Ground reads. Any other field or facet is ignored.

Producers omit many required fields, or send them as null, so almost all are optional here.
"""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

EventType = Literal["START", "RUNNING", "OTHER", "COMPLETE", "ABORT", "FAIL"]  # in a run's order


class _Json(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A struct, since the keys of a dataclass cannot be renamed."""


class Identifier(_Json, frozen=True):
    """A dataset or a job."""

    namespace: str
    name: str


class SchemaField(_Json, frozen=True):
    name: str
    type: str | None = None
    fields: "tuple[SchemaField, ...] | None" = None


class SchemaFacet(_Json, frozen=True):
    fields: tuple[SchemaField, ...] | None = None


class Transformation(_Json, frozen=True):
    type: str | None = None
    subtype: str | None = None
    description: str | None = None


class InputField(Identifier, frozen=True):
    field: str
    transformations: tuple[Transformation, ...] | None = None


class FieldLineage(_Json, frozen=True):
    input_fields: tuple[InputField, ...] | None = None
    transformation_type: str | None = None
    transformation_description: str | None = None


class ColumnLineageFacet(_Json, frozen=True):
    """`dataset` has the fields that affect every row."""

    fields: dict[str, FieldLineage] | None = None
    dataset: tuple[InputField, ...] | None = None


class SymlinksFacet(_Json, frozen=True):
    identifiers: tuple[Identifier, ...] | None = None


class LifecycleFacet(_Json, frozen=True):
    lifecycle_state_change: str | None = None
    previous_identifier: Identifier | None = None


class DocumentationFacet(_Json, frozen=True):
    description: str | None = None


class Assertion(_Json, frozen=True):
    assertion: str
    success: bool
    column: str | None = None


class AssertionsFacet(_Json, frozen=True):
    assertions: tuple[Assertion, ...] | None = None


class StatisticsFacet(_Json, frozen=True):
    row_count: int | None = None


class DatasetFacets(_Json, frozen=True):
    schema: SchemaFacet | None = None
    column_lineage: ColumnLineageFacet | None = None
    symlinks: SymlinksFacet | None = None
    lifecycle_state_change: LifecycleFacet | None = None
    documentation: DocumentationFacet | None = None
    data_quality_assertions: AssertionsFacet | None = None
    data_quality_metrics: StatisticsFacet | None = None
    output_statistics: StatisticsFacet | None = None


class EventDataset(Identifier, frozen=True):
    facets: DatasetFacets | None = None
    input_facets: DatasetFacets | None = None
    output_facets: DatasetFacets | None = None


class SqlFacet(_Json, frozen=True):
    query: str | None = None
    dialect: str | None = None


class JobFacets(_Json, frozen=True):
    sql: SqlFacet | None = None
    documentation: DocumentationFacet | None = None


class EventJob(Identifier, frozen=True):
    facets: JobFacets | None = None


class RunIdentifier(_Json, frozen=True):
    run_id: str


class ParentFacet(_Json, frozen=True):
    run: RunIdentifier | None = None
    job: Identifier | None = None


class ErrorFacet(_Json, frozen=True):
    message: str | None = None


class RunFacets(_Json, frozen=True):
    parent: ParentFacet | None = None
    parent_run: ParentFacet | None = None  # as older Airflow and Spark name it
    error_message: ErrorFacet | None = None


class EventRun(RunIdentifier, frozen=True):
    facets: RunFacets | None = None


class Event(_Json, frozen=True):
    """A run event has a run and a job; a job event only a job; a dataset event only a dataset."""

    event_time: str
    event_type: EventType | None = None
    run: EventRun | None = None
    job: EventJob | None = None
    inputs: tuple[EventDataset, ...] | None = None
    outputs: tuple[EventDataset, ...] | None = None
    dataset: EventDataset | None = None


@dataclass(frozen=True, slots=True)
class FailedEvent:
    """An event of a batch that was not stored. `index` counts from zero."""

    index: int
    reason: str
    retriable: bool = False


@dataclass(frozen=True, slots=True)
class BatchSummary:
    received: int
    successful: int
    failed: int


@dataclass(frozen=True, slots=True)
class BatchResponse:
    """The response to a batch of events. All but `failed_events` are stored durably."""

    status: Literal["success", "partial_success"]
    summary: BatchSummary
    failed_events: tuple[FailedEvent, ...] = ()
