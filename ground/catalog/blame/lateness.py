"""Tracing a late table upstream to the input that has stopped arriving."""

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.core.entries import modified
from ground.model.blame import Blame
from ground.model.graph import Version
from ground.model.lineage import LineageEdge, Place


def trace_lateness(history: HistoryLoader, version: Version) -> tuple[Blame, Version]:
    """Go upstream through the inputs that used to change for every run, and have now stopped.

    Also returns the version at which that ends.
    """
    path: list[LineageEdge] = []
    names, visited = history.names, {version.id}
    while inputs := history.inputs(version):
        stalled = [input for input in inputs if _has_stalled(history, version, input)]
        stalled = [input for input in stalled if _is_late(history, input)] or stalled
        if len(stalled) != 1 or stalled[0].version in visited:
            script = names[inputs[0].script] if inputs[0].script else "the job that writes it"
            why = f"No input of {names[version.item]} is late: check whether {script} ran"
            if stalled:
                why = "Several inputs have stalled: " + ", ".join(names[i.dataset] for i in stalled)
            unknown = Blame(verdict="unknown", origin=None, path=tuple(path), reason=f"{why}.")
            return unknown, version
        path.insert(0, history.lineage_edge(stalled[0], None))
        version = history.versions[stalled[0].version]
        visited.add(version.id)
    arrived = modified(version) or version.time
    origin = Place(version.item, names[version.item], None, version.id)
    reason = f"Nothing has arrived in {origin.name} since {arrived:%Y-%m-%d}."
    how = path[0].how if path else None
    return Blame(verdict="source", origin=origin, path=tuple(path), reason=reason, how=how), version


def _has_stalled(history: HistoryLoader, output: Version, input: RunInput) -> bool:
    """Whether the input was new for the last run, and has not changed since."""
    earlier = history.inputs(history.previous(output))
    read_before = [old.version for old in earlier if old.dataset == input.dataset]
    newest = history.newest(input.dataset)
    return newest is not None and newest.id == input.version and input.version not in read_before


def _is_late(history: HistoryLoader, input: RunInput) -> bool:
    analysis = history.input_analysis(input)
    return analysis is not None and any(group.kind == "late" for group in analysis.findings.groups)
