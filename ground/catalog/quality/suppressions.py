"""Leaving out the discrepancies that users have accepted, and ranking flagged datasets."""

from collections.abc import Callable, Collection
from dataclasses import replace

from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import FLAGGED, RULES
from ground.catalog.core.review_queue import queue_for_review
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.new_or_standing import is_new, since
from ground.catalog.quality.revisions import across_revisions
from ground.model.dataset import content_version
from ground.model.discrepancy import AuditSummary, Discrepancy, DiscrepancyGroup, value_key
from ground.model.discrepancy_groups import group_key, replace_groups, worst_first
from ground.model.graph import Draft
from ground.model.quality_rules import Acceptance, Rules


def unaccepted(summary: AuditSummary, rules: Rules | None, version: str) -> AuditSummary:
    """The audit summary of a content version, without what the dataset's rules accept."""
    if rules is None or not rules.accepted:
        return summary
    groups, examples = [], []
    for group in summary.groups:
        began = None, version, since(summary, group)
        accepted = [one for one in rules.accepted if _covers(one, group) and one.version in began]
        if remaining := _remaining(summary, group, accepted):
            count = unlisted_cells(summary, group, {one.value for one in accepted})
            groups.append(replace(group, count=max(count, len(remaining))))
            examples.extend(remaining)
    return replace(summary, groups=worst_first(groups), examples=tuple(examples))


def unlisted_cells(
    summary: AuditSummary, group: DiscrepancyGroup, values: Collection[str | None]
) -> int:
    """A group's count, less the cells of those of its examples that have these values."""
    shown = {one.value for one in _examples(summary, group) if one.value in values} - {None}
    return group.count - sum(_cell_count(summary, group, value) for value in shown)


def _remaining(
    summary: AuditSummary, group: DiscrepancyGroup, accepted: list[Acceptance]
) -> list[Discrepancy]:
    """The examples to list. One stays if the group has outgrown the count that was accepted."""
    if any(one.is_mute or one.version for one in accepted):
        return []
    examples, values = _examples(summary, group), {one.value for one in accepted} - {None}
    remaining = [one for one in examples if one.value not in values]
    level = max((one.count or 0 for one in accepted), default=0)
    if unlisted_cells(summary, group, values) > level:
        return remaining or examples[:1]
    return [one for one in remaining if one.value is not None]


def _examples(summary: AuditSummary, group: DiscrepancyGroup) -> list[Discrepancy]:
    return [one for one in summary.examples if group_key(one) == group_key(group)]


def urgency(new: bool, confidence: float) -> float:
    """A sort key: any new discrepancy ranks above every standing one."""
    return new + confidence


def update_flagged(tx: Transaction, head: Draft, summary: AuditSummary, rules: Rules | None) -> int:
    """Put a dataset on the flagged list, or take it off. Returns its count of discrepancies."""
    content = content_version(head)
    queue_for_review(tx, head.item, "data" if tx.made(content) else "checks", content)
    groups = unaccepted(summary, rules, content).groups
    if groups and not head.removed:
        most = max(urgency(is_new(summary, group), group.confidence) for group in groups)
        tx.put(FLAGGED, head.item, most)
    else:
        tx.delete(FLAGGED, head.item)
    return sum(group.count for group in groups)


def amend(
    tx: Transaction, head: Draft, outdated: Callable[[DiscrepancyGroup], bool], more: AuditSummary
) -> int:
    """Replace some groups of a dataset's newest analysis, and count its discrepancies."""
    analysis = tx.get(ANALYSES, content_version(head))
    if analysis is None:
        return 0
    summary = replace_groups(analysis.findings, outdated, more)
    if more.groups:
        summary = across_revisions(tx, head, replace(analysis, findings=summary)).findings
    if summary != analysis.findings:
        tx.put(ANALYSES, content_version(head), replace(analysis, findings=summary))
    return update_flagged(tx, head, summary, tx.get(RULES, head.item))


def of_kind(*kinds: str) -> Callable[[DiscrepancyGroup], bool]:
    return lambda group: group.kind in kinds


def _covers(acceptance: Acceptance, group: DiscrepancyGroup) -> bool:
    return (acceptance.column, acceptance.kind, acceptance.cause) == group_key(group)


def _cell_count(summary: AuditSummary, group: DiscrepancyGroup, value: str | None) -> int:
    trace = summary.traces.get(group.column or "")
    return trace.repeats.get(value_key(value), 1) if trace and value is not None else 1
