"""Telling what went wrong in a version from what was wrong before it."""

from xxhash import xxh3_64_hexdigest

from ground.model.codec import encode
from ground.model.discrepancy import Findings, Group, Standing
from ground.model.findings import group_key

EVENTS = ("drift", "late")  # each is of one version, so a second is as new as the first
# A group that grows this many times over, and by this many cells, has a new cause.
SURGE, SURGE_CELLS = 4, 20


def standing(findings: Findings, version: str) -> dict[str, Standing]:
    """What the findings of a content version hand on to the next."""
    return {
        _id(group): Standing(since(findings, group) or version, group.count)
        for group in findings.groups
        if group.kind not in EVENTS
    }


def since(findings: Findings, group: Group) -> str | None:
    """The earlier version since which a group has stood, if any."""
    old = (findings.standing or {}).get(_id(group))
    if old is None or group.count >= max(SURGE * old.count, old.count + SURGE_CELLS):
        return None
    return old.since


def is_new(findings: Findings, group: Group) -> bool:
    """Nothing in a dataset's first version is new: there is no better one to go back to."""
    return findings.standing is not None and since(findings, group) is None


def _id(group: Group) -> str:
    """A hash, since a cause may name a dataset that some readers are barred from."""
    return xxh3_64_hexdigest(encode(group_key(group)))
