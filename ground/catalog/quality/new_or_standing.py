"""Telling what went wrong in a version from what was wrong before it."""

from collections import Counter
from collections.abc import Mapping

from xxhash import xxh3_64_hexdigest

from ground.model.codec import encode
from ground.model.discrepancy import AuditSummary, DiscrepancyGroup, Standing
from ground.model.discrepancy_groups import group_key

EVENTS = ("drift", "late")  # each is of one version, so a second is as new as the first
# A group that grows this many times over, and by this many cells, has a new cause.
SURGE, SURGE_CELLS = 4, 20


def standing(past: Mapping[str, AuditSummary]) -> dict[str, Standing]:
    """What earlier content versions, oldest first, hand on to the next.

    That is the groups of the last one, and any usual group that the last one happens to lack.
    """
    times = Counter(group_key(group) for findings in past.values() for group in findings.groups)
    recent = list(past.items())[-2:]
    return {
        _id(group): Standing(since(findings, group) or version, group.count)
        for version, findings in recent
        for group in findings.groups
        if group.kind not in EVENTS
        and (version == recent[-1][0] or times[group_key(group)] > len(past) / 2)
    }


def since(findings: AuditSummary, group: DiscrepancyGroup) -> str | None:
    """The earlier version since which a group has stood, if any."""
    old = (findings.standing or {}).get(_id(group))
    if old is None or group.count >= max(SURGE * old.count, old.count + SURGE_CELLS):
        return None
    return old.since


def is_new(findings: AuditSummary, group: DiscrepancyGroup) -> bool:
    """Nothing in a dataset's first version is new: there is no better one to go back to."""
    return findings.standing is not None and since(findings, group) is None


def _id(group: DiscrepancyGroup) -> str:
    """A hash, since a cause may name a dataset that some readers are barred from."""
    return xxh3_64_hexdigest(encode(group_key(group)))
