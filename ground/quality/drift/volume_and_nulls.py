"""Drift in how many rows there are, and how many are null."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ground.model.discrepancy import Discrepancy
from ground.model.increments import Delivery, alarm, baseline_of, format_range

MIN_ROWS = 20
# It takes this many deliveries to know how much a metric varies.
SETTLED = 5
# Row counts follow the day of the week.
WEEK = 7
# A row count may leave its past range by twice the range's width, kept within these factors. With a
# short history it must halve, or rise by more than loading the data twice would explain.
MIN_ROW_FACTOR, MAX_ROW_FACTOR = 1.15, 1.6
EARLY_FALL, EARLY_RISE = 2.0, 2.5
# The share of nulls must pass its highest by NULL_JUMP, or by FIRST_NULLS if there were none.
NULL_JUMP = 0.12
FIRST_NULLS = 0.03
STANDARD_ERRORS = 5.0


def row_count(past: Sequence[Delivery], now: Delivery) -> Iterator[Discrepancy]:
    rewrites = not all(one.appended for one in past[1:])
    if rewrites and _always_grew(past):
        *past, now = map(_gain, [past[0], *past], [*past, now])
    restarted = past[-1].appended and not now.appended
    if restarted:
        baseline = [past[-1].total]
    else:
        earlier = baseline_of(past, None, "rows")
        baseline = [one.rows for one in earlier if one.appended == now.appended]
    if not baseline or max(*baseline, now.rows) < MIN_ROWS:
        return
    low, high = min(baseline), max(baseline)
    fall, rise = EARLY_FALL, EARLY_RISE
    if len(baseline) >= SETTLED:
        fall = rise = MAX_ROW_FACTOR
    if len(baseline) > WEEK:
        fall = rise = min(max((high / max(1, low)) ** 2, MIN_ROW_FACTOR), MAX_ROW_FACTOR)
    if restarted and len(past) >= SETTLED:
        fall, rise = MIN_ROW_FACTOR, MAX_ROW_FACTOR
    noise = STANDARD_ERRORS / 2 * math.sqrt(high)
    if now.rows < min(low / fall, low - noise) or now.rows > max(high * rise, high + noise):
        verb = "Gained" if now.appended else "Has"
        reason = f"{verb} {now.rows:,} rows, against {format_range(low, high, ',')} before."
        yield alarm(None, "rows", reason, 0.8)


def _always_grew(past: Sequence[Delivery]) -> bool:
    return len(past) > WEEK and all(one.total < later.total for one, later in pairwise(past))


def _gain(before: Delivery, after: Delivery) -> Delivery:
    gained = after.total - before.total
    return replace(after, rows=gained, appended=True) if gained > 0 else after


def nulls(past: Sequence[Delivery], now: Delivery, name: str) -> Iterator[Discrepancy]:
    before = [one.columns[name] for one in baseline_of(past, name, "nulls")]
    shares = [one.nulls / one.rows for one in before if one.rows]
    current = now.columns[name]
    if not shares or current.rows < MIN_ROWS:
        return
    share, highest = current.nulls / current.rows, max(shares)
    jump = FIRST_NULLS if not highest and len(shares) >= SETTLED else NULL_JUMP
    rows = current.rows
    if not highest and not now.appended and _always_grew([*past, now]):
        rows = now.total - past[-1].total  # first nulls would be lost in a table that only grows
    if current.nulls / rows - highest > max(jump, share_noise(highest, rows)):
        reason = f"Is {share:.0%} null, against {format_range(min(shares), highest, '.0%')} before."
        yield alarm(name, "nulls", reason, 0.85)


def share_noise(share: float, rows: int) -> float:
    """How far chance alone may move a share of so many rows."""
    return STANDARD_ERRORS * math.sqrt(max(share * (1 - share), 1 / rows) / rows)
