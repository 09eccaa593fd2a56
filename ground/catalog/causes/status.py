"""What is open against a dataset and upstream of it, in few reads. Only the web app calls these."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile

from ground.catalog.causes.review import review_causes
from ground.catalog.core.context import Context
from ground.catalog.core.entries import content_history, modified
from ground.catalog.core.operation import operation
from ground.catalog.core.records.causes import CAUSES, CAUSES_OF_ITEM
from ground.catalog.lineage.runs import runs
from ground.catalog.lineage.traversal import lineage
from ground.catalog.quality.contracts import contract_runs
from ground.catalog.quality.unchecked import unchecked
from ground.model.contracts import CheckResult
from ground.model.lineage import Place
from ground.model.run import Check

UPSTREAM_EDGES = 200
RECENT_RUNS = 5


@dataclass(frozen=True, slots=True)
class OpenCauses:
    """The ids of an item's open causes: those that newly went wrong, and those it always had."""

    incidents: tuple[str, ...] = ()
    standing: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DatasetStatus:
    """`is_late` is None if it keeps no schedule. `upstream` has the datasets with an incident.

    `is_partial` says that there is more upstream than was looked at.
    """

    causes: OpenCauses
    is_late: bool | None
    rules: tuple[CheckResult, ...]
    tests: tuple[Check, ...]
    is_fully_checked: bool
    has_upstream: bool
    upstream: tuple[Place, ...]
    is_partial: bool


@operation("POST /open-causes")
def open_causes(ctx: Context, ids: list[str]) -> dict[str, OpenCauses]:
    """The open causes that affect each item or began in it. Items with none are left out."""
    review_causes(ctx)
    of_items = CAUSES_OF_ITEM.many(ctx.store, ids)
    stored = CAUSES.many(ctx.store, {id for some in of_items.values() for id in some})
    standing = {id: c.standing for id, c in stored.items() if c.state == "open" and c.effects}
    return {
        item: OpenCauses(*(tuple(c for c in some if standing.get(c) is s) for s in (False, True)))
        for item, some in of_items.items()
    }


@operation("GET /datasets/{id}/status")
def dataset_status(ctx: Context, id: str, name: str) -> DatasetStatus:
    """Whether a dataset can be trusted now."""
    above = lineage(ctx, id, limit=UPSTREAM_EDGES)
    sources = {edge.source.id: edge.source for edge in above.edges if edge.source.id != id}
    found = open_causes(ctx, [id, *sources])
    tested = ([c for c in run.checks if c.dataset == name] for run in runs(ctx, id, RECENT_RUNS))
    return DatasetStatus(
        causes=found.get(id, OpenCauses()),
        is_late=_is_late(ctx, id),
        rules=tuple(result for run in contract_runs(ctx, id) for result in run.results),
        tests=tuple(next(filter(None, tested), ())),
        is_fully_checked=not unchecked(ctx, id, 1),
        has_upstream=bool(sources),
        upstream=tuple(p for p in sources.values() if p.id in found and found[p.id].incidents),
        is_partial=above.partial,
    )


def _is_late(ctx: Context, id: str) -> bool | None:
    from ground.quality.drift import lateness, schedule_window

    times = takewhile(bool, map(modified, content_history(ctx.store, id)))
    expected = lateness(sorted(schedule_window(filter(None, times))))
    return expected[0] < datetime.now(UTC) if expected else None
