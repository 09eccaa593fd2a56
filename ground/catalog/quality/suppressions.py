"""A version's findings as people see them: less what they have accepted."""

from collections.abc import Callable
from dataclasses import replace

from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import FLAGGED, RULES
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.new_or_standing import is_new
from ground.model.dataset import content_version
from ground.model.discrepancy import AuditSummary, DiscrepancyGroup, value_key
from ground.model.discrepancy_groups import amended, group_key, worst_first
from ground.model.graph import Draft
from ground.model.quality_rules import Acceptance, Rules


def unaccepted(findings: AuditSummary, rules: Rules | None, version: str) -> AuditSummary:
    """The findings of a content version, without what the dataset's rules accept."""
    if rules is None or not rules.accepted:
        return findings
    accepted = [one for one in rules.accepted if one.version in (None, version)]
    groups, examples = [], []
    for group in findings.groups:
        values = {one.value for one in accepted if _covers(one, group)}
        shown = [one for one in findings.examples if group_key(one) == group_key(group)]
        left = [one for one in shown if one.value not in values]
        count = group.count - sum(
            _cells(findings, group, v) for v in values & {one.value for one in shown}
        )
        if left and None not in values:
            groups.append(replace(group, count=max(count, len(left))))
            examples.extend(left)
    return replace(findings, groups=worst_first(groups), examples=tuple(examples))


def urgency(new: bool, confidence: float) -> float:
    """Whatever has just gone wrong comes before all that was wrong already."""
    return new + confidence


def mark(tx: Transaction, head: Draft, findings: AuditSummary, rules: Rules | None) -> int:
    """List a dataset among those that look wrong, or unlist it. Returns its count."""
    groups = unaccepted(findings, rules, content_version(head)).groups
    if groups and not head.removed:
        most = max(urgency(is_new(findings, group), group.confidence) for group in groups)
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
    findings = amended(analysis.findings, outdated, more)
    if findings != analysis.findings:
        tx.put(ANALYSES, content_version(head), replace(analysis, findings=findings))
    return mark(tx, head, findings, tx.get(RULES, head.item))


def of_kind(*kinds: str) -> Callable[[DiscrepancyGroup], bool]:
    return lambda group: group.kind in kinds


def _covers(acceptance: Acceptance, group: DiscrepancyGroup) -> bool:
    return (acceptance.column, acceptance.kind, acceptance.cause) == group_key(group)


def _cells(findings: AuditSummary, group: DiscrepancyGroup, value: str | None) -> int:
    trace = findings.traces.get(group.column or "")
    return trace.repeats.get(value_key(value), 1) if trace and value is not None else 1
