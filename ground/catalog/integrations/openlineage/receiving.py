"""Receiving OpenLineage events. Duplicates and events out of order do no harm."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from more_itertools import chunked

from ground.catalog.causes.review import review_causes
from ground.catalog.core.context import Context
from ground.catalog.core.entries import is_read
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.checks import report_run
from ground.catalog.integrations.openlineage.datasets_and_jobs import (
    load_nodes,
    record_datasets,
    record_existence,
    record_job,
)
from ground.catalog.integrations.openlineage.locations import namespace_mappings
from ground.catalog.integrations.openlineage.parsed_events import ParsedEvent, parse_event
from ground.catalog.integrations.openlineage.runs import record_run
from ground.catalog.lineage.job_lineage import record_job_lineage
from ground.catalog.lineage.linking import link_scripts
from ground.catalog.lineage.run_matching import match_run_to_versions
from ground.catalog.lineage.same_as import members
from ground.catalog.search.indexing import index_if_lagging
from ground.model.codec import convert
from ground.model.errors import Invalid, LimitExceeded
from ground.model.openlineage import BatchResponse, BatchSummary, Event, FailedEvent

MAX_EVENTS = 100_000
EVENTS_PER_COMMIT = 50  # enough to share a disk sync, and few enough to keep the write lock short


@dataclass(slots=True)
class _FollowUp:
    """What is left to do after a commit. `outputs` are crawled ones, each with its run's start."""

    outputs: list[tuple[str, datetime]] = field(default_factory=list)
    has_changed_checks: bool = False


@operation("POST /lineage", "writer", status=201, body="event")
def record_event(ctx: Context, event: Event) -> BatchResponse:
    """Store an OpenLineage run, job or dataset event. It is on disk when this returns."""
    _store(ctx, [parse_event(event, namespace_mappings(ctx.settings))])
    return BatchResponse("success", BatchSummary(received=1, successful=1, failed=0))


@operation("POST /lineage/batch", "writer", body="events")
def record_events(ctx: Context, events: list[Any]) -> BatchResponse:
    """Store a list of OpenLineage events. One that is not valid is reported, and fails alone."""
    if len(events) > MAX_EVENTS:
        raise LimitExceeded(f"A batch may have at most {MAX_EVENTS:,} events. Send it in parts.")
    mappings, rejected = namespace_mappings(ctx.settings), []
    for batch in chunked(enumerate(events), EVENTS_PER_COMMIT):
        parsed = {}
        for index, given in batch:
            try:
                parsed[index] = parse_event(convert(given, Event, what="The event"), mappings)
            except (Invalid, LimitExceeded) as error:
                rejected.append(FailedEvent(index, str(error)))
        rejected += _store_or_reject(ctx, parsed)
    if len(events) > EVENTS_PER_COMMIT:
        index_if_lagging(ctx, lag=timedelta())
    summary = BatchSummary(len(events), len(events) - len(rejected), len(rejected))
    in_order = tuple(sorted(rejected, key=lambda refusal: refusal.index))
    return BatchResponse("partial_success" if rejected else "success", summary, in_order)


def _store_or_reject(ctx: Context, parsed: dict[int, ParsedEvent]) -> list[FailedEvent]:
    """Store events in one commit or, if that passes a limit, one by one to find the cause."""
    try:
        _store(ctx, list(parsed.values()))
    except LimitExceeded as error:
        if len(parsed) == 1:
            return [FailedEvent(index, str(error)) for index in parsed]
        return [each for i in parsed for each in _store_or_reject(ctx, {i: parsed[i]})]
    return []


def _store(ctx: Context, parsed: Sequence[ParsedEvent]) -> None:
    """Commit events, then link them. Linking is idempotent, so a retry finishes after a crash."""

    def plan(tx: Transaction) -> _FollowUp:
        load_nodes(tx, parsed)
        follow_up = _FollowUp()
        for event in parsed:
            _record_event(tx, event, follow_up)
        return follow_up

    follow_up = ctx.transact(plan)
    for output, started in dict.fromkeys(follow_up.outputs):
        match_run_to_versions(ctx, output, started)
    link_scripts(ctx, "")
    if follow_up.has_changed_checks:
        review_causes(ctx)


def _record_event(tx: Transaction, event: ParsedEvent, follow_up: _FollowUp) -> None:
    ids = record_datasets(tx, event)
    for facts in event.standalone:
        record_existence(tx, ids[facts.dataset], not facts.dropped, event.event_time.order)
    if event.job is None:
        return
    key, run = record_run(tx, event, record_job(tx, event.job, event.event_time), ids)
    record_job_lineage(tx, key, run)
    has_begun_streaming = run.first_heartbeat == event.event_time.order
    if run.run_id is None or (run.state == "running" and not has_begun_streaming):
        return
    follow_up.has_changed_checks |= report_run(tx, run)
    if run.completed:
        for id in {**run.outputs, **run.dropped}:
            record_existence(tx, id, not run.dropped.get(id), run.order)
    primaries = (members(tx, id)[0] for id in run.outputs)
    follow_up.outputs += [(id, run.started) for id in primaries if is_read(tx.latest(id))]
