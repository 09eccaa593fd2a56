"""Sorting, adding and removing the groups of discrepancies in an audit summary."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ground.model.discrepancy import AuditSummary, ColumnTrace, Discrepancy, DiscrepancyGroup
from ground.model.moments import Moments
from ground.model.profile import ColumnProfile

GroupKey = tuple[str | None, str, str]


def group_key(found: DiscrepancyGroup | Discrepancy) -> GroupKey:
    return found.column, found.kind, found.cause


def severity(confidence: float, count: int) -> float:
    """A sort key in which ten times as many cells count as much as 0.1 more confidence."""
    return confidence + math.log10(max(1, count)) / 10


def worst_first(groups: Iterable[DiscrepancyGroup]) -> tuple[DiscrepancyGroup, ...]:
    return tuple(
        sorted(
            groups,
            key=lambda g: (-severity(g.confidence, g.count), g.column or "", g.kind, g.cause),
        )
    )


def group_of(found: Discrepancy, count: int = 1) -> DiscrepancyGroup:
    return DiscrepancyGroup(
        column=found.column,
        kind=found.kind,
        cause=found.cause,
        reason=found.reason,
        confidence=found.confidence,
        count=count,
    )


def amounts_of(column: ColumnProfile, findings: AuditSummary) -> Moments | None:
    """The moments of a column's finite numbers, even if other values keep it typed as text."""
    if column.avg is None:
        trace = findings.traces.get(column.name)
        return trace.amounts if trace else None
    count = column.total - column.null_count - column.non_finite_count
    return Moments(count, column.avg, (column.variance or 0.0) * (count - 1))


def as_summary(found: Sequence[Discrepancy]) -> AuditSummary:
    """A summary in which each discrepancy is a group of its own."""
    return AuditSummary(groups=tuple(map(group_of, found)), examples=tuple(found))


def replace_groups(
    findings: AuditSummary, outdated: Callable[[DiscrepancyGroup], bool], more: AuditSummary
) -> AuditSummary:
    """`findings` without the groups that are `outdated`, and with the groups of `more`."""
    kept = {group_key(group): group for group in findings.groups if not outdated(group)}
    examples = [one for one in findings.examples if group_key(one) in kept] + list(more.examples)
    groups = worst_first([*kept.values(), *more.groups])
    rank = {group_key(group): at for at, group in enumerate(groups)}
    examples.sort(key=lambda one: rank[group_key(one)])
    traces = {
        name: _joined(trace, more.traces[name]) if name in more.traces else trace
        for name, trace in findings.traces.items()
    }
    return replace(findings, groups=groups, examples=tuple(examples), traces=traces)


def _joined(trace: ColumnTrace, more: ColumnTrace) -> ColumnTrace:
    return replace(
        trace,
        flagged=more.flagged | trace.flagged,
        repeats=trace.repeats | more.repeats,
        flagged_complete=trace.flagged_complete and more.flagged_complete,
    )
