"""Drift in which columns there are, and in the type of each. An added column is no drift."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from ground.model.discrepancy_groups import amounts_of
from ground.quality.drift.versions import Drift, Observed
from ground.structure.columns import NUMBER_TYPES


def changes(past: Sequence[Observed], now: Observed) -> Iterator[Drift]:
    last = past[-1]
    missing = [name for name, cause in last.open_drift if name and cause == "removed"]
    renamed_back = interim_names(past, now)
    for name in (*last.columns, *missing):
        if name not in now.columns and name not in renamed_back:
            removed, added = _swap([*past, now], name)
            is_rename = len(removed) == len(added) == 1 and added[0] in now.columns
            rest = f', and "{added[0]}" was added' if is_rename else ""
            yield Drift(name, "removed", f"Was removed{rest}.", 0.9)
    for name in now.columns:
        typed = (one for one in reversed(past) if name in one.columns and _kind(one, name))
        good = next((one for one in typed if (name, "type") not in one.open_drift), None)
        if good and _kind(now, name) not in (None, _kind(good, name)):
            before, after = good.columns[name].data_type, now.columns[name].data_type
            is_repaired = before == "string" and good.flagged_cells(name) > now.flagged_cells(name)
            if before != after and not is_repaired:
                yield Drift(name, "type", f"Changed its type from {before} to {after}.", 0.7)


def interim_names(past: Sequence[Observed], now: Observed) -> set[str]:
    """The columns that came when another went, which is now back. To lose them is a repair.

    Where only the new partitions renamed a column, it went by turning null.
    """

    def is_back(name: str | None, cause: str) -> bool:
        if name is None or name not in now.columns:
            return False
        return cause == "removed" or (
            cause == "nulls" and now.sample(name, now.analysis.delivery).present > 0
        )

    names: set[str] = set()
    for key in (key for key in past[-1].open_drift if is_back(*key)):
        began = (pair for pair in reversed(list(pairwise(past))) if key not in pair[0].open_drift)
        for before, after in islice(began, 1):
            names |= after.columns.keys() - before.columns.keys()
    return names


def _swap(versions: Sequence[Observed], name: str) -> tuple[list[str], list[str]]:
    """The columns that were removed, and those added, by the last version to lose this one."""
    for before, after in reversed(list(pairwise(one.columns for one in versions))):
        if name in before and name not in after:
            return [c for c in before if c not in after], [c for c in after if c not in before]
    return [], []


def _kind(version: Observed, name: str) -> str | None:
    """Whole numbers may gain a fraction or a few flagged cells, and an empty column has no type."""
    column = version.columns[name]
    if not column.distinct_count:
        return None
    has_strays = amounts_of(column, version.analysis.findings) and version.flagged_cells(name)
    return "number" if column.data_type in NUMBER_TYPES or has_strays else column.data_type
