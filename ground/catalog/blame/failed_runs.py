"""Why a script that used to run now fails: it was edited, or an input lost a column."""

from collections.abc import Iterator

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.script_edits import whole_edit
from ground.catalog.blame.symptoms import Symptom
from ground.catalog.blame.tracing import Tracer, TraceResult
from ground.catalog.core.entries import modified
from ground.catalog.core.records.lineage import SCRIPT_LINKS
from ground.catalog.lineage.runs import recent_runs
from ground.model.dataset import COLUMNS
from ground.model.graph import Version
from ground.model.lineage import links_in


def trace_failed_run(history: HistoryLoader, tracer: Tracer, script: str) -> TraceResult | None:
    """None if it never ran, or if nothing that has changed since explains the failure."""
    newest = history.newest(script)
    links = SCRIPT_LINKS.get(history.store, newest.id) if newest else None
    if not (newest and links and len(links.outputs) == 1):
        return None
    output = history.newest(links.outputs[0])
    inputs = [one for one in history.inputs(output) if one.script == script]
    if not (output and inputs):
        return None
    lost = next((found for one in inputs for found in _lost_columns(history, one)), None)
    if lost:
        return tracer.trace(lost)
    if _has_run(history, newest, output) or not (edit := whole_edit(history, inputs[0], newest.id)):
        return None
    return TraceResult(Symptom(output, None, "schema", "could not be built"), edit=edit)


def _lost_columns(history: HistoryLoader, read: RunInput) -> Iterator[Symptom]:
    """The columns that the last good run used, and that the input no longer has."""
    was, now = history.versions.get(read.version), history.newest(read.dataset)
    if was and now:
        used = {link.source.casefold() for link in links_in(read.edge_version.tags)}
        left = {name.casefold() for name in now.tags.get(COLUMNS, ())}
        for name in was.tags.get(COLUMNS, ()):
            if name.casefold() in used - left:
                yield Symptom(now, name, "schema", "was removed", before=was)


def _has_run(history: HistoryLoader, script: Version, output: Version) -> bool:
    """Whether a run has completed since a version of a script was saved."""
    runs = (run for run in recent_runs(history.store, output.item) if run.state == "complete")
    last, saved = next(runs, None), modified(script)
    return bool(last and saved and last.started >= saved)
