"""A finding as a verdict, with its reason in a few sentences."""

from dataclasses import replace
from typing import get_args

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.script_edits import ScriptEdit
from ground.catalog.blame.symptoms import Symptom
from ground.catalog.blame.tracing import TraceResult
from ground.catalog.datasets.authorship import authorship
from ground.catalog.metamodel.diff import text_diff
from ground.model.blame import Blame
from ground.model.graph import Version
from ground.model.lineage import How, LineageEdge, Place

_RESTS_ON: dict[How, str] = {
    "observed": "This rests on lineage that runs reported.",
    "inferred": "This rests on lineage inferred from code and file times.",
    "declared": "This rests on lineage that a person declared.",
}


def explain(evidence: HistoryLoader, flagged: Symptom, finding: TraceResult) -> Blame:
    """`flagged` is where the trail began."""
    end, edit = finding.symptom, finding.edit
    onward = [evidence.hop(lead.feed, lead.link) for lead in reversed(finding.trail)]
    path = (*([evidence.hop(edit.feed, edit.link)] if edit else []), *onward)
    how = max((edge.how for edge in path), key=get_args(How).index, default=None)
    elsewhere = end.version.item != flagged.version.item
    told = [_sentence(evidence, flagged, "In")]
    if elsewhere and (edit or finding.doubt):
        told.append("Upstream, " + _sentence(evidence, end, "in"))

    if finding.doubt:
        blame = Blame(verdict="unknown", origin=None, path=path, reason=finding.doubt)
        return replace(
            blame, how=how, reason=" ".join([*told, "The cause is unknown.", blame.reason])
        )
    blame = _transform(evidence, end, edit) if edit else _source(evidence, end, elsewhere)
    closing = [*_route(onward), *([_RESTS_ON[how]] if how else [])]
    return replace(blame, path=path, how=how, reason=" ".join([*told, blame.reason, *closing]))


def _source(evidence: HistoryLoader, end: Symptom, elsewhere: bool) -> Blame:
    origin = _place(evidence, end)
    came = f"It came in with version {origin.version} of {origin.name}, {_seen(end.version)}"
    there = f": {_sentence(evidence, end, 'in')}" if elsewhere else ", which no known script makes."
    return Blame(verdict="source", origin=origin, path=(), reason=came + there, row=end.row)


def _transform(evidence: HistoryLoader, end: Symptom, edit: ScriptEdit) -> Blame:
    script = evidence.version(edit.feed.ran or "")
    before = evidence.version(edit.before) if edit.before else None
    origin = Place(script.item, evidence.name(script.item), end.column, script.id)
    by = authorship(evidence.store, script)
    where = origin.name + (f", line {edit.line}," if edit.line else "")
    code = " ".join(edit.link.expression.split()) if edit.link else ""
    did = f"did it: {code:.200}" if code else "did it"
    committed = f", commit {by.commit:.10} by {by.author}" if by else ""
    reason = (
        f"{'An edit to' if before else 'The code in'} {where} {did}. "
        f"That is version {script.id}{committed}, {_seen(script)}."
    )
    return Blame(
        verdict="transform",
        origin=origin,
        path=(),
        reason=reason,
        line=edit.line,
        diff=text_diff(evidence.store, before, script) if before else None,
        commit=by.commit if by else None,
        author=by.author if by else None,
    )


def _sentence(evidence: HistoryLoader, symptom: Symptom, preposition: str) -> str:
    place, row = _place(evidence, symptom), f" in row {symptom.row:,}" if symptom.row else ""
    if symptom.nature == "value":
        return f"{place} {symptom.told}{row}."
    if symptom.move:
        return f"{preposition} {place}, {symptom.told}."
    return f"{place}{row}: {symptom.told}."


def _seen(version: Version) -> str:
    return f"seen on {version.time:%Y-%m-%d}"


def _route(path: list[LineageEdge]) -> list[str]:
    scripts = dict.fromkeys(edge.via.name for edge in path if edge.via)
    return [f"From there it came through {', then '.join(scripts)}."] if scripts else []


def _place(evidence: HistoryLoader, symptom: Symptom) -> Place:
    item = symptom.version.item
    return Place(item, evidence.name(item), symptom.column, symptom.version.id)
