"""Taking in OpenLineage events. One that comes twice, or out of order, does no harm."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from ground.catalog.core.context import Context
from ground.catalog.core.entries import is_read
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.datasets_and_jobs import (
    load_nodes,
    record_datasets,
    record_existence,
    record_job,
)
from ground.catalog.integrations.openlineage.locations import homes
from ground.catalog.integrations.openlineage.parsed_events import ParsedEvent, parse_event
from ground.catalog.integrations.openlineage.runs import record_run
from ground.catalog.lineage.job_lineage import record_job_lineage
from ground.catalog.lineage.linking import link_scripts
from ground.catalog.lineage.run_matching import match_run_to_versions
from ground.catalog.lineage.same_as import members
from ground.catalog.search.indexing import keep_up
from ground.model.codec import convert
from ground.model.errors import Invalid, LimitExceeded
from ground.model.openlineage import Event, Receipt, Refusal, Summary

MAX_EVENTS = 100_000
EVENTS_AT_ONCE = 50  # in one commit: enough to share the wait for the disk, and no long lock


@operation("POST /lineage", "writer", status=201, body="event")
def record_event(ctx: Context, event: Event) -> Receipt:
    """Store an OpenLineage run, job or dataset event. It is on disk when this returns."""
    _store(ctx, [parse_event(event, homes(ctx.settings))])
    return Receipt("success", Summary(received=1, successful=1, failed=0))


@operation("POST /lineage/batch", "writer", body="events")
def record_events(ctx: Context, events: list[Any]) -> Receipt:
    """Store a list of OpenLineage events. One that is not valid is reported, and fails alone."""
    if len(events) > MAX_EVENTS:
        raise LimitExceeded(f"A batch may have at most {MAX_EVENTS:,} events. Send it in parts.")
    known, refusals = homes(ctx.settings), []
    for start in range(0, len(events), EVENTS_AT_ONCE):
        reports = {}
        for index, given in enumerate(events[start : start + EVENTS_AT_ONCE], start):
            try:
                reports[index] = parse_event(convert(given, Event, what="The event"), known)
            except (Invalid, LimitExceeded) as error:
                refusals.append(Refusal(index, str(error)))
        refusals += _store_some(ctx, reports)
    if len(events) > EVENTS_AT_ONCE:
        keep_up(ctx, lag=timedelta())
    summary = Summary(len(events), len(events) - len(refusals), len(refusals))
    in_order = tuple(sorted(refusals, key=lambda refusal: refusal.index))
    return Receipt("partial_success" if refusals else "success", summary, in_order)


def _store_some(ctx: Context, reports: dict[int, ParsedEvent]) -> list[Refusal]:
    """Together if that works, and else one by one, to find those that pass a limit."""
    try:
        _store(ctx, list(reports.values()))
    except LimitExceeded as error:
        if len(reports) == 1:
            return [Refusal(index, str(error)) for index in reports]
        return [no for index in reports for no in _store_some(ctx, {index: reports[index]})]
    return []


def _store(ctx: Context, reports: Sequence[ParsedEvent]) -> None:
    """What follows the commit is safe to repeat, so after a crash a retry finishes it."""

    def plan(tx: Transaction) -> list[tuple[str, datetime]]:
        load_nodes(tx, reports)
        return [pair for report in reports for pair in _record(tx, report)]

    for output, started in dict.fromkeys(ctx.transact(plan)):
        match_run_to_versions(ctx, output, started)
    link_scripts(ctx, "")


def _record(tx: Transaction, report: ParsedEvent) -> list[tuple[str, datetime]]:
    """Returns the outputs of an ended run that a crawl has read, each with when the run began."""
    ids = record_datasets(tx, report)
    for facts in report.alone:
        record_existence(tx, ids[facts.dataset], not facts.dropped, report.moment.order)
    if report.job is None:
        return []
    key, account = record_run(tx, report, record_job(tx, report.job, report.moment), ids)
    record_job_lineage(tx, key, account)
    if account.run_id is None or account.state == "running":
        return []
    if account.completed:
        for id in {**account.outputs, **account.dropped}:
            record_existence(tx, id, not account.dropped.get(id), account.order)
    mains = (members(tx, id)[0] for id in account.outputs)
    return [(id, account.started) for id in mains if is_read(tx.latest(id))]
