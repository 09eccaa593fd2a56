"""Whether a drift that was open in the last version is still in the table."""

from collections.abc import Callable
from dataclasses import replace

from ground.model.row_changes import OpenDrift
from ground.quality.drift.rewrites import changed_in, sum_shift
from ground.quality.drift.versions import Observed

# A drift is repaired once no more than this share of it is left.
REMAINDER = 0.25
# A gain or loss of rows makes up for an earlier one only if it is this share of it.
MAKES_UP = 0.5


def still_open(
    drift: OpenDrift, last: Observed, now: Observed, usual_gain: float, shows: Callable[[], bool]
) -> OpenDrift | None:
    """What is left of a drift. `shows` says whether the whole table still has it."""
    if drift.column and drift.column not in now.columns:
        return None
    left = drift.left - _undone(drift, last, now, usual_gain)
    if drift.size and left / drift.size > REMAINDER:
        return replace(drift, left=left, recurred=False)
    return replace(drift, size=0, left=0, recurred=False) if shows() else None


def _undone(drift: OpenDrift, last: Observed, now: Observed, usual_gain: float) -> float:
    change = now.change
    if drift.cause == "rows":
        extra = now.total - last.total - usual_gain
        return extra if drift.left and extra / drift.left >= MAKES_UP else 0
    if drift.cause == "duplicated" and drift.column:
        return drift.left - now.repeats(drift.column)
    if change is None:  # any of its rows may have been replaced
        return drift.left
    if drift.cause == "duplicated":
        return (last.change.duplicates if last.change else drift.left) - change.duplicates
    cells = change.removed + changed_in(change, drift.column)
    if drift.cause == "rewritten" and not float(drift.size).is_integer():
        shift = sum_shift(last, now, drift.column)
        if shift is None:
            return drift.left * bool(changed_in(change, drift.column) or not now.keeps_rows)
        return -shift * abs(1 + drift.left) if cells else 0
    return cells
