"""Matching a crawled version to the run that wrote it, and to the input versions that it read.

Blame needs this, but OpenLineage events name no versions, so times decide. The result is the same
whether the event or the crawl came first.

If the source dates its data, as files do:
- The output was written by the run during which it was modified, give or take CLOCK_SKEW.
- Each input was the last version modified before the output, and by the run's last event.

If it does not, as in most databases:
- The output was written by the last complete run, if that ended after the previous version was
  crawled and before this one was.
- Each input was the version that was current at the end of the crawl that saw the output, unless a
  later run wrote that version.

A run that sends RUNNING events is writing from its start until it ends, or its job starts again.

If no run fits, nothing is recorded, and blame says "unknown". So inputs in another source should be
crawled before their outputs, and the producers' clocks must be right.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice, pairwise, takewhile

from ground.catalog.core.context import Context
from ground.catalog.core.entries import content_history, modified
from ground.catalog.core.records.lineage import UNLINKED
from ground.catalog.core.records.runs import CRAWL_ENDS, JOB_OUTPUTS, RunRecord
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.edges import VersionRef, edge_key, put_edge
from ground.catalog.lineage.job_lineage import inputs_by_output, restore_job_lineage
from ground.catalog.lineage.runs import run_records_of
from ground.catalog.lineage.same_as import groups
from ground.model.graph import Version
from ground.model.lineage import RECORDS_RUN, RUN_STATE, VIA_VERSION
from ground.storage.ports import GraphStore

CLOCK_SKEW = timedelta(seconds=2)  # a producer's clock may differ, and a store may drop fractions
MAX_LOOK_BACK = 100  # versions of a dataset, or runs that wrote it


@dataclass(frozen=True, slots=True)
class CrawledVersion:
    """A version with new data, and the time at which the `previous` data was crawled."""

    version: Version
    previous: datetime | None


def match_crawl_to_runs(ctx: Context, source: str) -> None:
    """Pair what a crawl has just brought with the runs that are already known."""
    store = ctx.store
    arrived = [key.rpartition("\n")[2] for key, _ in UNLINKED.scan(store, f"{source}\n")]
    if not arrived:
        return
    end = store.last_commit()
    ctx.transact(lambda tx: tx.put(CRAWL_ENDS, _sortable(end), end))
    if next(JOB_OUTPUTS.scan(store), None):
        for id in sorted({*arrived, *_outputs_of(store, arrived)}):
            ctx.transact(partial(_match_versions, list(islice(_crawled_versions(store, id), 1))))


def match_run_to_versions(ctx: Context, output: str, started: datetime) -> None:
    """Pair a run that has just been reported with the versions that were crawled since it began."""
    since = takewhile(
        lambda crawled: crawled.version.time >= started, _crawled_versions(ctx.store, output)
    )
    ctx.transact(partial(_match_versions, list(since)[::-1]))


def _outputs_of(store: GraphStore, inputs: list[str]) -> set[str]:
    """The outputs that runs make from these, since an input may be crawled after its output."""
    joined = {member for group in groups(store, inputs).values() for member in group}
    edges = store.edges("lineage_edge", "source", joined)
    outputs = {edge.target for edge, head in edges if edge.target and RUN_STATE in head.tags}
    return {group[0] for group in groups(store, outputs).values()}


def _crawled_versions(store: GraphStore, id: str) -> Iterator[CrawledVersion]:
    """A dataset's recent contents, newest first."""
    versions = chain(content_history(store, id), [None])
    for version, before in islice(pairwise(versions), MAX_LOOK_BACK):
        if version:
            yield CrawledVersion(version, before.time if before else None)


