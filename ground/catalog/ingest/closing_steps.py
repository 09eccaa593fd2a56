"""The steps that end a crawl. They wait for all of it, so its files may arrive in any order."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ground.catalog.causes.broken_scripts import check_scripts
from ground.catalog.causes.review import review_causes
from ground.catalog.core.context import Context
from ground.catalog.lineage.label_propagation import propagate_labels
from ground.catalog.lineage.linking import link_scripts
from ground.catalog.lineage.run_matching import match_crawl_to_runs
from ground.catalog.privacy.quarantine import release_quarantined
from ground.catalog.quality.recording import run_deferred_checks
from ground.catalog.related.links import link_related
from ground.catalog.retention import apply_retention
from ground.catalog.search.indexing import catch_up
from ground.storage.ports import IndexDown


@dataclass(frozen=True, slots=True)
class _Ended:
    ctx: Context
    source: str
    quarantine_key: str | None


CLOSING_STEPS: tuple[Callable[[_Ended], object], ...] = (
    # First, because linking empties the list of what has arrived.
    lambda crawl: match_crawl_to_runs(crawl.ctx, crawl.source),
    lambda crawl: link_scripts(crawl.ctx, crawl.source, partial(check_scripts, crawl.ctx)),
    # Labels follow the new lineage before any value that they may cover becomes readable.
    lambda crawl: propagate_labels(crawl.ctx),
    lambda crawl: release_quarantined(crawl.ctx, crawl.quarantine_key),
    # The rest need the index. If it is down, they wait for a later crawl.
    lambda crawl: catch_up(crawl.ctx.store, crawl.ctx.index),
    lambda crawl: link_related(crawl.ctx),
    lambda crawl: run_deferred_checks(crawl.ctx, crawl.source),
)


def run_closing_steps(ctx: Context, source: str, quarantine_key: str | None = None) -> None:
    """Each step is safe to repeat, so the next crawl finishes one that was cut off."""
    crawl = _Ended(ctx.unrestricted(), source, quarantine_key)
    with suppress(IndexDown):
        for step in CLOSING_STEPS:
            step(crawl)
    review_causes(ctx, before_row_checks=True)
    apply_retention(crawl.ctx)
