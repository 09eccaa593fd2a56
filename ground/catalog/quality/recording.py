"""Keeping each version's analysis, and what its history and its neighbours add to it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from ground.catalog.core.context import Context
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import (
    DEADLINES,
    FLAGGED,
    FOREIGN_KEY_QUEUE,
    LATE_COUNTS,
    ROW_CHECK_QUEUE,
    RULES,
    Deadline,
)
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality import drift as history
from ground.catalog.quality.foreign_keys import check_foreign_keys
from ground.catalog.quality.queues import queue_key, report_late_count
from ground.catalog.quality.suppressions import amend, mark, of_kind
from ground.model.dataset import content_version
from ground.model.discrepancy_groups import as_summary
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
            drop_discrepancies(tx, version.item)
        return 0
    rules = None
    if before:
        rules = tx.get(RULES, version.item)
        analysis = replace(analysis, findings=history.check_drift(tx, version, analysis, rules))
        tx.delete(LATE_COUNTS, queue_key(version))
    if rules and rules.pins:
        tx.put(ROW_CHECK_QUEUE, queue_key(version), ())
    tx.put(ANALYSES, content_version(version), analysis)
    tx.put(FOREIGN_KEY_QUEUE, version.item, True)
    return mark(tx, version, analysis.findings, rules) if before or analysis.findings.groups else 0


def drop_discrepancies(tx: Transaction, id: str) -> None:
    """Take a dataset out of the catalog's list of what looks wrong."""
    tx.delete(FLAGGED, id)


def run_deferred_checks(ctx: Context, source: str) -> None:
    """Checks that need all of a crawl to have arrived and been linked, or that need the clock."""
    if arrived := dict(FOREIGN_KEY_QUEUE.scan(ctx.store)):
        ctx.transact(partial(_judge, arrived))
    if overdue := history.overdue(ctx.store, source):
        ctx.transact(partial(_flag_late, overdue))


def _judge(arrived: Collection[str], tx: Transaction) -> None:
    for id in arrived:
        tx.delete(FOREIGN_KEY_QUEUE, id)
    check_foreign_keys(tx, arrived)


def _flag_late(overdue: Sequence[tuple[str, Deadline]], tx: Transaction) -> None:
    for key, due in overdue:
        head = tx.latest(due.item)
        if head and not head.removed and content_version(head) == due.version:
            report_late_count(tx, head, amend(tx, head, of_kind("late"), as_summary([due.late])))
        else:
            tx.delete(DEADLINES, key)
