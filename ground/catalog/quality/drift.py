"""Checking a dataset's newest content for drift from earlier content, and for lateness."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import chain, islice, takewhile

from ground.catalog.core.entries import brings_content, content_history, modified
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import DEADLINES, Deadline
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.new_or_standing import since, standing
from ground.catalog.quality.queues import source_of
from ground.catalog.quality.revisions import is_read_again
from ground.catalog.quality.suppressions import of_kind, unaccepted
from ground.model.dataset import NAME, URI, content_version
from ground.model.discrepancy import AuditSummary, DiscrepancyGroup
from ground.model.discrepancy_groups import as_summary, group_key, replace_groups
from ground.model.graph import Draft, Version
from ground.model.observation import Analysis
from ground.model.quality_rules import Rules
from ground.storage.ports import GraphStore

# A month of daily versions, so that the baseline covers every day of the week and month.
BASELINE_VERSIONS = 35
GOOD_VERSIONS = 14  # from before a drift that is still open


def check_drift(
    tx: Transaction, version: Draft, analysis: Analysis, before: Draft, rules: Rules | None
) -> Analysis:
    """The analysis of a dataset's newest content, with its drift from earlier content.

    `before` was the newest version until now. Also records when the next one is due.
    """
    content = content_version(version)
    history = content_history(tx.store, version.item)
    stored = list(islice(history, BASELINE_VERSIONS + 1))[::-1]
    earlier: list[Draft] = [*(one for one in stored if one.id != content)]
    del earlier[:-BASELINE_VERSIONS]
    arrivals = _arrivals(chain(reversed(stored), history))
    if not stored or stored[-1].id != content:
        arrivals.append(modified(version) or datetime.now(UTC))
    _set_deadline(tx, version, arrivals)

    last = content_version(before)
    old = tx.get(ANALYSES, last)
    if old and (last == content or is_read_again((before, old), (version, analysis))):
        return _as_judged(analysis, old, last)
    analyses = ANALYSES.many(tx.store, [one.id for one in earlier])
    if not analyses:
        return analysis
    for draft in _uncommitted(tx, before):
        earlier.append(draft)
        analyses |= {draft.id: found} if (found := tx.get(ANALYSES, draft.id)) else {}
    past = {one.id: analyses[one.id] for one in earlier if one.id in analyses}
    if older := _before_open_drift(tx.store, version.item, past):
        earlier, past = [*older, *earlier], ANALYSES.many(tx.store, [v.id for v in older]) | past
    days = {one.id: _day(one) for one in earlier if one.id in past}
    return with_drift({id: past[id] for id in days}, days, analysis, _day(version), rules)


def with_drift(
    past: Mapping[str, Analysis],
    days: Mapping[str, date | None],
    analysis: Analysis,
    day: date | None,
    rules: Rules | None,
) -> Analysis:
    """`analysis` with its drift from the `past`, which is by version and oldest first."""
    from ground.quality.drift import Observed, judge

    observed: list[Observed] = []
    accepted: set[tuple[str | None, str]] = set()
    for id, old in reversed([*past.items()]):
        shown = unaccepted(old.findings, rules, id).groups if old.open_drift else ()
        listed = {(group.column, group.cause) for group in shown if group.kind == "drift"}
        drifts = {(one.column, one.cause): one for one in old.open_drift}
        # To accept a drift is to accept it back to the version in which it began.
        accepted = drifts.keys() & accepted | drifts.keys() - listed
        still_open = {key: one for key, one in drifts.items() if key not in accepted}
        observed.insert(0, Observed(old, days[id], still_open))
    judged = judge(observed, Observed(analysis, day))

    def has_ended(group: DiscrepancyGroup) -> bool:
        return group.kind == "drift" and (group.column, group.cause) not in judged.continued

    summaries = {id: old.findings for id, old in past.items()}
    for id in list(past)[-2:]:  # only these can make a group a standing one
        summaries[id] = replace_groups(summaries[id], has_ended, AuditSummary())
    summary = replace_groups(analysis.findings, of_kind(), as_summary(judged.discrepancies))
    summary = replace(summary, standing=standing(summaries))
    return replace(analysis, findings=summary, open_drift=judged.open_drift)


def overdue(store: GraphStore, source: str) -> list[tuple[str, Deadline]]:
    """The deadlines that have passed in a source, and among the datasets that are in none."""
    return [found for prefix in {source, ""} for found in _passed_deadlines(store, prefix)]


def _as_judged(analysis: Analysis, old: Analysis, content: str) -> Analysis:
    """Data that is only analysed again keeps its drift, and has nothing newly wrong with it."""
    drift = [one for one in old.findings.examples if one.kind == "drift" and one.cause != "added"]
    summary = replace_groups(analysis.findings, of_kind(), as_summary(drift))
    if old.findings.standing is not None:
        had = set(map(group_key, old.findings.groups))
        unseen = AuditSummary(groups=tuple(g for g in summary.groups if group_key(g) not in had))
        summary = replace(summary, standing=standing({content: unseen}) | old.findings.standing)
    return replace(analysis, findings=summary, open_drift=old.open_drift)


def _uncommitted(tx: Transaction, newest: Draft) -> list[Draft]:
    """The content that this transaction has recorded so far, as of a table with snapshots."""
    drafts, draft = [], newest
    while not isinstance(draft, Version):
        drafts.append(draft)
        draft = tx.version(draft.parents[0])
    return list(filter(brings_content, reversed(drafts)))


def _before_open_drift(store: GraphStore, id: str, past: Mapping[str, Analysis]) -> list[Version]:
    """The last good versions, if a drift has been open for most of the baseline."""
    *_, (_, last) = past.items()
    drifts = (group for group in last.findings.groups if group.kind == "drift")
    starts = {since(last.findings, group) for group in drifts} - {None}
    if not (early := starts - set(list(past)[GOOD_VERSIONS:])) or len(past) < BASELINE_VERSIONS:
        return []
    first = min(store.versions(list(filter(None, early))).values(), key=lambda one: one.commit)
    older = islice(content_history(store, id, first.id), GOOD_VERSIONS)
    return [one for one in older if one.id not in past][::-1]


def _day(version: Draft) -> date | None:
    time = modified(version)
    return time.date() if time else None


def _arrivals(newest_first: Iterable[Version]) -> list[datetime]:
    from ground.quality.drift import schedule_window

    return schedule_window(modified(one) or one.time for one in newest_first)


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
