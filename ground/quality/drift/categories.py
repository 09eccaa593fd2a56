"""Drift in a column of few values: one is new, one is gone, or their shares have changed."""

import math
from collections.abc import Iterator, Sequence

from ground.model.discrepancy import Discrepancy, value_key
from ground.model.increments import Delivery, alarm, baseline_of

# A column that brought new values in more than this share of deliveries has no fixed set.
MAX_NOVELTY = 1 / 3
# A new value up to RARER times as common as the rarest known one may just not have shown up yet, so
# it is not reported. It is, once SETTLED deliveries in a row have brought nothing new, or if no
# known value is RARE and each has been seen in WELL_KNOWN rows.
SETTLED = 7
RARER = 3
RARE = 0.01
WELL_KNOWN = 10
# A missing value is reported only if each past delivery predicts this many rows of it.
DUE_ROWS = 20
# The share of rows that must change value, beyond chance, for the mix to be a new one.
MIX_SHIFT = 0.3
SHOWN = 3

RowCounts = dict[str, int]


def changes(past: Sequence[Delivery], now: Delivery, name: str) -> Iterator[Discrepancy]:
    current = now.columns[name].categories
    seen = _row_counts(past, name)
    if not current or not seen or not past[-1].columns[name].categories:
        return
    novel = _novelties(seen)
    if sum(novel) > max(1, MAX_NOVELTY * len(novel)):
        return
    if _is_label_of_delivery(seen[1:] if now.appended else seen, current):
        return
    flagged = now.findings.traces[name].flagged
    settled = len(novel) >= SETTLED and not any(novel[-SETTLED:]) and _was_read_whole(past, name)
    new = [value for value in _new(seen, current, settled) if value_key(value) not in flagged]
    lost = _lost(_row_counts(baseline_of(past, name, "lost_category"), name), current)
    if new:
        yield alarm(name, "new_category", f"Holds {_listed(new)} for the first time.", 0.8, new[0])
    if lost:
        yield alarm(name, "lost_category", f"No longer holds {_listed(lost)}.", 0.75, lost[0])
    shift = min(_shift(one, current) for one in _row_counts(baseline_of(past, name, "mix"), name))
    if not new and not lost and shift > MIX_SHIFT:
        reason = f"Has a new mix of values: at least {shift:.0%} of rows differ from any past mix."
        yield alarm(name, "mix", reason, 0.7)


def _was_read_whole(past: Sequence[Delivery], name: str) -> bool:
    return all(one.columns[name].whole.total == one.total for one in past if name in one.columns)


def _row_counts(past: Sequence[Delivery], name: str) -> list[RowCounts]:
    metrics = (one.columns[name] for one in past if name in one.columns)
    return [one.categories for one in metrics if one.categories]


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
    noticed = (value for value in new if current[value] / rows > unseen)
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
