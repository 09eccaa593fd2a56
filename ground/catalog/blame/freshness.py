"""Blame for a delivery that has not come."""

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.core.entries import modified
from ground.model.blame import Blame
from ground.model.dataset import DatasetDiscrepancy
from ground.model.graph import Version
from ground.model.lineage import LineageEdge, Place


def trace_lateness(evidence: HistoryLoader, version: Version, flag: DatasetDiscrepancy) -> Blame:
    """Go up through the inputs that used to change for each making, and have not this time."""
    path: list[LineageEdge] = []
    opening, seen = f"{flag.dataset}: {flag.reason}", {version.id}
    while feeds := evidence.feeds(version):
        stalled = [feed for feed in feeds if _has_stalled(evidence, version, feed)]
        stalled = [feed for feed in stalled if _is_late(evidence, feed)] or stalled
        if len(stalled) != 1 or stalled[0].read in seen:
            names = ", ".join(evidence.name(feed.source) for feed in stalled)
            script = evidence.name(feeds[0].via) if feeds[0].via else "whatever makes it"
            doubt = (
                f"Several inputs have stalled: {names}."
                if stalled
                else f"No input of {evidence.name(version.item)} is late: see whether {script} ran."
            )
            return Blame(
                verdict="unknown", origin=None, path=tuple(path), reason=f"{opening} {doubt}"
            )
        path.insert(0, evidence.hop(stalled[0], None))
        version = evidence.version(stalled[0].read or "")
        seen.add(version.id)
    arrived = modified(version) or version.time
    origin = Place(version.item, evidence.name(version.item), None, version.id)
    reason = f"{opening} Nothing has arrived in {origin.name} since {arrived:%Y-%m-%d}."
    how = path[0].how if path else None
    return Blame(verdict="source", origin=origin, path=tuple(path), reason=reason, how=how)


def _has_stalled(evidence: HistoryLoader, made: Version, feed: RunInput) -> bool:
    before = [
        old.read for old in evidence.feeds(evidence.previous(made)) if old.source == feed.source
    ]
    newest = evidence.newest(feed.source)
    return newest is not None and newest.id == feed.read and feed.read not in before


def _is_late(evidence: HistoryLoader, feed: RunInput) -> bool:
    analysis = evidence.analysis(evidence.version(feed.read or ""))
    return analysis is not None and any(group.kind == "late" for group in analysis.findings.groups)
