"""Thinning old analyses, and deleting old runs and alerts. The version graph is never touched.

Cut-offs fall on Mondays, so there is work to do only once a week.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from itertools import groupby, islice
from typing import Annotated, Any, TypeVar

from more_itertools import chunked
from msgspec import Meta

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.entries import brings_content, content_history
from ground.catalog.core.records.alerts import DIGESTS
from ground.catalog.core.records.causes import CAUSES, CAUSES_OF_ITEM
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.retention import RETENTION_PROGRESS, THINNED, RetentionProgress
from ground.catalog.core.records.runs import JOB_OUTPUTS, RUN_RECORDS, RUN_TIMELINES, RunRecord
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.runs import timeline_keys
from ground.catalog.quality.drift import BASELINE_VERSIONS, GOOD_VERSIONS
from ground.storage.ports import GraphStore

T = TypeVar("T")
Days = Annotated[int, Meta(ge=7, le=36_500)]

WEEK = timedelta(weeks=1)
KEPT_VERSIONS = BASELINE_VERSIONS + GOOD_VERSIONS  # all that drift is judged against
DELETIONS_PER_COMMIT = 500


@dataclass(frozen=True, slots=True)
class Retention:
    """[retention]. The days for which each is kept in full. By default, that is for ever."""

    analyses: Days | None = None
    runs: Days | None = None
    alerts: Days | None = None


def apply_retention(ctx: Context) -> None:
    """Remove what the settings no longer keep. It is safe to repeat, or to cut off."""
    keep = ctx.settings.section("retention", Retention)
    if keep == Retention():
        return
    store, now = ctx.store, datetime.now(UTC)
    done = RETENTION_PROGRESS.get(store, "") or RetentionProgress()
    analyses, runs, alerts = (
        _monday(now - timedelta(days)) if days else None
        for days in (keep.analyses, keep.runs, keep.alerts)
    )
    for after, until in _weeks(store, done.analyses, analyses) if analyses else ():
        _delete(ctx, _expired_analyses(store, after, until), _delete_analysis)
        _advance(ctx, analyses=until)
    if runs and runs != done.runs:
        _delete(ctx, _expired_runs(store, runs), _delete_run)
        _advance(ctx, runs=runs)
    if alerts and alerts != done.alerts:
        old = (key for key, digest in DIGESTS.scan(store) if digest.time < alerts)
        _delete(ctx, old, lambda tx, key: tx.delete(DIGESTS, key))
        _advance(ctx, alerts=alerts)


def _monday(moment: datetime) -> datetime:
    return datetime.combine(moment.date() - timedelta(moment.weekday()), time(), UTC)


def _weeks(store: GraphStore, after: int, cut_off: datetime) -> Iterator[tuple[int, int]]:
    """For each week before the cut-off that has commits: the one before them, and the last."""
    while (first := store.log(after, 1)) and first[0].time < cut_off:
        until = store.last_commit(_monday(first[0].time) + WEEK - timedelta.resolution)
        yield after, until
        after = until


def _expired_analyses(store: GraphStore, after: int, until: int) -> Iterator[str]:
    """The versions of one week, except each dataset's last and those that are still needed."""
    arrivals = defaultdict(list)
    for batch in follow_log(store, after, until):
        for id in (id for commit in batch.commits for id in commit.versions):
            if brings_content(version := batch.versions[id]):
                arrivals[version.item].append(id)
    for item, (*earlier, _last) in arrivals.items():
        if analysed := store.records(ANALYSES.name, earlier).keys():
            yield from analysed - set(_needed(store, item))


def _needed(store: GraphStore, item: str) -> Iterator[str]:
    """A dataset's newest versions, and those that its unresolved causes rest on."""
    yield from (one.id for one in islice(content_history(store, item), KEPT_VERSIONS))
    for cause in CAUSES.many(store, CAUSES_OF_ITEM.get(store, item) or ()).values():
        for effect in cause.effects:
            yield from (effect.since, effect.first, effect.last, effect.origin)
            if effect.subject == item and effect.kind == "drift" and effect.since:
                good = islice(content_history(store, item, effect.since), GOOD_VERSIONS)
                yield from (one.id for one in good)


def _expired_runs(store: GraphStore, cut_off: datetime) -> Iterator[tuple[str, RunRecord]]:
    """Old runs, except each job's last and those that its present lineage comes from."""
    for job, records in groupby(RUN_RECORDS.scan(store), lambda found: found[1].job):
        outputs = [output for _, output in JOB_OUTPUTS.scan(store, f"{job}\n")]
        needed = {run.partition(" ")[2] for one in outputs for run in (one.complete, one.last)}
        needed |= {key for _, key in islice(RUN_TIMELINES.scan(store, f"{job}\n"), 1)}
        yield from ((k, run) for k, run in records if run.updated < cut_off and k not in needed)


def _delete_analysis(tx: Transaction, version: str) -> None:
    tx.delete(ANALYSES, version)
    tx.put(THINNED, version, True)


def _delete_run(tx: Transaction, found: tuple[str, RunRecord]) -> None:
    key, run = found
    if tx.get(RUN_RECORDS, key) == run:  # or an event has just arrived for it
        tx.delete(RUN_RECORDS, key)
        for entry in timeline_keys(key, run):
            tx.delete(RUN_TIMELINES, entry)


def _delete(ctx: Context, spare: Iterable[T], delete: Callable[[Transaction, T], None]) -> None:
    def plan(batch: list[T], tx: Transaction) -> None:
        for one in batch:
            delete(tx, one)

    for batch in chunked(spare, DELETIONS_PER_COMMIT):
        ctx.transact(partial(plan, batch))


def _advance(ctx: Context, **reached: Any) -> None:
    def plan(tx: Transaction) -> None:
        done = tx.get(RETENTION_PROGRESS, "") or RetentionProgress()
        tx.put(RETENTION_PROGRESS, "", replace(done, **reached))

    ctx.transact(plan)
