"""Running every check on a version, and carrying forward the drift that is not yet repaired."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ground.model.discrepancy import Discrepancy
from ground.model.row_changes import OpenDrift
from ground.quality.drift import numeric, schema, values, volume
from ground.quality.drift.categories import categories
from ground.quality.drift.comparisons import Comparison, comparisons, of_whole_table
from ground.quality.drift.repairs import still_open
from ground.quality.drift.rewrites import rewritten
from ground.quality.drift.versions import Drift, DriftKey, Observed, ordinary_steps

# A column gets only the first drift that these find, since the others follow from it.
COLUMN_CHECKS = (values.nulls, values.formats, numeric.scale, values.constant, categories)
# A loss or rewrite that is this many times the open one is a new event. So is any drift that
# comes again after a good delivery, though the earlier one is still open.
WORSE = 3


@dataclass(frozen=True, slots=True)
class Judgement:
    """All of a version's drift. `continued` has that which the last version had too."""

    discrepancies: list[Discrepancy]
    open_drift: tuple[OpenDrift, ...]
    continued: set[DriftKey]


def judge(past: Sequence[Observed], now: Observed) -> Judgement:
    """How `now` differs from the `past` versions, oldest first, and what is still wrong with it."""
    last, steps = past[-1], ordinary_steps(past)
    gain = volume.usual_gain(steps)
    carried = {
        key: rest
        for key, drift in last.open_drift.items()
        if (rest := still_open(drift, last, now, gain, partial(_shows, past, now, drift)))
    }
    repaired = [drift for key, drift in last.open_drift.items() if key not in carried]
    found = {one.key: one for one in _column_drift(past, now, repaired)}
    for one in _row_drift(past, steps, now, repaired):
        if one.column is None or not any(column == one.column for column, _ in found):
            found[one.key] = one

    open_drift, continued = dict(carried), (carried.keys() | found.keys()) & last.open_drift.keys()
    for key, one in found.items():
        left = carried[key].left if key in carried else 0
        open_drift[key] = OpenDrift(*key, left + one.size, left + one.size)
        is_worse = one.cause in ("rows", "rewritten") and abs(one.size) > WORSE * abs(left)
        if left and (is_worse or (one.size and not last.open_drift[key].recurred)):
            continued.remove(key)
    earlier = {(e.column, e.cause): e for e in last.analysis.findings.examples if e.kind == "drift"}
    listed = [_discrepancy(found[key]) if key in found else earlier[key] for key in open_drift]
    return Judgement(listed, tuple(open_drift.values()), continued)


def _column_drift(
    past: Sequence[Observed], now: Observed, repaired: Sequence[OpenDrift]
) -> Iterator[Drift]:
    # Rows that were lost and are back are no ordinary delivery.
    compare = of_whole_table if _makes_up_rows(repaired) else comparisons
    changes = list(schema.changes(past, now))
    yield from changes
    retyped = {one.column: one.key in past[-1].open_drift for one in changes}
    renamed_back = schema.interim_names(past, now)
    for name in now.columns:
        if retyped.get(name, True) and name in past[-1].columns:
            found = _first_drift(compare(past, now, name))
            if found and found.cause == "nulls" and name in renamed_back:
                continue
            if found and not (name in retyped and found.cause == "structure"):
                yield found


def _first_drift(compared: Iterable[Comparison]) -> Drift | None:
    found = (check(one) for one in compared if one.now.rows for check in COLUMN_CHECKS)
    return next(filter(None, found), None)


def _shows(past: Sequence[Observed], now: Observed, drift: OpenDrift) -> bool:
    """Whether the whole table has a drift that is known from its new rows, or was in all."""
    if drift.column is None:
        return False
    compared = (one for one in of_whole_table(past, now, drift.column) if one.now.rows)
    found = (check(one) for one in compared for check in COLUMN_CHECKS)
    return any(one and one.cause == drift.cause for one in found)


def _row_drift(
    past: Sequence[Observed], steps: volume.Steps, now: Observed, repaired: Sequence[OpenDrift]
) -> Iterator[Drift]:
    """Drift in the change itself. What it takes to repair an earlier drift is none."""
    last, excused = past[-1], 0.0
    if now.change:
        bad_rows = [one.left for one in repaired if one.cause != "rows"]
        copies = (last.change.duplicates if last.change else 0) - now.change.duplicates
        excused = min(max([0, copies, *bad_rows]), now.change.removed)
    if copied := volume.duplicated(last, now):
        excused -= copied.size
        if not _has_duplicate_rows(now) or _has_duplicate_rows(last):  # or they are flagged already
            yield copied
    elif (repeated := volume.repeated_key(last, now)) and not _has_duplicates(now, repeated.column):
        yield repeated
    is_cleaned_up = excused > 0 and now.total - last.total + excused >= 0
    if not (_makes_up_rows(repaired) or is_cleaned_up) and (
        count := volume.row_count(past, steps, now, excused)
    ):
        yield count
    for one in rewritten(past, steps, now):
        if not any(one.column in (None, drift.column) or not drift.column for drift in repaired):
            yield one


def _makes_up_rows(repaired: Sequence[OpenDrift]) -> bool:
    return any(one.cause == "rows" and one.size for one in repaired)


def _has_duplicate_rows(version: Observed) -> bool:
    return any(group.kind == "duplicate_row" for group in version.analysis.findings.groups)


def _has_duplicates(version: Observed, key: str | None) -> bool:
    flagged = {(group.column, group.kind) for group in version.analysis.findings.groups}
    return (key, "duplicate_key") in flagged or _has_duplicate_rows(version)


def _discrepancy(drift: Drift) -> Discrepancy:
    return Discrepancy(
        row=None,
        column=drift.column,
        value=drift.value,
        kind="drift",
        cause=drift.cause,
        reason=drift.reason,
        confidence=drift.confidence,
    )
