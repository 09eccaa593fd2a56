"""Merging the audit summaries of two sets of rows, within the size limits of one."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from ground.model.discrepancy import AuditSummary, ColumnTrace, DiscrepancyGroup
from ground.model.discrepancy_groups import GroupKey, amounts_of, group_key, replace_groups
from ground.model.moments import Moments
from ground.model.observation import Analysis
from ground.model.profile import Profile
from ground.quality.summary import EXAMPLES_PER_GROUP, MAX_TRACED
from ground.structure.column_scan import MAX_CATEGORIES

# These describe a whole version, so they are worked out again for each one and not carried over.
PER_VERSION_KINDS = {"drift", "late", "expectation", "reference"}


def merge_findings(before: Analysis, added: Analysis, whole: Profile) -> AuditSummary:
    """The `added` rows come after those `before`. A column keeps its earlier structure."""
    old = replace_groups(
        before.findings, lambda group: group.kind in PER_VERSION_KINDS, AuditSummary()
    )
    new, old_rows = added.findings, before.profile.rows
    amounts = _merge_amounts(whole, before, added)
    groups: dict[GroupKey, DiscrepancyGroup] = {group_key(group): group for group in old.groups}
    for group in new.groups:
        key = group_key(group)
        earlier = groups[key].count if key in groups else 0
        groups[key] = replace(group, count=group.count + earlier)

    # The newest come first, so that an old problem with many examples cannot crowd them out.
    renumbered = [replace(one, row=one.row and one.row + old_rows) for one in new.examples]
    taken: Counter[GroupKey] = Counter()
    examples = []
    for one in (*renumbered, *old.examples):
        taken[group_key(one)] += 1
        if taken[group_key(one)] <= EXAMPLES_PER_GROUP:
            examples.append(one)

    categories = {
        name: dict(Counter(counts) + Counter(new.categories[name]))
        for name, counts in old.categories.items()
        if name in new.categories
    }
    traces = {}
    for name in old.traces | new.traces:
        first, second = (part.traces.get(name, ColumnTrace()) for part in (old, new))
        traces[name] = replace(_merge_traces(first, second, old_rows), amounts=amounts.get(name))
    columns = AuditSummary(
        structures=new.structures | old.structures,
        traces=traces,
        categories={name: c for name, c in categories.items() if len(c) <= MAX_CATEGORIES},
    )
    discrepancies = AuditSummary(groups=tuple(groups.values()), examples=tuple(examples))
    return replace_groups(columns, lambda _: False, discrepancies)


def _merge_amounts(whole: Profile, *parts: Analysis) -> dict[str, Moments]:
    """The moments of each column that is text in the `whole`, but may be numeric in a part."""
    texts = {column.name for column in whole.columns if column.data_type == "string"}
    found: dict[str, Moments] = {}
    for part in parts:
        for column in part.profile.columns:
            name = column.name
            if name in texts and (amounts := amounts_of(column, part.findings)):
                found[name] = found[name].plus(amounts) if name in found else amounts
    return found


def _merge_traces(old: ColumnTrace, new: ColumnTrace, old_rows: int) -> ColumnTrace:
    shapes = Counter(old.shapes) + Counter(new.shapes)
    flagged = {key: row + old_rows for key, row in new.flagged.items()} | old.flagged
    kept = dict(islice(flagged.items(), MAX_TRACED))
    cells = {
        key: sum(trace.repeats.get(key, 1) for trace in (old, new) if key in trace.flagged)
        for key in kept
    }
    both_complete = old.flagged_complete and new.flagged_complete
    return ColumnTrace(
        shapes=dict(shapes.most_common(MAX_TRACED)),
        flagged=kept,
        shapes_complete=old.shapes_complete and new.shapes_complete and len(shapes) <= MAX_TRACED,
        flagged_complete=both_complete and len(flagged) <= MAX_TRACED,
        repeats={key: count for key, count in cells.items() if count > 1},
        zeros=old.zeros + new.zeros,
    )
