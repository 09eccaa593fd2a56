"""Storing each version's analysis, and adding its drift, lateness and foreign key checks."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from ground.analysis import REVISION
from ground.catalog.core.context import Context
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import (
    DEADLINES,
    FLAGGED,
    FOREIGN_KEY_QUEUE,
    LATE_COUNTS,
    PARTLY_CHECKED,
    ROW_CHECK_QUEUE,
    RULES,
    Deadline,
)
from ground.catalog.core.review_queue import queue_for_review
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.drift import check_drift, overdue
from ground.catalog.quality.foreign_keys import check_foreign_keys
from ground.catalog.quality.new_or_standing import renew_worsened
from ground.catalog.quality.queues import queue_key, report_late_count
from ground.catalog.quality.revisions import across_revisions
from ground.catalog.quality.suppressions import amend, of_kind, update_flagged
from ground.catalog.quality.unchecked import note_skipped
from ground.model.dataset import content_version
from ground.model.discrepancy_groups import as_summary
from ground.model.graph import Draft
from ground.model.observation import Analysis


def store_analysis(
    tx: Transaction, version: Draft, analysis: Analysis | None, before: Draft | None
) -> int:
    """Store the newest version's analysis with its drift, and count its discrepancies.

    `before` was the newest until now. It has the same content if the analysis was only redone.
    """
    if analysis is None and before:
        drop_discrepancies(tx, version.item)
    if tx.item(version.item).type == "dataset":
        note_skipped(tx, version.item, analysis, is_new=before is None)
    if analysis is None:
        return 0
    rules, analysis = None, replace(analysis, revision=REVISION)
    if before:
        rules = tx.get(RULES, version.item)
        analysis = check_drift(tx, version, analysis, before, rules)
        last = tx.get(ANALYSES, content_version(before))
        if last and content_version(before) != content_version(version):
            analysis = renew_worsened(analysis, last, rules.accepted_changes() if rules else ())
            analysis = across_revisions(tx, version, analysis)
        tx.delete(LATE_COUNTS, queue_key(version))
    if (rules and rules.pins) or _broke_rules(tx, before):
        tx.put(ROW_CHECK_QUEUE, queue_key(version), ())
    tx.put(ANALYSES, content_version(version), analysis)
    tx.put(FOREIGN_KEY_QUEUE, version.item, True)
    return (
        update_flagged(tx, version, analysis.findings, rules)
        if before or analysis.findings.groups
        else 0
    )


def _broke_rules(tx: Transaction, before: Draft | None) -> bool:
    """If so, its causes stay as they are until the new version's rows have been checked."""
    analysis = tx.get(ANALYSES, content_version(before)) if before else None
    return analysis is not None and any(map(of_kind("expectation"), analysis.findings.groups))


def drop_discrepancies(tx: Transaction, id: str) -> None:
    """Take a dataset off the list of flagged datasets."""
    tx.delete(FLAGGED, id)
    tx.delete(PARTLY_CHECKED, id)
    queue_for_review(tx, id)


def run_deferred_checks(ctx: Context, source: str) -> None:
    """Check foreign keys, which need the whole crawl to be stored and linked, and lateness."""
    if arrived := dict(FOREIGN_KEY_QUEUE.scan(ctx.store)):
        ctx.transact(partial(_check_queued_keys, arrived))
    if passed := overdue(ctx.store, source):
        ctx.transact(partial(_flag_late, passed))


def _check_queued_keys(arrived: Collection[str], tx: Transaction) -> None:
    for id in arrived:
        tx.delete(FOREIGN_KEY_QUEUE, id)
    check_foreign_keys(tx, arrived)


def _flag_late(passed: Sequence[tuple[str, Deadline]], tx: Transaction) -> None:
    for key, due in passed:
        head = tx.latest(due.item)
        if head and not head.removed and content_version(head) == due.version:
            report_late_count(tx, head, amend(tx, head, of_kind("late"), as_summary([due.late])))
        else:
            tx.delete(DEADLINES, key)
