"""Old rows that were rewritten, in a table whose past does not change."""

from collections.abc import Iterator, Sequence
from statistics import median

from ground.model.discrepancy_groups import amounts_of
from ground.model.moments import Moments
from ground.model.row_changes import NewRows, RowChange
from ground.quality.drift.versions import Drift, Observed
from ground.quality.drift.volume import Steps, is_replaced

# So large a share of a column's old cells is material, if it is several times the most so far.
MANY, MIN_CELLS, MORE_THAN_USUAL = 0.05, 5, 3
# A few cells are material if their numbers changed by this factor, and no old row ever changed.
FEW_FACTOR = 3.0
# A sum that moves by less than this share was only rounded, unless it has not moved at all.
ROUNDING, NO_MOVE = 1e-3, 1e-10
MOVED = 0.02
REVISED = 0.25  # where more of the rows change in every version, each column is judged alone


def rewritten(past: Sequence[Observed], steps: Steps, now: Observed) -> Iterator[Drift]:
    last = past[-1]
    history = [(before.total, after.change) for before, after in steps if after.change]
    if not (now.change and history and last.total):
        return
    if is_replaced(now):
        if all(change.removed <= MANY * total for total, change in history):
            yield from _replaced(last, now, now.change)
        return
    if _is_usual_revision(past, now.change):
        return
    never = not any(change.changed or change.removed for _, change in history)
    changed_cells: dict[str | None, int] = dict(now.change.columns.items())
    for name, cells in (changed_cells or {None: now.change.changed}).items():
        if 2 * (last.flagged_cells(name) - now.flagged_cells(name)) >= cells:
            continue  # they were put right
        usual = max(changed_in(change, name) / max(1, total) for total, change in history)
        shift = sum_shift(last, now, name)
        if cells >= max(MIN_CELLS, last.total * max(MANY, MORE_THAN_USUAL * usual)):
            if not _is_only_reformatted(last, now, name, shift):
                moved = (
                    f", moving their total by {shift:+.1%}" if abs(shift or 0) > ROUNDING else ""
                )
                count = format_cells(now.change, cells)
                reason = f"Was rewritten in {count} of {last.total:,} old rows{moved}."
                yield Drift(
                    name, "rewritten", reason, 0.8, size=shift if moved and shift else cells
                )
        elif never and name and shift and (factor := _factor(last, now, name, cells)):
            where = "an old row" if cells == 1 else f"{format_cells(now.change, cells)} old rows"
            reason = f"Was rewritten in {where}, to {factor:.3g} times what it was."
            yield Drift(name, "rewritten", reason, 0.75, size=shift)


def format_cells(change: RowChange, cells: int) -> str:
    """A column's count of changed cells, which says so where it is a bound or an estimate."""
    if change.at_least:
        return f"at least {cells:,}"
    if len(change.columns) > 1 and cells > 1:
        return f"up to {cells:,}"
    return f"about {cells:,}" if change.compared < 1 else f"{cells:,}"


def _is_usual_revision(past: Sequence[Observed], change: RowChange) -> bool:
    """Whether most versions revise about so many rows, as when the latest figures are provisional.

    Which of their columns change is then a matter of chance. Flagged versions count too, or one
    false alarm would keep the table's routine out of its baseline for good.
    """
    usual = median(one.change.changed for one in past if one.change)
    return change.changed <= min(MORE_THAN_USUAL * usual, REVISED * past[-1].total)


def changed_in(change: RowChange, name: str | None) -> int:
    """The changed cells of a column, or all changed rows if their columns are unknown."""
    return change.columns.get(name, 0) if name and change.columns else change.changed


def sum_shift(last: Observed, now: Observed, name: str | None) -> float | None:
    """The relative change in the sum of a column's old rows, if they are all still there."""
    if not (name and now.change and name in last.columns) or now.change.removed:
        return None
    before, after = (_whole_amounts(one, name) for one in (last, now))
    if not (before and after and before.mean) or now.change.partial:
        return None
    old = before.mean * before.count
    return (after.mean * after.count - _sum(now.analysis.delivery, name) - old) / abs(old)


def _factor(last: Observed, now: Observed, name: str, cells: int) -> float | None:
    """By how much the changed cells of a column were multiplied, if that is material."""
    before, after = _whole_amounts(last, name), _whole_amounts(now, name)
    if not (before and after and now.change and cells == now.change.changed):
        return None
    new = _sum(now.analysis.edited, name)
    old = new - (sum_shift(last, now, name) or 0) * abs(before.mean * before.count)
    least = 2 * cells if last.columns[name].data_type == "integer" else 0  # 1 to 3 is a correction
    is_filled_in = now.columns[name].null_count < last.columns[name].null_count
    if is_filled_in or abs(old) <= NO_MOVE * abs(new) or abs(new - old) <= least:
        return None
    return None if 1 / FEW_FACTOR < new / old < FEW_FACTOR else new / old


def _replaced(last: Observed, now: Observed, change: RowChange) -> Iterator[Drift]:
    """Rows that no longer match: put down to the columns whose mean moved, or else to the key."""
    suspects = change.key or tuple(now.columns.keys() & last.columns.keys())
    moved = []
    for name in sorted(set(suspects) & last.columns.keys()):
        before, after = _whole_amounts(last, name), _whole_amounts(now, name)
        if before and after and abs(after.mean - before.mean) > MOVED * abs(before.mean):
            moved.append(name)
    names = moved if 0 < len(moved) <= len(change.key or "_") else change.key
    reason = f"Had {change.removed:,} of its {last.total:,} old rows replaced by others."
    for column in names if len(names) == 1 or moved else [None]:
        yield Drift(column, "rewritten", reason, 0.75, size=change.removed)


def _is_only_reformatted(
    last: Observed, now: Observed, name: str | None, shift: float | None
) -> bool:
    """As when `1` becomes `1.0`. Numbers that only changed rows have the very same sum."""
    if name is None or shift is None or abs(shift) > ROUNDING:
        return False
    return abs(shift) > NO_MOVE or last.columns[name].data_type != now.columns[name].data_type


def _whole_amounts(version: Observed, name: str) -> Moments | None:
    return amounts_of(version.columns[name], version.analysis.findings)


def _sum(rows: NewRows | None, name: str) -> float:
    amounts = rows.columns[name].amounts if rows and name in rows.columns else None
    return amounts.mean * amounts.count * rows.rows / rows.rows_seen if rows and amounts else 0.0
