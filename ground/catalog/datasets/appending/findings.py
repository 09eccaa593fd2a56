"""The findings of two sets of rows together, within the same bounds."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from ground.model.discrepancy import AuditSummary, ColumnTrace, DiscrepancyGroup
from ground.model.discrepancy_groups import GroupKey, amended, amounts_of, group_key
from ground.model.moments import Moments
from ground.model.observation import Analysis
from ground.model.profile import Profile
from ground.quality.summary import EXAMPLES_PER_GROUP, MAX_TRACED
from ground.structure.column_scan import MAX_CATEGORIES

# These are said of a version as a whole, and are judged afresh for each.
OF_A_VERSION = {"drift", "late", "expectation", "reference"}


def joined_findings(before: Analysis, added: Analysis, whole: Profile) -> AuditSummary:
    """The `added` rows follow those `before`. A column keeps its earlier structure."""
    old = amended(before.findings, lambda group: group.kind in OF_A_VERSION, AuditSummary())
    new, old_rows = added.findings, before.profile.rows
    amounts = _amounts(whole, before, added)
    groups: dict[GroupKey, DiscrepancyGroup] = {group_key(group): group for group in old.groups}
    for group in new.groups:
        earlier = groups.get(group_key(group))
        groups[group_key(group)] = replace(
            group, count=group.count + (earlier.count if earlier else 0)
        )

    # The newest come first, so that a fault of long standing cannot crowd them out.
    moved = [replace(one, row=one.row and one.row + old_rows) for one in new.examples]
    taken: Counter[GroupKey] = Counter()
    examples = []
    for one in (*moved, *old.examples):
        taken[group_key(one)] += 1
        if taken[group_key(one)] <= EXAMPLES_PER_GROUP:
            examples.append(one)

    categories = {
        name: dict(Counter(counts) + Counter(new.categories[name]))
        for name, counts in old.categories.items()
        if name in new.categories
    }
    columns = AuditSummary(
        structures=new.structures | old.structures,
        traces={
            name: replace(
                _joined(
                    old.traces.get(name, ColumnTrace()),
                    new.traces.get(name, ColumnTrace()),
                    old_rows,
                ),
                amounts=amounts.get(name),
            )
            for name in old.traces | new.traces
        },
        categories={
            name: counts for name, counts in categories.items() if len(counts) <= MAX_CATEGORIES
        },
    )
    flags = AuditSummary(groups=tuple(groups.values()), examples=tuple(examples))
    return amended(columns, lambda _: False, flags)


def _amounts(whole: Profile, *parts: Analysis) -> dict[str, Moments]:
    """Those of each text column of the `whole`, which may be of numbers in one of its parts."""
    texts = {column.name for column in whole.columns if column.data_type == "string"}
    found: dict[str, Moments] = {}
    for part in parts:
        for column in part.profile.columns:
            name = column.name
            if name in texts and (amounts := amounts_of(column, part.findings)):
                found[name] = found[name].plus(amounts) if name in found else amounts
    return found


def _joined(old: ColumnTrace, new: ColumnTrace, old_rows: int) -> ColumnTrace:
    shapes = Counter(old.shapes) + Counter(new.shapes)
    flagged = {key: row + old_rows for key, row in new.flagged.items()} | old.flagged
    kept = dict(islice(flagged.items(), MAX_TRACED))
    cells = {
        key: sum(trace.repeats.get(key, 1) for trace in (old, new) if key in trace.flagged)
        for key in kept
    }
    return ColumnTrace(
        shapes=dict(shapes.most_common(MAX_TRACED)),
        flagged=kept,
        shapes_complete=old.shapes_complete and new.shapes_complete and len(shapes) <= MAX_TRACED,
        flagged_complete=old.flagged_complete
        and new.flagged_complete
        and len(flagged) <= MAX_TRACED,
        repeats={key: count for key, count in cells.items() if count > 1},
        zeros=old.zeros + new.zeros,
    )