def _producing_run(store: GraphStore, crawled: CrawledVersion) -> RunRecord | None:
    """The run that wrote a version, by the rule in the module's docstring."""
    made = crawled.version
    names = set(groups(store, [made.item])[made.item])
    runs: Iterable[RunRecord] = (
        run
        for run in islice(run_records_of(store, made.item), MAX_LOOK_BACK)
        if run.started <= made.time and not names.isdisjoint(run.outputs)
    )
    runs = _without_superseded_streams(runs)
    if written := modified(made):
        near = [run for run in runs if _was_running(run, written, CLOCK_SKEW)]
        exactly = [run for run in near if _was_running(run, written, timedelta(0))]
        return next(iter(exactly or near), None)
    for run in runs:
        if run.is_streaming:
            return run
        if run.ended is None or run.ended > made.time:
            return None  # the crawl may have read it half written
        if run.state == "complete":
            return run if crawled.previous is None or run.ended > crawled.previous else None
    return None


def _without_superseded_streams(runs: Iterable[RunRecord]) -> Iterator[RunRecord]:
    """`runs` are newest first."""
    jobs: set[str] = set()
    for run in runs:
        if not (run.is_streaming and run.job in jobs):
            yield run
        jobs.add(run.job)


def _was_running(run: RunRecord, time: datetime, slack: timedelta) -> bool:
    if run.is_streaming:
        return run.started - time <= slack
    return run.ended is not None and run.started - time <= slack and time - run.ended <= slack


def _match_versions(versions: list[CrawledVersion], tx: Transaction) -> None:
    for crawled in versions:
        if (run := _producing_run(tx.store, crawled)) and (
            written := _record_inputs(tx, run, crawled.version)
        ):
            restore_job_lineage(tx, run.job, crawled.version.item, written)


def _record_inputs(tx: Transaction, run: RunRecord, made: Version) -> set[str]:
    """Record which input versions produced `made`. Returns the edges that changed."""
    store = tx.store
    target, via = VersionRef(made.item, made.id), VersionRef(run.job, run.job_version)
    recorded = {
        edge.item: (edge.source.first if edge.source else None, edge.tags.get(VIA_VERSION))
        for edge in store.edge_versions("target", [made.id])
        if edge.tags.get(RECORDS_RUN)
    }
    inputs, written = inputs_by_output(run), set()
    for output in groups(store, [made.item])[made.item]:
        for source, links in inputs.get(output, {}).items():
            read = _version_read(store, groups(store, [source])[source][0], run, made)
            edge = tx.find("lineage_edge", edge_key(read.id, made.item, run.job))
            if edge is None or recorded.get(edge.id) != (read.version, via.version):
                state = {RUN_STATE: run.state}
                written.add(
                    put_edge(tx, read, target, via, "observed", links, fed=True, more=state)
                )
    return written


def _version_read(store: GraphStore, id: str, run: RunRecord, made: Version) -> VersionRef:
    """The version of an input that a run read, by the rule in the module's docstring.

    If every version is too new, the oldest is a guess, and is also given as `other`.
    """
    until = made.time if run.is_streaming else run.updated
    deadline, later = min(until, modified(made) or until), None
    for crawled in _crawled_versions(store, id):
        version = crawled.version
        if version.id == made.id:  # an incremental job reads what it wrote the time before
            continue
        if (changed := _written_at(store, crawled)) is None:
            if _seen_in_time(store, version, made):
                return VersionRef(id, version.id, later)
        elif changed <= deadline:
            return VersionRef(id, version.id, later)
        else:
            later = version.id
    return VersionRef(id, later, later)


def _written_at(store: GraphStore, crawled: CrawledVersion) -> datetime | None:
    if time := modified(crawled.version):
        return time
    run = _producing_run(store, crawled)
    return run.ended if run else None


def _seen_in_time(store: GraphStore, version: Version, made: Version) -> bool:
    """Whether `version` was there by the end of the crawl that saw `made`."""
    end = crawl_end(store, made.commit)
    return end is None or version.commit <= end


def crawl_end(store: GraphStore, commit: int) -> int | None:
    """The last commit of the crawl that made this one, unless that crawl is still under way."""
    return next((end for _, end in CRAWL_ENDS.scan(store, after=_sortable(commit - 1))), None)


def _sortable(commit: int) -> str:
    return f"{commit:012}"
