"""A run is the sum of its events. Each is a node, with a version for each state that it was in."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import get_args

from ground.catalog.core.records.runs import RUN_RECORDS, RUN_TIMELINES, RunRecord
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.datasets_and_jobs import runs_sql
from ground.catalog.integrations.openlineage.facets import Facts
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
    tx: Transaction, report: ParsedEvent, job: Draft, ids: Mapping[Identifier, str]
) -> tuple[str, RunRecord]:
    """Add an event to its run's account. Returns the account, after its key."""
    moment = report.moment
    key = f"{job.item}\n{report.run_id or moment.order}"
    account = tx.get(RUN_RECORDS, key) or RunRecord(
        job.item, report.run_id, moment.time, moment.time
    )
    listed = _timeline_keys(key, account) if account.node else set()
    before = account.state, account.started, account.parent

    _add(account, report, ids)
    if report.job and runs_sql(job, report.job) and account.sql == report.job.sql:
        account.job_version = account.job_version or content_version(job)
    if report.run_id is not None:
        if account.node is None or before != (account.state, account.started, account.parent):
            account.node = _version_node(tx, account)
        now_listed = _timeline_keys(key, account)
        for gone in listed - now_listed:
            tx.delete(RUN_TIMELINES, gone)
        for new in now_listed - listed:
            tx.put(RUN_TIMELINES, new, key)
    tx.put(RUN_RECORDS, key, account)
    return key, account


def _add(account: RunRecord, report: ParsedEvent, ids: Mapping[Identifier, str]) -> None:
    """Each step here gives the same result in any order, and when it is repeated."""
    order, stamps = report.moment.order, LastWriteWins(account.stamps)
    state = _STATES.get(report.type, "running") if report.run_id else "complete"
    account.state = max(account.state, state, key=_PRECEDENCE.index)
    account.completed |= state == "complete"
    account.started = min(account.started, report.moment.time)
    account.updated = max(account.updated, report.moment.time)
    account.order = max(account.order, order)
    sql = report.job.sql if report.job else None
    if stamps.accept("sql", sql, order) and sql != account.sql:
        account.sql, account.job_version = sql, None
    if stamps.accept("parent", report.parent, order):
        account.parent = report.parent
    if stamps.accept("error", report.error, order):
        account.error = report.error

    for facts in report.inputs:
        account.inputs[ids[facts.dataset]] = facts.dataset.name
    for facts in report.outputs:
        id = ids[facts.dataset]
        account.outputs[id] = facts.dataset.name
        if stamps.accept(f"links {id}", facts.ways or None, order):
            account.links[id] = _by_source(facts, ids)
        if stamps.accept(f"dropped {id}", facts.dropped, order):
            account.dropped[id] = bool(facts.dropped)
        if facts.renamed_from:
            account.dropped[ids[facts.renamed_from]] = True
    for facts in (*report.inputs, *report.outputs):
        id = ids[facts.dataset]
        if facts.rows is not None and stamps.accept(f"rows {id}", facts.rows, order):
            account.rows[id] = facts.rows
        if facts.assertions and stamps.accept(f"assertions {id}", facts.assertions, order):
            account.assertions[id] = facts.assertions
    account.stamps = stamps.known


def _by_source(facts: Facts, ids: Mapping[Identifier, str]) -> dict[str, list[Link]]:
    links: dict[str, list[Link]] = {}
    for source, link in dict.fromkeys(facts.ways):
        links.setdefault(ids[source], []).append(link)
    return links


def _version_node(tx: Transaction, account: RunRecord) -> str:
    id = account.node or tx.create("node", f"run:{account.run_id}:{account.job}", RUN).id
    tags = {
        VIA: account.job,
        RUN_STATE: account.state,
        "ground.started": account.started,
        "ground.ended": account.ended,
        "ground.parent_run": account.parent.run_id if account.parent else None,
    }
    tx.add(id, {key: value for key, value in tags.items() if value is not None})
    return id


def _timeline_keys(key: str, account: RunRecord) -> set[str]:
    time_left = (_END_OF_TIME - account.started) // timedelta(microseconds=1)
    ids = (account.job, *account.outputs, *account.assertions)
    return {f"{id}\n{time_left:018}\n{key}" for id in ids}
