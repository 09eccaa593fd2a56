"""Reviewing causes: opening, extending and resolving them as what is wrong with datasets changes.

Each new effect is traced once, and joins the cause of the event that its trace ends at. It is
traced again only if lineage that bears on it arrives later.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from more_itertools import chunked

from ground.catalog.blame.blame import Blamer, Diagnosis
from ground.catalog.causes.findings import (
    Finding,
    Pending,
    by_check,
    discrepancy_groups,
    failed_checks,
    newest_example,
)
from ground.catalog.causes.ledger import CauseLedger, EffectKey, OpenCause
from ground.catalog.causes.missed_crawls import check_schedules
from ground.catalog.core.context import Context
from ground.catalog.core.records.causes import (
    CAUSE_NEWS,
    CAUSES_STARTED,
    FAILED_CHECKS,
    REVIEW_QUEUE,
    CauseNews,
    Effect,
)
from ground.catalog.core.records.lineage import UNLINKED
from ground.catalog.core.records.privacy import QUARANTINED
from ground.catalog.core.records.quality import FLAGGED, FOREIGN_KEY_QUEUE, ROW_CHECK_QUEUE, RULES
from ground.catalog.core.review_queue import queue_for_review
from ground.catalog.core.space import scan_raw
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.checks import as_discrepancy
from ground.catalog.quality.discrepancies import dataset_discrepancies
from ground.catalog.quality.unchecked import note_all_skipped
from ground.model.quality_rules import referenced_dataset
from ground.storage.ports import GraphStore

SUBJECTS_PER_COMMIT = 500  # bounds the analyses in memory


def review_causes(ctx: Context, *, before_row_checks: bool = False) -> None:
    """Bring the causes up to date with all that is queued, except what a crawl is still linking.

    `before_row_checks` also leaves the datasets that the crawl is about to read a second time.
    """
    ctx = ctx.unrestricted()
    store = ctx.store
    if store.last_commit():  # a read must leave an empty catalog empty, ready for an import
        start_keeping_causes(ctx)
    check_schedules(ctx)
    if not (queued := _queued(store)):
        return
    unchecked = _subjects_in(store, ROW_CHECK_QUEUE.name)
    busy = _subjects_in(store, UNLINKED.name) | _subjects_in(store, QUARANTINED.name)
    ready = sorted(queued.keys() - busy - (unchecked if before_row_checks else set()))
    unchecked |= _subjects_in(store, FOREIGN_KEY_QUEUE.name)
    now = datetime.now(UTC)
    for batch in chunked(ready, SUBJECTS_PER_COMMIT):
        ctx.transact(partial(_review, {id: queued[id] for id in batch}, unchecked, now))


def start_keeping_causes(ctx: Context) -> None:
    """Queue what a catalog flagged before it kept causes, unless that has been done."""
    if not CAUSES_STARTED.get(ctx.store, ""):
        ctx.unrestricted().transact(_queue_earlier_discrepancies)


def _queue_earlier_discrepancies(tx: Transaction) -> None:
    if not tx.get(CAUSES_STARTED, ""):
        tx.put(CAUSES_STARTED, "", True)
        note_all_skipped(tx)
        for id in _subjects_in(tx.store, FLAGGED.name) - _queued(tx.store).keys():
            queue_for_review(tx, id, "upgrade")


def _queued(store: GraphStore) -> dict[str, Pending]:
    queued: dict[str, Pending] = defaultdict(Pending)
    for key, token in REVIEW_QUEUE.scan(store):
        subject, reason, version = key.split("\n")
        pending = queued[subject]
        pending.keys[key] = token
        pending.is_upgrade |= reason == "upgrade"
        if reason in ("data", "lineage"):
            (pending.arrived if reason == "data" else pending.lineage).add(version)
    return queued


def _subjects_in(store: GraphStore, space: str) -> set[str]:
    return {key.rpartition("\n")[2] for key, _ in scan_raw(store, space)}


def _review(
    queued: dict[str, Pending], unchecked: set[str], now: datetime, tx: Transaction
) -> None:
    tokens = {key: token for pending in queued.values() for key, token in pending.keys.items()}
    tx.load_records(REVIEW_QUEUE, tokens)
    for key, token in tokens.items():
        if tx.get(REVIEW_QUEUE, key) == token:  # otherwise it was queued again meanwhile
            tx.delete(REVIEW_QUEUE, key)
    _Review(tx, queued, unchecked, now).run()


class _Review:
    """`unchecked` are the datasets whose pins and foreign keys have yet to be checked."""

    def __init__(
        self, tx: Transaction, queued: dict[str, Pending], unchecked: set[str], now: datetime
    ) -> None:
        self._tx, self._queued, self._unchecked, self._now = tx, queued, unchecked, now
        self._ledger, self._blamer = CauseLedger(tx, now), Blamer(tx.store)
        self._history = self._blamer.history
        self._traced: dict[str, list[tuple[Effect, Diagnosis]]] = defaultdict(list)  # by cause
        self._news: dict[str, list[Effect]] = defaultdict(list)  # by cause
        self._worse: set[str] = set()
        # By table of origin: the incident that its newest data began, or made worse.
        self._delivered: dict[str, OpenCause] = {}

    def run(self) -> None:
        self._ledger.load_for(self._queued)
        for one in list(self._ledger.causes.values()):
            if any(map(self._has_new_lineage, one.effects.values())):
                self._trace_again(one)
        tracked = {
            key: one
            for one in self._ledger.causes.values()
            for key, effect in one.effects.items()
            if effect.state != "gone" and effect.subject in self._queued
        }
        findings = self._findings({subject for subject, _ in tracked})
        self._add([new for found in findings if (new := self._update(tracked, found))])
        for key, one in tracked.items():
            if not self._is_undecided(effect := one.effects[key]):
                one.put(replace(effect, state="gone"))
        self._save()

    def _findings(self, tracked: set[str]) -> Iterator[Finding]:
        store = self._tx.store
        for subject, failures in FAILED_CHECKS.many(store, self._queued).items():
            yield from failed_checks(subject, failures)
        heads = store.latest(tracked | FLAGGED.many(store, self._queued).keys())
        rules = RULES.many(store, heads)
        self._history.expect(heads.values())
        for id in sorted(heads):
            yield from discrepancy_groups(self._history, heads[id], rules.get(id), self._queued[id])

    def _update(self, tracked: dict[EffectKey, OpenCause], found: Finding) -> Finding | None:
        """Update the effect that a finding continues. Returns the finding if it needs a cause."""
        now = found.effect
        key = now.subject, now.check
        if (one := tracked.pop(key, None)) is None:
            return self._as_new(found) if now.state == "open" else None
        old = one.effects[key]
        if (old.state, now.state) == ("accepted", "open") and _has_changed(old, now):
            one.put(replace(old, state="gone"))  # these are not the values that were accepted
            return replace(found, is_incident=True, is_news=True)
        if one.cause.standing and found.is_news and now.since != old.since:
            one.put(replace(old, state="gone"))  # it has grown sharply
            return found
        has_worsened = found.is_news and now.since != old.since and now.kind != "late"
        if has_worsened and now.state == "open":
            self._news[one.cause.id].append(now)
            self._worse.add(one.cause.id)
            if not old.distance:
                self._delivered[old.subject] = one
        one.put(replace(old, state=now.state, since=now.since, last=now.last, failure=now.failure))
        return None

    def _as_new(self, found: Finding) -> Finding:
        """Keys that go missing when their parent table changes are an incident too."""
        example = found.example
        parent = referenced_dataset(example.kind, example.cause)
        if found.is_news or parent is None or self._queued[found.effect.subject].is_upgrade:
            return found
        diagnosis = self._diagnose(found)
        has_lost_keys = diagnosis.item != found.effect.subject and diagnosis.is_known
        is_change = has_lost_keys and self._history.previous(
            self._history.versions[diagnosis.version]
        )
        return replace(found, is_incident=True, is_news=True) if is_change else found

    def _is_undecided(self, effect: Effect) -> bool:
        return effect.kind in ("reference", "expectation") and effect.subject in self._unchecked

    def _add(self, findings: list[Finding]) -> None:
        """Give each finding a cause, in an order that lets it join one that is further upstream.

        Incidents go first, since a new table that only inherits one belongs to its cause.
        """
        traced = zip(findings, map(self._diagnose, findings), strict=True)
        diagnosed = [(found, one, self._events(found, one)) for found, one in traced]
        diagnosed.sort(
            key=lambda each: (not each[0].is_incident, not each[1].is_known, len(each[2]))
        )
        self._ledger.load_events({e for _, d, events in diagnosed for e in (*events, _standing(d))})
        for found, diagnosis, events in diagnosed:
            is_delivered = found.is_news and diagnosis.is_known and diagnosis.arrival
            one = next(filter(None, map(self._ledger.of_event, events)), None)
            one = one or self._failure_behind(found, diagnosis)
            if one is None and is_delivered:  # its value may be old, but it went wrong now
                one = self._delivered.get(diagnosis.item)
            if one is None and not found.is_incident:
                one = self._ledger.of_event(_standing(diagnosis))
            one = one or self._ledger.open(
                diagnosis.event if found.is_incident else _standing(diagnosis),
                standing=not found.is_incident,
                began=self._began(found),
            )
            self._attach(one, found.effect, diagnosis)
            if is_delivered and one.stored is None:
                self._delivered[diagnosis.item] = one
            if found.is_news:
                self._news[one.cause.id].append(found.effect)
                if one.cause.state == "accepted":
                    self._worse.add(one.cause.id)

    def _events(self, found: Finding, diagnosis: Diagnosis) -> list[str]:
        """What could not be traced joins an incident in what its run read, if there is one."""
        if found.is_incident and not diagnosis.is_known and diagnosis.arrival:
            return self._blamer.events_upstream(diagnosis.version)
        return [diagnosis.event]

    def _failure_behind(self, found: Finding, diagnosis: Diagnosis) -> OpenCause | None:
        """The cause of a failed read or run, if a table is late because of that."""
        if found.effect.kind != "late":
            return None
        self._ledger.load_for([diagnosis.item])
        for key, failure in (FAILED_CHECKS.get(self._tx.store, diagnosis.item) or {}).items():
            if failure.kind in ("failed_read", "failed_run") and not failure.accepted:
                for one in self._ledger.causes.values():
                    if (
                        effect := one.effects.get((diagnosis.item, key))
                    ) and effect.state == "open":
                        return one
        return None

    def _began(self, found: Finding) -> datetime:
        """What was there before causes were stored is dated by the crawl that first showed it."""
        pending = self._queued[found.effect.subject]
        if not found.effect.failure and pending.is_upgrade:
            return self._history.versions[found.example.since].time
        return self._now

    def _diagnose(self, found: Finding) -> Diagnosis:
        if found.effect.failure:
            return self._blamer.failure(found.effect.subject, found.effect.failure)
        return self._blamer.discrepancy(self._history.versions[found.effect.first], found.example)

    def _attach(self, one: OpenCause, effect: Effect, diagnosis: Diagnosis) -> None:
        item, version, distance = diagnosis.item, diagnosis.version, diagnosis.distance
        one.put(effect := replace(effect, origin=version, origin_item=item, distance=distance))
        self._traced[one.cause.id].append((effect, diagnosis))

    def _has_new_lineage(self, effect: Effect) -> bool:
        ends = (effect.subject, effect.first), (effect.origin_item, effect.origin)
        return effect.state != "gone" and any(
            item in self._queued and not self._queued[item].lineage.isdisjoint(("", version))
            for item, version in ends
        )

    def _trace_again(self, one: OpenCause) -> None:
        """Move each effect to the cause of the event that it is now traced to."""
        standing = one.cause.standing
        found = filter(None, map(self._as_first_found, one.effects.values()))
        diagnosed = [(each.effect, self._diagnose(each)) for each in found]
        if one.cause.blame.origin:  # an effect that still cannot be traced is best left here
            diagnosed = [(effect, each) for effect, each in diagnosed if each.is_known]
        self._ledger.load_events([e for _, d in diagnosed for e in (d.event, _standing(d))])
        events = [_standing(d) if standing else d.event for _, d in diagnosed]
        target = None
        for (effect, diagnosis), event in zip(diagnosed, events, strict=True):
            target = self._ledger.of_event(diagnosis.event) or self._ledger.of_event(event)
            if target is None and one.cause.event not in events:
                target = self._ledger.reassign(one, event)
            target = target or self._ledger.open(event, standing=standing, began=one.cause.began)
            del one.effects[effect.subject, effect.check]
            self._attach(target, effect, diagnosis)
        if target and all(effect.state == "gone" for effect in one.effects.values()):
            _merge(one, target)

    def _as_first_found(self, effect: Effect) -> Finding | None:
        if effect.state == "gone" or effect.kind == "late":
            return None
        if effect.failure:
            return Finding(effect, as_discrepancy(effect.subject, effect.failure))
        version = self._history.versions[effect.first]
        analysis = self._history.analysis(version)
        groups = by_check(dataset_discrepancies(version, analysis)) if analysis else {}
        examples = groups.get(effect.check)
        return (
            Finding(effect, newest_example(self._history, version, examples)) if examples else None
        )

    def _save(self) -> None:
        for id, traced in self._traced.items():
            _explain(self._ledger.causes[id], traced)
        news = [
            CauseNews(id, tuple(effects), is_worse=id in self._worse)
            for id, effects in self._news.items()
        ]
        ended = self._ledger.save()
        news += [CauseNews(cause.id, resolved=True) for cause in ended if not cause.standing]
        for one in news:
            self._tx.put(CAUSE_NEWS, f"{self._now.isoformat()}\n{self._tx.id}\n{one.cause}", one)


def _has_changed(old: Effect, now: Effect) -> bool:
    counts = [effect.failure.count for effect in (old, now) if effect.failure]
    return now.last != old.last or len(set(counts)) > 1


def _standing(diagnosis: Diagnosis) -> str:
    """Each column of origin has a cause of its own, unless one event added the columns."""
    is_old = diagnosis.arrival == "rows"
    return f"standing {diagnosis.item if is_old else diagnosis.event} {diagnosis.column or ''}"


def _explain(one: OpenCause, traced: list[tuple[Effect, Diagnosis]]) -> None:
    """Give a cause the blame of its nearest effect that was traced to an origin."""
    effect, best = min(traced, key=lambda t: (not t[1].is_known, t[1].distance, -t[0].severity))
    lead = one.stored.effects[0] if one.stored and one.stored.effects else None
    is_again = lead and any((lead.subject, lead.check) == (e.subject, e.check) for e, _ in traced)
    is_better = best.is_known and (
        one.cause.blame.origin is None or (lead and effect.distance < lead.distance)
    )
    if lead is None or is_again or is_better:
        blame, mentions = best.explain(False)
        one.cause = replace(one.cause, blame=blame, mentions=tuple(sorted(mentions)))


def _merge(one: OpenCause, into: OpenCause) -> None:
    one.cause = replace(one.cause, merged_into=into.cause.id)
    into.cause = replace(
        into.cause,
        merged=(*into.cause.merged, one.cause.id, *one.cause.merged),
        began=min(into.cause.began, one.cause.began),
        assignee=into.cause.assignee or one.cause.assignee,
        notes=tuple(sorted((*into.cause.notes, *one.cause.notes), key=lambda note: note.time)),
    )
