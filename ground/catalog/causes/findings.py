"""What is wrong with a dataset now, in the form that a review compares with its causes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.core.records.causes import Effect
from ground.catalog.quality.checks import as_discrepancy, check_key
from ground.catalog.quality.discrepancies import dataset_discrepancies
from ground.catalog.quality.suppressions import unaccepted
from ground.model.causes import FailedCheck
from ground.model.dataset import COLUMNS, DatasetDiscrepancy, content_version
from ground.model.discrepancy import AuditSummary, value_key
from ground.model.discrepancy_groups import group_key, severity
from ground.model.graph import Version
from ground.model.quality_rules import Rules


@dataclass(slots=True)
class Pending:
    """Why a subject is in the review queue. `lineage` has "" if it gained an edge."""

    arrived: set[str] = field(default_factory=set)
    lineage: set[str] = field(default_factory=set)
    is_upgrade: bool = False
    keys: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Finding:
    """An effect that is there now, with an example.

    It `is_incident` if it has newly gone wrong, and `is_news` if nobody can have heard of it yet.
    """

    effect: Effect
    example: DatasetDiscrepancy
    is_incident: bool = True
    is_news: bool = True


def failed_checks(subject: str, failures: dict[str, FailedCheck]) -> Iterator[Finding]:
    for key, failure in failures.items():
        effect = Effect(
            subject=subject,
            check=key,
            column=failure.column,
            kind=failure.kind,
            state="accepted" if failure.accepted else "open",
            severity=severity(1, failure.count),
            failure=failure,
        )
        yield Finding(effect, as_discrepancy(subject, failure))


def discrepancy_groups(
    history: HistoryLoader, head: Version, rules: Rules | None, pending: Pending
) -> Iterator[Finding]:
    """A finding for each group of discrepancies in a dataset's newest data, accepted or not."""
    version = history.versions[content_version(head)]
    if head.removed or (analysis := history.analysis(version)) is None:
        return
    every = by_check(dataset_discrepancies(version, analysis))
    listed = every
    if rules and rules.accepted:
        shown = unaccepted(analysis.findings, rules, version.id)
        listed = by_check(dataset_discrepancies(version, analysis, shown))
    for check, examples in every.items():
        example = newest_example(history, version, listed.get(check, examples))
        if (example.kind, example.cause) == ("drift", "added"):
            continue  # a new column is news, and no fault
        effect = Effect(
            subject=head.item,
            check=check,
            column=example.column,
            kind=example.kind,
            state="open" if check in listed else "accepted",
            since=example.since,
            first=version.id,
            last=version.id,
            severity=severity(example.confidence, example.count),
        )
        began = _began_after_first_check(history, example, analysis.findings)
        is_news = began and _has_just_begun(example, pending)
        yield Finding(effect, example, is_news or (began and pending.is_upgrade), is_news)


def by_check(found: Collection[DatasetDiscrepancy]) -> dict[str, list[DatasetDiscrepancy]]:
    groups = defaultdict(list)
    for one in found:
        groups[group_key(one)].append(one)
    return {check_key(key): examples for key, examples in groups.items()}


def newest_example(
    history: HistoryLoader, version: Version, examples: list[DatasetDiscrepancy]
) -> DatasetDiscrepancy:
    """An example whose value the previous version lacked, if there is one."""
    if len(examples) > 1 and (before := history.analysis(history.previous(version))):
        trace = before.findings.traces.get(examples[0].column or "")
        old = trace.flagged if trace else {}
        return next((one for one in examples if value_key(one.value or "") not in old), examples[0])
    return examples[0]


def _began_after_first_check(
    history: HistoryLoader, found: DatasetDiscrepancy, summary: AuditSummary
) -> bool:
    """Whether its table, and its column, were there without it before."""
    if found.kind in ("late", "expectation"):
        return True
    before = history.previous(history.versions[found.since])
    if summary.standing is None or before is None or history.analysis(before) is None:
        return False
    return found.column is None or found.column in before.tags.get(COLUMNS, ())


def _has_just_begun(found: DatasetDiscrepancy, pending: Pending) -> bool:
    """False for what was found only because old data was analysed again, as after an upgrade."""
    if pending.is_upgrade:
        return False
    return found.since in pending.arrived or found.kind in ("late", "expectation")
