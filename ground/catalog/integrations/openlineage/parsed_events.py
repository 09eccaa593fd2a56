"""Validating an event and converting it to Ground's types, before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass

from ground.catalog.core.records.runs import ParentRun
from ground.catalog.integrations.openlineage.facets import DatasetFacts, description_of, read_facets
from ground.catalog.integrations.openlineage.last_write_wins import EventTime
from ground.catalog.integrations.openlineage.locations import NamespaceMapping, name_of, uri_of
from ground.model.credentials import code_without_secrets, without_secrets
from ground.model.errors import Invalid, LimitExceeded
from ground.model.names import checked_name
from ground.model.observation import Code
from ground.model.openlineage import Event, EventJob, EventRun, EventType, Identifier

MAX_DATASETS = 10_000
MAX_ERROR_CHARACTERS = 2000  # a message can have a whole query plan in it


@dataclass(frozen=True, slots=True)
class DatasetAddress:
    """A dataset's `NAMESPACE:NAME`, and its URI if that is known."""

    name: str
    uri: str | None


@dataclass(frozen=True, slots=True)
class ParsedJob:
    name: str
    description: str | None
    sql: Code | None


@dataclass(frozen=True, slots=True)
class ParsedEvent:
    """A validated event.

    `standalone` has the dataset of an event with no job. `addresses` has every dataset that the
    event names, in its facets too.
    """

    event_time: EventTime
    type: EventType | None
    job: ParsedJob | None
    run_id: str | None
    parent: ParentRun | None
    error: str | None
    inputs: tuple[DatasetFacts, ...]
    outputs: tuple[DatasetFacts, ...]
    standalone: tuple[DatasetFacts, ...]
    addresses: dict[Identifier, DatasetAddress]


def parse_event(event: Event, mappings: Sequence[NamespaceMapping]) -> ParsedEvent:
    """Raises Invalid, or LimitExceeded."""
    if event.job is None and (event.dataset is None or event.run or event.inputs or event.outputs):
        raise Invalid("An event needs a job, or else nothing but a dataset.")
    inputs, outputs, standalone = (
        tuple(map(read_facets, datasets or ()))
        for datasets in (event.inputs, event.outputs, event.dataset and [event.dataset])
    )
    named = dict.fromkeys(
        dataset
        for facts in (*inputs, *outputs, *standalone)
        for dataset in (facts.dataset, *facts.symlinks)
    )
    named.update((source, None) for facts in outputs for source, _ in facts.column_edges)
    if len(named) > MAX_DATASETS:
        raise LimitExceeded(f"An event may name at most {MAX_DATASETS:,} datasets.")
    return ParsedEvent(
        EventTime.of(event),
        event.event_type,
        _job(event.job) if event.job else None,
        checked_name(event.run.run_id, "runId") if event.run else None,
        _parent(event.run) if event.run else None,
        _error(event.run) if event.run else None,
        inputs,
        outputs,
        standalone,
        {dataset: DatasetAddress(name_of(dataset), uri_of(dataset, mappings)) for dataset in named},
    )


def _job(job: EventJob) -> ParsedJob:
    sql, documentation = (job.facets.sql, job.facets.documentation) if job.facets else (None, None)
    code = Code(code_without_secrets(sql.query), "sql", sql.dialect) if sql and sql.query else None
    return ParsedJob(name_of(job), description_of(documentation), code)


def _parent(run: EventRun) -> ParentRun | None:
    facet = run.facets and (run.facets.parent or run.facets.parent_run)
    if not facet:
        return None
    return ParentRun(
        name_of(facet.job) if facet.job else None, facet.run.run_id if facet.run else None
    )


def _error(run: EventRun) -> str | None:
    message = run.facets and run.facets.error_message and run.facets.error_message.message
    return without_secrets(message)[:MAX_ERROR_CHARACTERS] if message else None
