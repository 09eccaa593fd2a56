"""Turning the result of a trace into a verdict, with a few sentences that explain it."""

from dataclasses import replace
from typing import get_args

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.script_edits import ScriptEdit
from ground.catalog.blame.symptoms import Symptom
from ground.catalog.blame.tracing import TraceResult
from ground.catalog.datasets.authorship import authorship, line_authorship
from ground.catalog.metamodel.diff import text_diff
from ground.model.blame import Blame
from ground.model.graph import Version
from ground.model.lineage import How, Place
from ground.model.projects import CHANGED_BY

_BASIS: dict[How, str] = {
    "observed": "This is based on lineage that runs reported.",
    "inferred": "This is based on lineage inferred from code and file times.",
    "declared": "This is based on lineage that a person declared.",
}


def explain(history: HistoryLoader, start: Symptom, result: TraceResult, *, quote: bool) -> Blame:
    """Without `quote`, the reason leaves out the symptoms, since they quote the data."""
    end, edit = result.symptom, result.edit
    onward = [history.lineage_edge(one.input, one.link) for one in reversed(result.path)]
    path = (*([history.lineage_edge(edit.input, edit.link)] if edit else []), *onward)
    how = max((edge.how for edge in path), key=get_args(How).index, default=None)
    is_upstream = quote and end.version.item != start.version.item
    sentences = [_sentence(history, start, "In")] if quote else []
    if is_upstream and (edit or result.unknown):
        sentences.append("Upstream, " + _sentence(history, end, "in"))

    if result.unknown:
        reason = " ".join(
            [*sentences, "The cause is unknown.", _why_unknown(history, result, quote)]
        )
        return Blame(verdict="unknown", origin=None, path=path, reason=reason, how=how)
    blame = _blame_script(history, end, edit) if edit else _blame_source(history, end, is_upstream)
    sentences.append(blame.reason)
    if scripts := dict.fromkeys(edge.via.name for edge in onward if edge.via):
        sentences.append(f"From there it passed through {', then '.join(scripts)}.")
    if how:
        sentences.append(_BASIS[how])
    return replace(blame, path=path, how=how, reason=" ".join(sentences))


def mentioned_items(history: HistoryLoader, found: Blame, end: Version) -> set[str]:
    """The ids of all that a verdict may name. "unknown" may name any input where it `end`ed."""
    places = [place for edge in found.path for place in (edge.source, edge.target, edge.via)]
    ids = {end.item, *(place.id for place in (found.origin, *places) if place)}
    for version in () if found.origin else (end, history.previous(end)):
        ids.update(id for one in history.inputs(version) for id in (one.dataset, one.script) if id)
    return ids


def _why_unknown(history: HistoryLoader, result: TraceResult, quote: bool) -> str:
    if not (result.rivals or result.rival_edits):
        return result.unknown or ""

    def describe(symptom: Symptom) -> str:
        place, text = _place(history, symptom), symptom.description if quote else "changed"
        return f"in {place}, {text}" if symptom.change and quote else f"{place} {text}"

    scripts = [f"{history.names[edit.input.script]} was edited" for edit in result.rival_edits]
    listed = dict.fromkeys([*(describe(one.symptom) for one in result.rivals), *scripts])
    return f"{result.unknown}: {'; '.join(listed)}."


def _blame_source(history: HistoryLoader, end: Symptom, is_upstream: bool) -> Blame:
    origin = _place(history, end)
    if end.version.removed:
        reason = f"{origin.name} was removed, as {_seen(end.version)}."
        return Blame(verdict="source", origin=origin, path=(), reason=reason)
    verb = "presumably came from" if end.presumed else "first appeared in"
    began = f"It {verb} version {origin.version} of {origin.name}, {_seen(end.version)}"
    rest = f": {_sentence(history, end, 'in')}" if is_upstream else "."
    analysis = history.analysis(end.version)
    if analysis and analysis.change and analysis.change.compared:
        rest += f" That version's change: {analysis.change}."
    if not history.is_derived(end.version):
        rest += " No known script writes it."
    found = Blame(verdict="source", origin=origin, path=(), reason=began + rest, row=end.row)
    if by := authorship(history.store, end.version):
        reason = f"{found.reason} That is commit {by.commit:.10} by {by.author}."
        return replace(found, reason=reason, commit=by.commit, author=by.author)
    return found


def _blame_script(history: HistoryLoader, end: Symptom, edit: ScriptEdit) -> Blame:
    script = history.versions[edit.version]
    before = history.versions[edit.before] if edit.before else None
    origin = Place(script.item, history.names[script.item], end.column, script.id)
    by = line_authorship(history.store, script, before, edit.line)
    where = origin.name + (f", line {edit.line}" if edit.line else "")
    code = " ".join(edit.link.expression.split()) if edit.link else ""
    quoted = f": {code:.200}" if code else ""
    committed = f", commit {by.commit:.10} by {by.author}" if by else ""
    reason = (
        f"The cause is {'an edit to' if before else 'the code in'} {where}{quoted}. "
        f"That is version {script.id}{committed}, {_seen(script)}."
    )
    if script.tags.get(CHANGED_BY) == "":
        reason = (
            f"The cause is a change in the SQL that dbt compiled for {where}{quoted}. Its file and "
            "its macros are the same, so look at --vars, the environment and the target."
        )
    return Blame(
        verdict="transform",
        origin=origin,
        path=(),
        reason=reason,
        line=edit.line,
        diff=text_diff(history.store, before, script) if before else None,
        commit=by.commit if by else None,
        author=by.author if by else None,
    )


def _sentence(history: HistoryLoader, symptom: Symptom, preposition: str) -> str:
    place, row = _place(history, symptom), f" in row {symptom.row:,}" if symptom.row else ""
    if symptom.kind == "value":
        return f"{place} {symptom.description}{row}."
    if symptom.change:
        return f"{preposition} {place}, {symptom.description}."
    return f"{place}{row}: {symptom.description}."


def _seen(version: Version) -> str:
    return f"seen on {version.time:%Y-%m-%d}"


def _place(history: HistoryLoader, symptom: Symptom) -> Place:
    item = symptom.version.item
    return Place(item, history.names[item], symptom.column, symptom.version.id)
