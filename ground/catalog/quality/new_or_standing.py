"""Whether a discrepancy is new in a version, or standing: already there in earlier ones."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from xxhash import xxh3_64_hexdigest

from ground.model.codec import encode
from ground.model.discrepancy import AuditSummary, DiscrepancyGroup, Standing
from ground.model.discrepancy_groups import GroupKey, group_key
from ground.model.observation import Analysis

ONE_OFF_KINDS = ("drift", "late")  # these are accepted for one version, and not for good
# A group that grows by this factor, and by this many cells, counts as new.
SURGE_FACTOR, SURGE_CELLS = 4, 20
# So does a group of outliers, once the most extreme of them is this many times as far out.
EXTREME_FACTOR = 3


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


def with_standing(
    summary: AuditSummary, groups: Iterable[DiscrepancyGroup], version: str
) -> AuditSummary:
    """A summary in which these groups have stood since `version`, or since they were first seen."""
    known = dict(summary.standing or {})
    for group in groups:
        earlier = known.get(_id(group))
        known[_id(group)] = Standing(earlier.since if earlier else version, group.count)
    return replace(summary, standing=known)


def renew_worsened(now: Analysis, last: Analysis, accepted: Collection[GroupKey]) -> Analysis:
    """Count a standing group as new if it has values of another order than in the `last` version.

    Those are far more extreme outliers or, in a change that was `accepted`, yet another format.
    """

    def is_worse(group: DiscrepancyGroup) -> bool:
        if group.kind == "outlier" and _has_gone_further(group, now, last):
            return True
        old, new = (one.findings.traces.get(group.column or "") for one in (last, now))
        is_level = group_key(group) in accepted and group.kind not in ONE_OFF_KINDS
        return bool(is_level and old and new and new.shapes.keys() - old.shapes.keys())

    if not (known := now.findings.standing):
        return now
    worse = set(map(_id, filter(is_worse, now.findings.groups)))
    kept = {id: one for id, one in known.items() if id not in worse}
    return replace(now, findings=replace(now.findings, standing=kept))


def _has_gone_further(group: DiscrepancyGroup, now: Analysis, last: Analysis) -> bool:
    old, new = (
        next((one for one in analysis.profile.columns if one.name == group.column), None)
        for analysis in (last, now)
    )
    if not (old and new and (middle := (old.quantiles or {}).get("p50")) is not None):
        return False
    before, after = (old.max, new.max) if group.cause == "high" else (old.min, new.min)
    if not (isinstance(before, int | float) and isinstance(after, int | float)):
        return False
    return abs(after - middle) > EXTREME_FACTOR * abs(before - middle)


def _id(group: DiscrepancyGroup) -> str:
    """A hash, since a cause may name a dataset that some readers are barred from."""
    return xxh3_64_hexdigest(encode(group_key(group)))
