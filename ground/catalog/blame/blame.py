"""The `blame` operation: the root cause of one discrepancy, or of one failed check."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Literal

from xxhash import xxh3_64_hexdigest

from ground.catalog.blame.explaining import explain, mentioned_items
from ground.catalog.blame.failed_runs import trace_failed_run
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.lateness import trace_lateness
from ground.catalog.blame.shared_code import compiled_from
from ground.catalog.blame.symptoms import (
    DUPLICATES,
    Symptom,
    keys_lost_from,
    lost_keys,
    symptom_of,
    symptom_of_test,
)
from ground.catalog.blame.tracing import Tracer, TraceResult
from ground.catalog.core.context import Context
from ground.catalog.core.entries import modified
from ground.catalog.core.operation import operation
from ground.catalog.core.records.names import NAMES
from ground.catalog.datasets.authorship import edits_since, line_authorship
from ground.catalog.quality.checks import as_discrepancy, find_failure
from ground.catalog.quality.discrepancies import find_discrepancy
from ground.model.blame import Blame, Verdict, without_hidden
from ground.model.causes import FailedCheck
from ground.model.codec import encode
from ground.model.dataset import COLUMNS, URI, DatasetDiscrepancy
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Version
from ground.model.lineage import Place
from ground.model.names import PART
from ground.storage.ports import GraphStore

MAX_RUNS_UPSTREAM = 50

Explanation = tuple[Blame, Collection[str]]  # with the ids of the items that it names


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """Where the trace of one effect ended: in `column` of a `version` of an `item`.

    All the effects of one event have the same `event`. `explain` puts the result into words, which
    quote the data only if it is given True. If the event is the `arrival` of data, that says
    whether the version brought only "rows" to the column, or the "column" itself.
    """

    event: str
    item: str
    explain: Callable[[bool], Explanation]
    version: str = ""
    column: str | None = None
    distance: int = 0
    is_known: bool = True
    arrival: Literal["rows", "column"] | None = None


@operation("GET /discrepancies/{discrepancy_id}/blame")
def blame(ctx: Context, discrepancy_id: str) -> Blame:
    """Trace a discrepancy to the data or the code that caused it."""
    # Traced through everything: with gaps in its lineage, a derived table would pass for a source.
    blamer = Blamer(ctx.unrestricted().store)
    if failed := find_failure(ctx.store, discrepancy_id):
        flagged = as_discrepancy(*failed)
        found, mentions = blamer.failure(*failed).explain(False)
        found = with_opening(found, flagged)
    else:
        version, flagged = find_discrepancy(ctx.store, discrepancy_id)
        found, mentions = blamer.discrepancy(version, flagged).explain(True)
    if ctx.unfiltered and (hidden := set(mentions) - ctx.store.items(mentions).keys()):
        return with_opening(without_hidden(found, hidden), flagged)
    return found


def with_opening(found: Blame, flagged: DatasetDiscrepancy) -> Blame:
    """Begin a reason that does not quote the data with what was flagged."""
    place = ".".join(filter(None, (flagged.dataset, flagged.column)))
    value = f' "{flagged.value:.80}"' if flagged.value is not None and flagged.row else ""
    return replace(found, reason=f"{place}{value}: {flagged.reason} {found.reason}".strip())


class Blamer:
    """Traces any number of effects, and shares the reads and the work among them."""

    def __init__(self, store: GraphStore) -> None:
        self.history = HistoryLoader(store)
        self._tracer = Tracer(self.history)
        self._edit_event = cache(self._event_of_edit)

    def discrepancy(self, version: Version, flagged: DatasetDiscrepancy) -> Diagnosis:
        history = self.history
        if flagged.kind == "late":
            return self._lateness(version, flagged)
        if flagged.kind == "drift":  # it stays listed after the version that brought it
            version = history.versions[flagged.since]
        if flagged.kind in DUPLICATES:
            version, flagged = self._first_duplicated(version, flagged)
        symptom = symptom_of(history, version, flagged)
        result = self._tracer.trace(lost_keys(history, version, flagged) or symptom)
        if flagged.kind == "reference" and result.symptom.kind == "schema":
            unknown = "The rows with the missing keys could not be found."
            result = TraceResult(symptom, unknown=unknown)
        return self._diagnosis(symptom, result)

    def _first_duplicated(
        self, version: Version, flagged: DatasetDiscrepancy
    ) -> tuple[Version, DatasetDiscrepancy]:
        """The same duplicate where its group began. A rebuilt table may have it in another row."""
        first = self.history.versions.get(flagged.since)
        if first and first.id != version.id and (analysis := self.history.analysis(first)):
            alike = [
                one
                for one in analysis.findings.examples
                if (group_key(one), one.value) == (group_key(flagged), flagged.value)
            ]
            rows = [one.row for one in alike]
            if flagged.row in rows:
                return first, flagged
            if rows and (flagged.value is not None or self.history.has_run(version)):
                return first, replace(flagged, row=rows[0])
        return version, flagged

    def failure(self, subject: str, failure: FailedCheck) -> Diagnosis:
        history = self.history
        version = history.versions.get(failure.version)
        if version and failure.kind == "late":
            return self._lateness(version, as_discrepancy(subject, failure))
        if version and failure.kind == "failed_test" and history.analysis(version):
            symptom = symptom_of_test(history, version, failure)
            lost = failure.parent and keys_lost_from(history, version, *failure.parent)
            return self._diagnosis(symptom, self._tracer.trace(lost or symptom))
        traced = trace_failed_run(history, self._tracer, subject, failure)
        if traced and not traced.unknown:
            return self._diagnosis(
                traced.path[0].symptom if traced.path else traced.symptom, traced
            )
        item, verdict, reason = failure.by or subject, _VERDICTS.get(failure.kind, "unknown"), ""
        named = NAMES.get(history.store, item)
        origin: Place | None = Place(item, named.name if named else failure.name)
        if verdict == "unknown":
            origin, reason = None, "The cause is unknown. None of its rows are in the catalog."
        found = Blame(verdict=verdict, origin=origin, path=(), reason=reason)
        mentions = [item] if named else []
        return Diagnosis(
            f"{failure.kind} {item}", item, lambda _: (found, mentions), is_known=bool(origin)
        )

    def events_upstream(self, version: str) -> list[str]:
        """The new inputs and the edits that went into a version, as events, nearest first."""
        history, versions = self.history, [version]
        events = {self._data_event(history.versions[version]): None}
        for id in islice(versions, MAX_RUNS_UPSTREAM):
            made = history.versions[id]
            earlier = history.inputs(history.previous(made))
            unchanged = {old for one in earlier for old in (one.version, one.script_version)}
            for one in history.inputs(made):
                if one.script_version and one.script_version not in unchanged:
                    events |= dict.fromkeys(self._edit_events(one.script_version))
                if one.version and one.version not in unchanged and one.version not in versions:
                    events[self._data_event(history.versions[one.version])] = None
                    versions.append(one.version)
        return list(events)

    def _data_event(self, version: Version) -> str:
        """The files of one commit arrive together, as do the sheets or tables of one file."""
        if self.history.inputs(version):
            return version.id
        if (commit := self._edit_event(version.id, None, None)) != version.id:
            return commit
        file = str(version.tags.get(URI, version.item)).partition(PART)[0]
        written = modified(version)
        return xxh3_64_hexdigest(encode([file, written, version.commit])) if written else version.id

    def _edit_events(self, version: str) -> list[str]:
        """The events that a new version of a script may stand for."""
        history, shared = self.history, compiled_from(self.history, version, None)
        script = history.versions[shared.after if shared else version]
        edits = edits_since(history.store, script, history.previous(script))
        return [self._edit_event(script.id, None, None), *(f"commit {e.by.commit}" for e in edits)]

    def _event_of_edit(self, version: str, before: str | None, line: int | None) -> str:
        """The edits of one commit are one event."""
        versions = self.history.versions
        by = line_authorship(self.history.store, versions[version], versions.get(before), line)
        return f"commit {by.commit}" if by else version

    def _diagnosis(self, start: Symptom, result: TraceResult) -> Diagnosis:
        history, end = self.history, result.symptom
        found = Diagnosis(
            self._data_event(end.version),
            end.version.item,
            partial(self._explain, start, result),
            end.version.id,
            distance=len(result.path),
            is_known=not result.unknown,
        )
        if edit := result.edit:
            return replace(found, event=self._edit_event(edit.version, edit.before, edit.line))
        before = history.previous(end.version)
        if before and end.column and end.column not in before.tags.get(COLUMNS, [end.column]):
            return replace(found, arrival="column")
        return replace(found, column=end.column, arrival="rows")

    def _explain(self, start: Symptom, result: TraceResult, quote: bool) -> Explanation:
        found = explain(self.history, start, result, quote=quote)
        return found, mentioned_items(self.history, found, result.symptom.version)

    def _lateness(self, version: Version, late: DatasetDiscrepancy) -> Diagnosis:
        found, end = trace_lateness(self.history, version)
        mentions = mentioned_items(self.history, found, end)
        return Diagnosis(
            f"late {end.id}",
            end.item,
            lambda quote: (with_opening(found, late) if quote else found, mentions),
            end.id,
            distance=len(found.path),
            is_known=found.origin is not None,
        )


_VERDICTS: dict[str, Verdict] = {
    "failed_read": "source",
    "missed_crawl": "source",
    "late": "source",
    "failed_run": "transform",
}
