"""Telling which run made a version that a crawl found, and from which versions of its inputs.

Events name no versions, so times decide, and the answer is the same whether the event or the crawl
came first. Where they do not point to one run, nothing is recorded, and blame says "unknown".
"""

from collections.abc import Iterator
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
from ground.model.lineage import FED, RUN_STATE, VIA_VERSION
from ground.storage.ports import GraphStore

SKEW = timedelta(seconds=2)  # between a producer's clock and a store's, which may keep only seconds
LOOK_BACK = 100  # versions of a dataset, or runs that wrote it


@dataclass(frozen=True, slots=True)
class CrawledVersion:
    """A version in which new data was found, and when the data before it had been."""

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
        for id in sorted({*arrived, *_made_from(store, arrived)}):
            ctx.transact(partial(_pair, list(islice(_sightings(store, id), 1))))


def match_run_to_versions(ctx: Context, output: str, started: datetime) -> None:
    """Pair a run that has just been reported with the versions that were crawled since it began."""
    since = takewhile(lambda seen: seen.version.time >= started, _sightings(ctx.store, output))
    ctx.transact(partial(_pair, list(since)[::-1]))


def _made_from(store: GraphStore, inputs: list[str]) -> set[str]:
    """The outputs that runs make from these, since an input may be crawled after its output."""
    joined = {member for group in groups(store, inputs).values() for member in group}
    edges = store.edges("lineage_edge", "source", joined)
    outputs = {edge.target for edge, head in edges if edge.target and RUN_STATE in head.tags}
    return {group[0] for group in groups(store, outputs).values()}


def _sightings(store: GraphStore, id: str) -> Iterator[CrawledVersion]:
    """A dataset's recent contents, newest first."""
    versions = chain(content_history(store, id), [None])
    for version, before in islice(pairwise(versions), LOOK_BACK):
        if version:
            yield CrawledVersion(version, before.time if before else None)


def _maker(store: GraphStore, seen: CrawledVersion) -> RunRecord | None:
    """The run during which a version was written, or else the last since the one before it."""
    made = seen.version
    names = set(groups(store, [made.item])[made.item])
    runs = (
        run
        for run in islice(run_records_of(store, made.item), LOOK_BACK)
        if run.started <= made.time and not names.isdisjoint(run.outputs)
    )
    if written := modified(made):
        near = [run for run in runs if _lasts_through(run, written, SKEW)]
        exactly = [run for run in near if _lasts_through(run, written, timedelta(0))]
        return next(iter(exactly or near), None)
    for run in runs:
        if run.ended is None or run.ended > made.time:
            return None  # the crawl may have read it half written
        if run.state == "complete":
            return run if seen.previous is None or run.ended > seen.previous else None
    return None


def _lasts_through(run: RunRecord, time: datetime, slack: timedelta) -> bool:
    return run.ended is not None and run.started - time <= slack and time - run.ended <= slack


def _pair(sightings: list[CrawledVersion], tx: Transaction) -> None:
    for seen in sightings:
        if (run := _maker(tx.store, seen)) and (written := _record(tx, run, seen.version)):
            restore_job_lineage(tx, run.job, seen.version.item, written)


def _record(tx: Transaction, run: RunRecord, made: Version) -> set[str]:
    """Say what fed a version, unless that has been said. Returns the edges written."""
    store, target, via = (
        tx.store,
        VersionRef(made.item, made.id),
        VersionRef(run.job, run.job_version),
    )
    said = {
        edge.item: (edge.source.first if edge.source else None, edge.tags.get(VIA_VERSION))
        for edge in store.edge_versions("target", [made.id])
        if edge.tags.get(FED)
    }
    fed, written = inputs_by_output(run), set()
    for output in groups(store, [made.item])[made.item]:
        for source, links in fed.get(output, {}).items():
            read = _as_read(store, groups(store, [source])[source][0], run, made)
            edge = tx.find("lineage_edge", edge_key(read.id, made.item, run.job))
            if edge is None or said.get(edge.id) != (read.version, via.version):
                state = {RUN_STATE: run.state}
                written.add(put_edge(tx, read, target, via, "observed", links, fed=True, **state))
    return written


def _as_read(store: GraphStore, id: str, run: RunRecord, made: Version) -> VersionRef:
    """The version of an input that a run read.

    Where neither its source nor a run dates it, it is the one that was current at the end of the
    crawl that saw `made`. If all were changed later, the first is a guess, and its own other.
    """
    deadline, later = min(run.updated, modified(made) or run.updated), None
    for seen in _sightings(store, id):
        version = seen.version
        if version.id == made.id:  # an incremental job reads what it wrote the time before
            continue
        if (changed := _written(store, seen)) is None:
            if _seen_in_time(store, version, made):
                return VersionRef(id, version.id, later)
        elif changed <= deadline:
            return VersionRef(id, version.id, later)
        else:
            later = version.id
    return VersionRef(id, later, later)


def _written(store: GraphStore, seen: CrawledVersion) -> datetime | None:
    if time := modified(seen.version):
        return time
    run = _maker(store, seen)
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
