"""Drift in which columns there are, and in the type of each. An added column is no drift."""

from collections.abc import Iterator, Sequence

from ground.model.discrepancy_groups import amounts_of
from ground.quality.drift.versions import Drift, Observed
from ground.structure.columns import NUMBER_TYPES


def changes(past: Sequence[Observed], now: Observed) -> Iterator[Drift]:
    last = past[-1]
    missing = [name for name, cause in last.open_drift if name and cause == "removed"]
    for name in (*last.columns, *missing):
        if name not in now.columns:
            yield Drift(name, "removed", "Was removed.", 0.9)
    for name in now.columns:
        typed = (one for one in reversed(past) if name in one.columns and _kind(one, name))
        good = next((one for one in typed if (name, "type") not in one.open_drift), None)
        if good and _kind(now, name) not in (None, _kind(good, name)):
            before, after = good.columns[name].data_type, now.columns[name].data_type
            is_repaired = before == "string" and good.flagged_cells(name) > now.flagged_cells(name)
            if before != after and not is_repaired:
                yield Drift(name, "type", f"Changed its type from {before} to {after}.", 0.7)


def _kind(version: Observed, name: str) -> str | None:
    """Whole numbers may gain a fraction or a few flagged cells, and an empty column has no type."""
    column = version.columns[name]
    if not column.distinct_count:
        return None
    has_strays = amounts_of(column, version.analysis.findings) and version.flagged_cells(name)
    return "number" if column.data_type in NUMBER_TYPES or has_strays else column.data_type
