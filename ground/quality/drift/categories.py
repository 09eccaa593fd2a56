"""Drift in a column of few values: one is new, one is gone, or their shares have changed."""

import math
from collections.abc import Sequence

from ground.model.discrepancy import value_key
from ground.quality.drift.comparisons import Comparison
from ground.quality.drift.versions import Drift

# A column that brought new values in more than this share of deliveries has no fixed set.
MAX_NOVELTY = 1 / 3
# A new value up to RARER times as common as the rarest known one may just not have shown up yet, so
# it is not reported. It is, once SETTLED deliveries in a row have brought nothing new, or if no
# known value is RARE and each has been seen in WELL_KNOWN rows.
SETTLED, SETTLED_ROWS = 7, 200
RARER = 3
RARE = 0.01
WELL_KNOWN = 10
# A missing value is reported only if each past delivery predicts this many rows of it.
DUE_ROWS = 20
# The share of rows that must change value, beyond chance, for the mix to be a new one.
MIX_SHIFT = 0.3
SHOWN = 3

RowCounts = dict[str, int]


def categories(column: Comparison) -> Drift | None:
    current, known = column.now.values.categories, column.table.values.categories
    past = [one.values.categories for one in column.past if one.values.categories]
    if not current or not known:
        return None
    novel = _novelties(past) if past else []
    if sum(novel) > max(1, MAX_NOVELTY * len(novel)):
        return None
    if column.now.total * 2 >= min(known.values()) and _is_label_of_delivery(past, current):
        return None
    flagged = column.version.analysis.findings.traces[column.name].flagged
    read_whole = column.table.rows == column.table.total
    settled = len(novel) >= SETTLED and not any(novel[-SETTLED:]) and read_whole
    settled = settled and sum(one.present for one in column.past[-SETTLED:]) >= SETTLED_ROWS
    seen = past if column.is_whole else [known, *past]
    if new := [value for value in _new(seen, current, settled) if value_key(value) not in flagged]:
        reason, rows = (
            f"Holds {_listed(new)} for the first time.",
            sum(map(current.__getitem__, new)),
        )
        return column.drift("new_category", reason, 0.8, rows, new[0])
    if not past or column.is_new_kind_of_day:
        return None
    if lost := _lost(past, current):
        due = past[-1][lost[0]] * column.now.present // sum(past[-1].values())
        return column.drift(
            "lost_category", f"No longer holds {_listed(lost)}.", 0.75, due, lost[0]
        )
    shift = min(_shift(one, current) for one in (known, *past))
    if shift <= MIX_SHIFT or column.now.present < DUE_ROWS:
        return None
    reason = f"Has a new mix of values: at least {shift:.0%} of rows differ from any past mix."
    return column.drift("mix", reason, 0.7, round(shift * column.now.present))


def _novelties(seen: Sequence[RowCounts]) -> list[bool]:
    """Whether each delivery after the first brought a new value."""
    known, novel = set(seen[0]), []
    for counts in seen[1:]:
        novel.append(not known.issuperset(counts))
        known.update(counts)
    return novel


def _is_label_of_delivery(seen: Sequence[RowCounts], current: RowCounts) -> bool:
    """Whether each delivery has one value, such as its weekday, that is not known to be fixed."""
    constant = all(len(counts) == 1 for counts in (*seen, current))
    return constant and (len(seen) < SETTLED or any(_novelties(seen)))


def _new(seen: Sequence[RowCounts], current: RowCounts, settled: bool) -> list[str]:
    """The new values, commonest first."""
    rarest = min(min(counts.values()) / sum(counts.values()) for counts in seen)
    rows = sum(current.values())
    known_rows = sum(sum(counts.values()) for counts in seen)
    is_closed = settled or (rarest > RARE and rarest * known_rows >= WELL_KNOWN)
    unseen = 0 if is_closed else RARER * rarest
    new = current.keys() - {value for counts in seen for value in counts}
    least = max(unseen * rows, 0 if is_closed else RARER)
    noticed = (value for value in new if current[value] > least)
    return sorted(noticed, key=lambda value: (-current[value], value))


def _lost(seen: Sequence[RowCounts], current: RowCounts) -> list[str]:
    rows = sum(current.values())
    totals = [sum(counts.values()) for counts in seen]
    return [
        value
        for value in sorted(seen[-1].keys() - current.keys())
        if all(t.get(value, 0) / n * rows >= DUE_ROWS for t, n in zip(seen, totals, strict=True))
    ]


def _shift(before: RowCounts, after: RowCounts) -> float:
    """The share of rows that would have to change value, less what sampling would explain."""
    old, new = sum(before.values()), sum(after.values())
    values = before.keys() | after.keys()
    moved = sum(abs(before.get(value, 0) / old - after.get(value, 0) / new) for value in values)
    return moved / 2 - math.sqrt(len(values) / min(old, new)) / 2


def _listed(values: Sequence[str]) -> str:
    shown = ", ".join(f'"{value}"' for value in values[:SHOWN])
    return f"{shown} and {len(values) - SHOWN} more" if len(values) > SHOWN else shown
