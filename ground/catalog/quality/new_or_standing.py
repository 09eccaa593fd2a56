"""Whether a discrepancy is new in a version, or standing: already there in earlier ones."""

from collections import Counter
from collections.abc import Mapping

from xxhash import xxh3_64_hexdigest

from ground.model.codec import encode
from ground.model.discrepancy import AuditSummary, DiscrepancyGroup, Standing
from ground.model.discrepancy_groups import group_key

ONE_OFF_KINDS = ("drift", "late")  # these are accepted for one version, and not for good
# A group that grows by this factor, and by this many cells, counts as new.
SURGE_FACTOR, SURGE_CELLS = 4, 20


def standing(past: Mapping[str, AuditSummary]) -> dict[str, Standing]:
    """The groups that count as standing in the next version, given the `past`, oldest first.

    These are the groups of the last version, and those of the one before it that most versions had.
    """
    times = Counter(group_key(group) for summary in past.values() for group in summary.groups)
    recent = list(past.items())[-2:]
    return {
        _id(group): Standing(since(summary, group) or version, group.count)
        for version, summary in recent
        for group in summary.groups
        if group.kind != "late"
        and (version == recent[-1][0] or times[group_key(group)] > len(past) / 2)
    }


def since(summary: AuditSummary, group: DiscrepancyGroup) -> str | None:
    """The earlier version in which a standing group first appeared. None if it is new."""
    old = (summary.standing or {}).get(_id(group))
    if old is None or group.count >= max(SURGE_FACTOR * old.count, old.count + SURGE_CELLS):
        return None
    return old.since


def is_new(summary: AuditSummary, group: DiscrepancyGroup) -> bool:
    """Nothing in a dataset's first version is new: there is no better one to go back to."""
    return summary.standing is not None and since(summary, group) is None


def _id(group: DiscrepancyGroup) -> str:
    """A hash, since a cause may name a dataset that some readers are barred from."""
    return xxh3_64_hexdigest(encode(group_key(group)))
