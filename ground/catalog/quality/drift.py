"""Checking a dataset's newest content for drift from earlier content, and for lateness."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice, takewhile

from ground.catalog.core.entries import content_history, modified
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import DEADLINES, Deadline
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.new_or_standing import standing
from ground.catalog.quality.queues import source_of
from ground.catalog.quality.suppressions import of_kind, unaccepted
from ground.model.dataset import NAME, URI, content_version
from ground.model.discrepancy import AuditSummary, Discrepancy
from ground.model.discrepancy_groups import as_summary, replace_groups
from ground.model.graph import Draft
from ground.model.observation import Analysis
from ground.model.quality_rules import Rules
from ground.storage.ports import GraphStore

# A month of daily versions, so that the baseline covers every day of the week and month.
BASELINE_VERSIONS = 35


def check_drift(
    tx: Transaction, version: Draft, analysis: Analysis, rules: Rules | None
) -> AuditSummary:
    """The audit summary of a dataset's newest content, with its drift from earlier content.

    Also records when the next version is due.
    """
    content = content_version(version)
    stored = list(islice(content_history(tx.store, version.item), BASELINE_VERSIONS + 1))[::-1]
    earlier = [one for one in stored if one.id != content][-BASELINE_VERSIONS:]
    arrivals = [modified(one) or one.time for one in stored]
    if not stored or stored[-1].id != content:
        arrivals.append(modified(version) or datetime.now(UTC))
    _set_deadline(tx, version, arrivals)

    analyses = ANALYSES.many(tx.store, [one.id for one in earlier])
    past = {one.id: analyses[one.id] for one in earlier if one.id in analyses}
    if not past:
        return analysis.findings
    drift = _drift(past, analysis, rules)
    if earlier[-1].tags.get(URI) != version.tags.get(URI):
        # A file that becomes a partitioned dataset gains the partition columns.
        drift = [one for one in drift if one.cause != "added"]
    summary = replace_groups(analysis.findings, of_kind(), as_summary(drift))
    return replace(summary, standing=standing({id: old.findings for id, old in past.items()}))


def overdue(store: GraphStore, source: str) -> list[tuple[str, Deadline]]:
    """The deadlines that have passed in a source, and among the datasets that are in none."""
    return [found for prefix in {source, ""} for found in _passed_deadlines(store, prefix)]


def _drift(
    past: Mapping[str, Analysis], analysis: Analysis, rules: Rules | None
) -> Sequence[Discrepancy]:
    from ground.quality.drift import drift

    baseline = [
        replace(old, findings=unaccepted(old.findings, rules, id)) for id, old in past.items()
    ]
    return drift(baseline, analysis)


def _set_deadline(tx: Transaction, version: Draft, arrivals: Sequence[datetime]) -> None:
    from ground.quality.drift import lateness

    if expected := lateness(arrivals):
        deadline, late = expected
        source = source_of(version.tags[NAME]) if URI in version.tags else ""
        due = Deadline(version.item, content_version(version), late)
        tx.put(DEADLINES, _due_key(source, deadline) + version.item, due)


def _passed_deadlines(store: GraphStore, source: str) -> Iterator[tuple[str, Deadline]]:
    now = _due_key(source, datetime.now(UTC))
    return takewhile(lambda found: found[0] < now, DEADLINES.scan(store, f"{source}\n"))


def _due_key(source: str, time: datetime) -> str:
    return f"{source}\n{time.astimezone(UTC).isoformat(timespec='seconds')}\n"
