"""Drift in which columns there are, and in the type and structure of each."""

from collections.abc import Iterator

from ground.model.discrepancy import AuditSummary, Discrepancy
from ground.model.increments import Analysed, alarm
from ground.model.profile import ColumnProfile
from ground.structure.columns import NUMBER_TYPES

# A column with at most FEW_SHAPES has changed if the share NEW_SHAPES of its rows have others.
FEW_SHAPES = 6
NEW_SHAPES = 0.3
MIN_ROWS = 20


def changes(before: Analysed, after: Analysed) -> Iterator[Discrepancy]:
    old = {column.name: column for column in before.profile.columns}
    new = {column.name: column for column in after.profile.columns}
    for name in old | new:
        if name not in new:
            yield alarm(name, "removed", "Was removed since the previous version.", 0.9)
        elif name not in old:
            yield alarm(name, "added", "Was added since the previous version.", 0.5)
        elif _kind(old[name]) and _kind(new[name]) and _kind(old[name]) != _kind(new[name]):
            reason = f"Changed its type from {old[name].data_type} to {new[name].data_type}."
            yield alarm(name, "type", reason, 0.7)
        elif _is_reshaped(before.findings, after.findings, name):
            was, now = before.findings.structures[name], after.findings.structures[name]
            reason = f"Changed its structure from {was} to {now}."
            if was.pattern == now.pattern:
                reason = f"Changed the format of its {now} values."
            yield alarm(name, "structure", reason, 0.8, now.forms[0].example if now.forms else None)


def _kind(column: ColumnProfile) -> str | None:
    """Whole numbers may gain a fraction, and an empty column has no type to speak of."""
    if not column.distinct_count:
        return None
    return "number" if column.data_type in NUMBER_TYPES else column.data_type


def _is_reshaped(before: AuditSummary, after: AuditSummary, name: str) -> bool:
    old, new = (
        {shape.removeprefix("-"): rows for shape, rows in findings.traces[name].shapes.items()}
        for findings in (before, after)
    )
    if len(old) > FEW_SHAPES or min(sum(old.values()), sum(new.values())) < MIN_ROWS:
        return False
    if len(before.categories.get(name, ())) == 1:
        return False
    unseen = sum(rows for shape, rows in new.items() if shape not in old)
    return unseen >= NEW_SHAPES * sum(new.values())
