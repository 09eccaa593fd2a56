"""Keeping each version's analysis, and what its history and its neighbours add to it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from ground.catalog.context import Context
from ground.catalog.entries import ANALYSES
from ground.catalog.quality import history
from ground.catalog.quality.references import doubt_references
from ground.catalog.quality.reviews import FLAGGED, RULES, amend, mark, of_kind
from ground.catalog.quality.waiting import NOTICED, UNINSPECTED, UNJUDGED, notice, waiting_key
from ground.catalog.transaction import Transaction
from ground.model.dataset import content_version
from ground.model.findings import as_findings
from ground.model.graph import Draft
from ground.model.observation import Analysis


def keep_analysis(
    tx: Transaction, version: Draft, analysis: Analysis | None, before: Draft | None
) -> int:
    """Store the analysis of a dataset's newest version with its drift, and count its discrepancies.

    `before` was the newest until now. It has the same content if the analysis was only redone.
    """
    if analysis is None:
        if before:
            drop_findings(tx, version.item)
        return 0
    rules = None
    if before:
        rules = tx.get(RULES, version.item)
        analysis = replace(analysis, findings=history.judge_arrival(tx, version, analysis, rules))
        tx.delete(NOTICED, waiting_key(version))
    if rules and rules.pins:
        tx.put(UNINSPECTED, waiting_key(version), ())
    tx.put(ANALYSES, content_version(version), analysis)
    tx.put(UNJUDGED, version.item, True)
    return mark(tx, version, analysis.findings, rules) if before or analysis.findings.groups else 0


def drop_findings(tx: Transaction, id: str) -> None:
    """Take a dataset out of the catalog's list of what looks wrong."""
    tx.delete(FLAGGED, id)


def after_crawl(ctx: Context, source: str) -> None:
    """Checks that need all of a crawl to have arrived and been linked, or that need the clock."""
    if arrived := dict(UNJUDGED.scan(ctx.store)):
        ctx.upkeep(partial(_judge, arrived))
    if overdue := history.overdue(ctx.store, source):
        ctx.upkeep(partial(_flag_late, overdue))


def _judge(arrived: Collection[str], tx: Transaction) -> None:
    for id in arrived:
        tx.delete(UNJUDGED, id)
    doubt_references(tx, arrived)


def _flag_late(overdue: Sequence[tuple[str, history.Due]], tx: Transaction) -> None:
    for key, due in overdue:
        head = tx.latest(due.item)
        if head and not head.removed and content_version(head) == due.version:
            notice(tx, head, amend(tx, head, of_kind("late"), as_findings([due.late])))
        else:
            tx.delete(history.DUE, key)
