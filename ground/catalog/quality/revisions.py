"""Comparing a version with one that an earlier revision of the analyser checked.

A newer revision flags things that the older one passed over. Those have not newly gone wrong, so an
upgrade must not report them as if they had.
"""

from contextlib import suppress
from dataclasses import replace

from ground.catalog.core.entries import content_history, modified
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.new_or_standing import ONE_OFF_KINDS, is_new, with_standing
from ground.model.dataset import content_version
from ground.model.discrepancy import Discrepancy
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Draft
from ground.model.labels import MaskedValue
from ground.model.observation import Analysis
from ground.model.shapes import shape_of

Analysed = tuple[Draft, Analysis]


def is_read_again(old: Analysed, new: Analysed) -> bool:
    """Whether two versions are one unchanged file, which two revisions read differently."""
    written = modified(old[0])
    return (
        old[1].revision != new[1].revision and written is not None and written == modified(new[0])
    )


def across_revisions(tx: Transaction, head: Draft, analysis: Analysis) -> Analysis:
    """After an upgrade, a group is new only if the previous version cannot have had its cells."""
    summary, content = analysis.findings, content_version(head)
    fresh = [g for g in summary.groups if g.kind not in ONE_OFF_KINDS and is_new(summary, g)]
    earlier = (one for one in content_history(tx.store, head.item) if one.id != content)
    before = next(earlier, None) if fresh else None
    old = tx.get(ANALYSES, before.id) if before else None
    if before is None or old is None or old.revision == analysis.revision:
        return analysis
    is_same_file = is_read_again((before, old), (head, analysis))
    had = {
        group_key(one)
        for one in summary.examples
        if is_same_file or (one.row and _may_have_had(old, one))
    }
    inherited = [group for group in fresh if group_key(group) in had]
    return replace(analysis, findings=with_standing(summary, inherited, before.id))


def _may_have_had(old: Analysis, found: Discrepancy) -> bool:
    if (found.row or 0) > old.profile.rows:
        return False
    column = next((one for one in old.profile.columns if one.name == found.column), None)
    trace = old.findings.traces.get(found.column or "")
    if not (column and trace and found.value) or old.profile.rows_seen < old.profile.rows:
        return True
    if isinstance(column.min, int | float) and isinstance(column.max, int | float):
        with suppress(ValueError):
            return column.min <= float(found.value) <= column.max
    masked = MaskedValue.parse(found.value)
    shape = masked.shape if masked else shape_of(found.value)
    return shape is None or shape in trace.shapes or not trace.shapes_complete
