"""Merging events into runs. A run is a node, with a version for each state that it was in."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import get_args

from ground.catalog.core.records.runs import RUN_RECORDS, RUN_TIMELINES, RunRecord
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.datasets_and_jobs import runs_sql
from ground.catalog.integrations.openlineage.facets import DatasetFacts
from ground.catalog.integrations.openlineage.last_write_wins import LastWriteWins
from ground.catalog.integrations.openlineage.parsed_events import ParsedEvent
from ground.model.dataset import content_version
from ground.model.graph import Draft
from ground.model.lineage import RUN_STATE, VIA, Link
from ground.model.openlineage import Identifier
from ground.model.run import RunState

RUN = "ground.run"

_STATES: dict[str | None, RunState] = {"COMPLETE": "complete", "ABORT": "aborted", "FAIL": "failed"}
_PRECEDENCE = get_args(RunState)
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


def record_run(
    tx: Transaction, event: ParsedEvent, job: Draft, ids: Mapping[Identifier, str]
) -> tuple[str, RunRecord]:
    """Merge an event into the record of its run. Returns the record's key, and the record."""
    time = event.event_time.time
    key = f"{job.item}\n{event.run_id or event.event_time.order}"
    run = tx.get(RUN_RECORDS, key) or RunRecord(job.item, event.run_id, time, time)
    old_keys = timeline_keys(key, run) if run.node else set()
    before = run.state, run.started, run.parent

    _merge_event(run, event, ids)
    if event.job and runs_sql(job, event.job) and run.sql == event.job.sql:
        run.job_version = run.job_version or content_version(job)
    if event.run_id is not None:
        if run.node is None or before != (run.state, run.started, run.parent):
            run.node = _version_node(tx, run)
        new_keys = timeline_keys(key, run)
        for gone in old_keys - new_keys:
            tx.delete(RUN_TIMELINES, gone)
        for new in new_keys - old_keys:
            tx.put(RUN_TIMELINES, new, key)
    tx.put(RUN_RECORDS, key, run)
    return key, run


def _merge_event(run: RunRecord, event: ParsedEvent, ids: Mapping[Identifier, str]) -> None:
    """Each update is idempotent and commutative, so events may repeat or come in any order."""
    order, facet_times = event.event_time.order, LastWriteWins(run.stamps)
    state = _STATES.get(event.type, "running") if event.run_id else "complete"
    run.state = max(run.state, state, key=_PRECEDENCE.index)
    run.completed |= state == "complete"
    run.started = min(run.started, event.event_time.time)
    run.updated = max(run.updated, event.event_time.time)
    run.order = max(run.order, order)
    if event.type == "RUNNING":
        run.first_heartbeat = min(run.first_heartbeat or order, order)
    sql = event.job.sql if event.job else None
    if facet_times.accept("sql", sql, order) and sql != run.sql:
        run.sql, run.job_version = sql, None
    if facet_times.accept("parent", event.parent, order):
        run.parent = event.parent
    if facet_times.accept("error", event.error, order):
        run.error = event.error

    for facts in event.inputs:
        run.inputs[ids[facts.dataset]] = facts.dataset.name
    for facts in event.outputs:
        id = ids[facts.dataset]
        run.outputs[id] = facts.dataset.name
        if facet_times.accept(f"links {id}", facts.column_edges or None, order):
            run.links[id] = _links_by_source(facts, ids)
        if facet_times.accept(f"dropped {id}", facts.dropped, order):
            run.dropped[id] = bool(facts.dropped)
        if facts.renamed_from:
            run.dropped[ids[facts.renamed_from]] = True
    for facts in (*event.inputs, *event.outputs):
        id = ids[facts.dataset]
        if facts.rows is not None and facet_times.accept(f"rows {id}", facts.rows, order):
            run.rows[id] = facts.rows
        if facts.assertions and facet_times.accept(f"assertions {id}", facts.assertions, order):
            run.assertions[id] = facts.assertions
    run.stamps = facet_times.timestamps


def _links_by_source(facts: DatasetFacts, ids: Mapping[Identifier, str]) -> dict[str, list[Link]]:
    links: dict[str, list[Link]] = {}
    for source, link in dict.fromkeys(facts.column_edges):
        links.setdefault(ids[source], []).append(link)
    return links


def _version_node(tx: Transaction, run: RunRecord) -> str:
    id = run.node or tx.create("node", f"run:{run.run_id}:{run.job}", RUN).id
    tags = {
        VIA: run.job,
        RUN_STATE: run.state,
        "ground.started": run.started,
        "ground.ended": run.ended,
        "ground.parent_run": run.parent.run_id if run.parent else None,
    }
    tx.add(id, {key: value for key, value in tags.items() if value is not None})
    return id


def timeline_keys(key: str, run: RunRecord) -> set[str]:
    """Keys that list the run under its job and its datasets, newest first."""
    time_left = (_END_OF_TIME - run.started) // timedelta(microseconds=1)
    ids = (run.job, *run.outputs, *run.assertions)
    return {f"{id}\n{time_left:018}\n{key}" for id in ids}
