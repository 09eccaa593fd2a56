"""Tracing a symptom upstream to its root cause, one run at a time.

A bad value is followed into the input that held it. Otherwise the first bad run is compared with
the last good one, to see whether a change in an input or in the script explains the symptom. If
both do, or neither, the verdict is "unknown", since a wrong answer is worse than none.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from ground.catalog.blame.candidates import Candidate, Likelihood, best_candidates
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import column_profile
from ground.catalog.blame.script_edits import ScriptEdit, script_edits
from ground.catalog.blame.symptoms import Symptom, as_presumed, value_symptom
from ground.catalog.blame.value_presence import (
    InputLookup,
    as_number,
    could_go_unflagged,
    find_in_inputs,
    find_value,
)
from ground.catalog.datasets.contents import recipe_step_lines
from ground.model.dataset import COLUMNS
from ground.model.graph import Version
from ground.model.lineage import Link
from ground.model.script_lineage import STAR

MAX_DEPTH = 50  # nested calls; a longer trace is done in parts, from its far end


@dataclass(frozen=True, slots=True)
class TraceResult:
    """Where a trace ended: at source data (`symptom` alone), at an `edit`, or `unknown` and why.

    `path` has the candidates that were followed, starting from the flagged table. `rivals` and
    `rival_edits` are the changes that could each explain an unknown.
    """

    symptom: Symptom
    path: tuple[Candidate, ...] = ()
    edit: ScriptEdit | None = None
    unknown: str | None = None
    rivals: tuple[Candidate, ...] = ()
    rival_edits: tuple[ScriptEdit, ...] = ()

    @property
    def origin(self) -> tuple[str | None, str | None]:
        if self.edit:
            return None, self.edit.version
        return self.symptom.version.item, self.symptom.version.id


class _TooDeep(Exception):
    def __init__(self, symptom: Symptom) -> None:
        self.symptom = symptom


class Tracer:
    """Remembers each result, so that the effects of one fault share the work of tracing it."""

    def __init__(self, history: HistoryLoader) -> None:
        self._history, self._names = history, history.names
        self._results: dict[Hashable, TraceResult] = {}
        self._waiting: dict[Hashable, Symptom] = {}  # traces that need one further upstream
        self._active: set[Hashable] = set()
        self._in_cycle: set[Hashable] = set()  # the active traces that have led back to themselves

    def trace(self, symptom: Symptom) -> TraceResult:
        self._waiting = {symptom.key: symptom}
        while self._waiting:
            try:
                self._remembered(self._waiting.popitem()[1])
            except _TooDeep as deep:
                self._waiting[deep.symptom.key] = deep.symptom
        return self._results[symptom.key]

    def _remembered(self, symptom: Symptom) -> TraceResult:
        key = symptom.key
        if key in self._results:
            return self._results[key]
        if key in self._active or key in self._waiting:
            self._in_cycle |= {key} & self._active
            return TraceResult(symptom, unknown="Its lineage leads in a circle.")
        if len(self._active) >= MAX_DEPTH:
            raise _TooDeep(symptom)
        self._active.add(key)
        try:
            result = self._trace(symptom)
        except _TooDeep:
            if len(self._active) == 1:
                self._waiting[key] = symptom
            raise
        finally:
            self._active.remove(key)
            self._in_cycle.discard(key)
        if not self._in_cycle:  # otherwise it would differ if the trace had started from here
            self._results[key] = result
        return result

    def _trace(self, symptom: Symptom) -> TraceResult:
        if symptom.kind != "value":
            return self._compare_runs(symptom)
        if result := self._trace_recipe(symptom):
            return result
        first = self._first_bad_version(symptom)
        for bad in (first, symptom):  # the run that wrote the first may not have been recorded
            if candidates := self._inputs_with_value(bad):
                return self._follow(bad, candidates)
        return self._not_seen_upstream(first) or self._compare_runs(first)

    def _not_seen_upstream(self, symptom: Symptom) -> TraceResult | None:
        """The result for a value that a script only copies, if no input was seen to hold it."""
        history = self._history
        lookups = list(find_in_inputs(history, symptom))
        if symptom.contextual or not lookups or any(one.link.role != "copy" for one in lookups):
            return None
        if self._edits(symptom, history.previous(symptom.version)):
            return None
        possible = [one for one in lookups if one.presence.state == "possible"]
        if len(possible) == 1 and could_go_unflagged(history, possible[0]):
            candidate = self._candidate(possible[0], symptom)
            presumed = as_presumed(candidate.symptom)
            return self._follow(symptom, [replace(candidate, symptom=presumed)])
        if as_number(symptom.value) is not None or self._missing_evidence(symptom):
            return None
        sources = ", ".join(f"{self._names[o.input.dataset]}.{o.link.source}" for o in lookups)
        unknown = (
            f"It is copied from {sources}, where the value was not seen. "
            "It may have been changed after it was written."
        )
        return TraceResult(symptom, unknown=unknown)

    def _trace_recipe(self, symptom: Symptom) -> TraceResult | None:
        """A recipe's run records which of its steps, if any, produced each flagged value."""
        history, inputs = self._history, self._history.inputs(symptom.version)
        if not inputs or (run := history.recipe_runs.get(symptom.version.id)) is None:
            return None
        cell = symptom.column, symptom.row
        replay = next((one for one in run.replays if (one.column, one.row) == cell), None)
        input = next((one for one in inputs if one.script == run.recipe.id), None)
        if replay is None or input is None:
            return None
        if replay.step is not None:
            code = history.code.get(input.script_version)
            line = recipe_step_lines(code.text).get(replay.step) if code else None
            step = f"step {replay.step}, {run.steps[replay.step - 1].summary}"
            link = Link(STAR, replay.column, "derive", step, line or 0)
            return TraceResult(symptom, edit=ScriptEdit(input, link, None, line, certain=True))
        if input.version is None:
            return None
        read, link = history.versions[input.version], Link(replay.origin_column, replay.column)
        found = find_value(history.analysis(read), link.source, symptom.value or "", fuzzy=True)
        lookup = InputLookup(input, link, read, replace(found, row=replay.origin_row))
        return self._follow(symptom, [self._candidate(lookup, symptom)])

    def _follow(self, symptom: Symptom, candidates: Sequence[Candidate]) -> TraceResult:
        """Trace each candidate. Those that reach an origin must all reach the same one."""
        distinct = {(c.symptom.version.id, c.symptom.column): c for c in reversed(candidates)}
        results = []
        for candidate in reversed(distinct.values()):
            result = self._remembered(candidate.symptom)
            results.append(replace(result, path=(candidate, *result.path)))
        known = [result for result in results if not result.unknown]
        if len({result.origin for result in known}) > 1:
            return self._ambiguous(symptom, candidates)
        return (known or results)[0]

    def _inputs_with_value(self, symptom: Symptom) -> list[Candidate]:
        """The inputs that are known to have held the value."""
        lookups = list(find_in_inputs(self._history, symptom))
        seen = [one for one in lookups if one.presence.state == "seen"]
        # If it was flagged in the input too, it is the same error, and not just the same text.
        chosen = [one for one in seen if one.presence.row]
        if not (chosen or symptom.contextual):
            chosen = [one for one in seen if one.link.role == "copy"]
        return [self._candidate(lookup, symptom) for lookup in chosen]

    def _candidate(self, lookup: InputLookup, symptom: Symptom) -> Candidate:
        column = column_profile(self._history.analysis(lookup.version), lookup.link.source)
        name = column.name if column else lookup.link.source
        upstream = value_symptom(lookup.version, name, lookup.presence.value, lookup.presence.row)
        upstream = replace(upstream, contextual=symptom.contextual)
        if lookup.presence.by_shape:
            upstream = as_presumed(upstream)
        return Candidate(Likelihood.LIKELY, lookup.input, lookup.link, upstream)

    def _first_bad_version(self, symptom: Symptom) -> Symptom:
        """The symptom in the first of the consecutive versions that hold its value."""
        while before := self._history.previous(symptom.version):
            found = find_value(self._history.analysis(before), symptom.column, symptom.value or "")
            if found.state != "seen" or (symptom.contextual and found.row is None):
                break
            symptom = replace(symptom, version=before, row=found.row, before=None)
            symptom = as_presumed(symptom) if found.by_shape else symptom
        return symptom

    def _compare_runs(self, symptom: Symptom) -> TraceResult:
        history, bad = self._history, symptom.version
        if symptom.kind == "missing_input":
            return TraceResult(symptom)
        if not history.inputs(bad):
            if not history.is_derived(bad):
                return TraceResult(symptom)
            return TraceResult(symptom, unknown="The run that wrote this version was not recorded.")
        good = symptom.before or history.previous(bad)
        candidates, edits = best_candidates(history, symptom, good), self._edits(symptom, good)
        likely = [one for one in candidates if one.likelihood > Likelihood.POSSIBLE]
        certain_edits = [edit for edit in edits if edit.certain]

        if likely and (likely[0].same_size or not certain_edits):
            return self._follow(symptom, likely)
        if len(certain_edits) == 1 and not likely:
            return TraceResult(symptom, edit=certain_edits[0])
        if len(edits) + bool(candidates) > 1:
            return self._ambiguous(symptom, candidates, edits)
        if gap := self._missing_evidence(symptom):
            return TraceResult(symptom, unknown=gap)
        if candidates:
            return self._follow(symptom, candidates)
        return self._by_elimination(symptom, good, edits[0] if edits else None)

    def _by_elimination(
        self, symptom: Symptom, good: Version | None, edit: ScriptEdit | None
    ) -> TraceResult:
        """The verdict when no input is a candidate, and no edit is certain to affect the column."""
        if good is None:
            step = self._step_that_made(symptom)
            unknown = None if step else "There is no earlier version to compare it with."
            return TraceResult(symptom, edit=step, unknown=unknown)
        if edit is None:
            unknown = "No change in its inputs or its script accounts for it."
            return TraceResult(symptom, unknown=self._non_numeric_input(symptom) or unknown)
        old, new = ({i.version for i in self._history.inputs(v)} for v in (good, symptom.version))
        if symptom.kind == "value" and old != new:
            script = self._names[edit.input.script]
            unknown = f"{script} was edited, but not in a way that is known to affect this column."
            return TraceResult(symptom, unknown=unknown)
        return TraceResult(symptom, edit=edit)

    def _edits(self, symptom: Symptom, good: Version | None) -> list[ScriptEdit]:
        edits = list(script_edits(self._history, symptom.column, good, symptom.version))
        if symptom.kind == "categories" and symptom.column is None and not edits:
            # A test of whole rows may be about any column.
            columns = symptom.version.tags.get(COLUMNS, ())
            each = (
                e for c in columns for e in script_edits(self._history, c, good, symptom.version)
            )
            edits = list({edit.version: edit for edit in each if edit.certain}.values())
        return [edit for edit in edits if not (edit.only_rounds and symptom.change)]

    def _missing_evidence(self, symptom: Symptom) -> str | None:
        """A sentence on what the catalog lacks, if that keeps it from ruling out an input."""
        for input in self._history.inputs(symptom.version):
            name = self._names[input.dataset]
            if input.has_column_lineage and symptom.column and not input.links(symptom.column):
                continue
            if not input.is_view and self._history.input_analysis(input) is None:
                return f"No data of its input {name} is in the catalog. Crawl that too."
            unsure_script = input.other_script_version not in (None, input.script_version)
            unsure_input = input.other_version not in (None, input.version)
            if unsure_script or unsure_input:
                changed = name if unsure_input else self._names[input.script]
                return (
                    f"{changed} was changed after this version was written, so it is not certain "
                    "what the run used. Run the pipeline again, then crawl."
                )
        return None

    def _non_numeric_input(self, symptom: Symptom) -> str | None:
        """A sentence on the text column, if any, that a changed mean or total is computed from."""
        if symptom.change is None or symptom.change.metric not in ("mean", "total"):
            return None
        for input in self._history.inputs(symptom.version):
            for link in input.links(symptom.column):
                column = column_profile(self._history.input_analysis(input), link.source)
                if column and column.avg is None and link.role != "indirect":
                    place = f"{self._names[input.dataset]}.{column.name}"
                    return f"It comes from {place}, which is not all numbers and so has no mean."
        return None

    def _step_that_made(self, symptom: Symptom) -> ScriptEdit | None:
        """The step that must have produced a malformed value, since no input can have held it."""
        if symptom.kind != "value" or as_number(symptom.value) is not None:
            return None  # correct arithmetic can turn ordinary numbers into an outlier
        lookups = list(find_in_inputs(self._history, symptom))
        if not all(one.presence.state == "absent" and self._is_clean(one) for one in lookups):
            return None
        for one in lookups:
            if one.link.role == "derive" and one.input.script_version:
                return ScriptEdit(one.input, one.link, None, one.link.line or None, certain=True)
        return None

    def _is_clean(self, lookup: InputLookup) -> bool:
        analysis = self._history.analysis(lookup.version)
        column = column_profile(analysis, lookup.link.source)
        if analysis is None or column is None or not lookup.input.has_column_lineage:
            return False
        return all(group.column != column.name for group in analysis.findings.groups)

    def _ambiguous(
        self, symptom: Symptom, candidates: Sequence[Candidate], edits: Sequence[ScriptEdit] = ()
    ) -> TraceResult:
        unknown = "More than one change could explain it"
        return TraceResult(
            symptom, unknown=unknown, rivals=tuple(candidates), rival_edits=tuple(edits)
        )
