"""Why a script that used to run now fails: it was edited, or lost an input or a column."""

from collections.abc import Iterator

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.script_edits import whole_edit
from ground.catalog.blame.symptoms import Symptom
from ground.catalog.blame.tracing import Tracer, TraceResult
from ground.catalog.core.entries import modified
from ground.catalog.core.records.lineage import SCRIPT_LINKS
from ground.catalog.lineage.run_matching import crawl_end
from ground.catalog.lineage.runs import recent_runs
from ground.model.causes import FailedCheck
from ground.model.dataset import COLUMNS
from ground.model.graph import Version
from ground.model.lineage import links_in

SCRIPT_CHECK = "script "  # before a script's id: no run was seen to fail, but one would


def is_broken_script(failure: FailedCheck) -> bool:
    return failure.kind == "failed_run" and failure.check.startswith(SCRIPT_CHECK)


def trace_failed_run(
    history: HistoryLoader, tracer: Tracer, subject: str, failure: FailedCheck
) -> TraceResult | None:
    """None if it never ran, or if nothing that has changed since explains the failure."""
    script = failure.by
    newest = history.newest(script) if script else None
    links = SCRIPT_LINKS.get(history.store, newest.id) if newest else None
    if not (newest and links and (is_broken_script(failure) or len(links.outputs) == 1)):
        return None
    output = history.newest(subject if is_broken_script(failure) else links.outputs[0])
    inputs = [one for one in history.inputs(output) if one.script == script]
    if not (output and inputs):
        return None
    for head in removed_inputs(history, output, inputs):
        if head.item in links.inputs:
            return TraceResult(Symptom(head, None, "missing_input", "no longer exists"))
    lost = next((found for one in inputs for found in _lost_columns(history, one)), None)
    if lost:
        return tracer.trace(lost)
    if _has_run(history, newest, output) or not (edit := whole_edit(history, inputs[0], newest.id)):
        return None
    return TraceResult(Symptom(output, None, "schema", "could not be built"), edit=edit)


def removed_inputs(history: HistoryLoader, output: Version, run: list[RunInput]) -> list[Version]:
    """The removal of each source table that a run read, if nothing was written after it.

    What goes in the crawl that brings the output was used up by the run, as from an inbox.
    """
    heads = history.store.latest([one.dataset for one in run]).values()
    return [
        head
        for head in heads
        if head.removed
        and head.commit > (crawl_end(history.store, output.commit) or head.commit)
        and not history.rebuilt_since(output.id, head)
        and not history.is_derived(head)
    ]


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
