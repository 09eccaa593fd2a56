"""Reading the runs of jobs."""

from collections.abc import Iterator
from heapq import merge
from itertools import groupby, islice

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of
from ground.catalog.core.operation import operation
from ground.catalog.core.records.runs import RUN_RECORDS, RUN_TIMELINES, ParentRun, RunRecord
from ground.catalog.lineage.same_as import groups
from ground.catalog.metamodel.items import locate
from ground.model.page import Limit, Page, cursor_offset, page_of
from ground.model.run import Check, Run
from ground.storage.ports import GraphStore


def run_records_of(store: GraphStore, id: str) -> Iterator[RunRecord]:
    """The runs of a job, or those that wrote or tested a dataset, the last to start first."""

    def timeline(member: str) -> Iterator[tuple[str, str]]:
        return (
            (at.removeprefix(member), key) for at, key in RUN_TIMELINES.scan(store, f"{member}\n")
        )

    for (_, key), _ in groupby(merge(*map(timeline, groups(store, [id])[id]))):
        if record := RUN_RECORDS.get(store, key):
            yield record


def recent_runs(store: GraphStore, id: str) -> Iterator[Run]:
    """The same runs, as users see them. They are read one by one, so stop when you have enough."""
    return (_describe_run(store, record) for record in run_records_of(store, id))


@operation("GET /datasets/{name}/runs", also="/jobs/{name}/runs")
def runs(ctx: Context, name: str, limit: Limit = 20, cursor: str | None = None) -> Page[Run]:
    """The runs of a job, or those that wrote or tested a dataset, the last to start first."""
    every = run_records_of(ctx.store, locate(ctx.store, name).id)
    page = page_of(list(islice(every, cursor_offset(cursor) + limit + 1)), limit, cursor)
    return Page((_describe_run(ctx.store, record) for record in page), page.next)


def _describe_run(store: GraphStore, record: RunRecord) -> Run:
    joined = groups(store, {record.job, *record.inputs, *record.outputs})
    known = names_of(store, {group[0] for group in joined.values()})
    names = {id: known[group[0]] for id, group in joined.items()}
    parent = record.parent or ParentRun()
    return Run(
        id=record.node or "",
        run_id=record.run_id or "",
        job=names[record.job],
        job_id=record.job,
        state=record.state,
        started=record.started,
        ended=record.ended,
        inputs=tuple(sorted({names[id] for id in record.inputs})),
        outputs=tuple(sorted({names[id] for id in record.outputs})),
        rows={names[id]: rows for id, rows in record.rows.items()},
        checks=tuple(
            Check(names[id], test.assertion, test.success, test.column)
            for id in sorted(record.assertions, key=names.__getitem__)
            for test in record.assertions[id]
        ),
        error=record.error,
        parent_job=parent.job,
        parent_run_id=parent.run_id,
    )
