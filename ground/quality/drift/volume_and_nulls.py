"""Drift in how many rows there are, and how many are null."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ground.model.discrepancy import Discrepancy
from ground.model.increments import Delivery, alarm, normal, span

MIN_ROWS = 20
# It takes this many deliveries to know how much a figure varies.
SETTLED = 5
# Row counts follow the day of the week.
WEEK = 7
# Rows may leave their past range by twice its width, within these factors. With a short history
# they must fall by half, or rise by more than a second helping would explain.
MIN_ROW_FACTOR, MAX_ROW_FACTOR = 1.15, 1.6
EARLY_FALL, EARLY_RISE = 2.0, 2.5
# The share of nulls must pass its highest by this much, or by the less if there never were any.
NULL_JUMP = 0.12
FIRST_NULLS = 0.03
STANDARD_ERRORS = 5.0


def row_count(past: Sequence[Delivery], now: Delivery) -> Iterator[Discrepancy]:
    restates = not all(one.appended for one in past[1:])
    if restates and _always_grew(past):
        *past, now = map(_gain, [past[0], *past], [*past, now])
    restarted = past[-1].appended and not now.appended
    if restarted:
        usual = [past[-1].total]
    else:
        usual = [one.rows for one in normal(past, None, "rows") if one.appended == now.appended]
    if not usual or max(*usual, now.rows) < MIN_ROWS:
        return
    low, high = min(usual), max(usual)
    fall, rise = EARLY_FALL, EARLY_RISE
    if len(usual) >= SETTLED:
        fall = rise = MAX_ROW_FACTOR
    if len(usual) > WEEK:
        fall = rise = min(max((high / max(1, low)) ** 2, MIN_ROW_FACTOR), MAX_ROW_FACTOR)
    if restarted and len(past) >= SETTLED:
        fall, rise = MIN_ROW_FACTOR, MAX_ROW_FACTOR
    noise = STANDARD_ERRORS / 2 * math.sqrt(high)
    if now.rows < min(low / fall, low - noise) or now.rows > max(high * rise, high + noise):
        verb = "Gained" if now.appended else "Has"
        reason = f"{verb} {now.rows:,} rows, against {span(low, high, ',')} before."
        yield alarm(None, "rows", reason, 0.8)


def _always_grew(past: Sequence[Delivery]) -> bool:
    return len(past) > WEEK and all(one.total < later.total for one, later in pairwise(past))


def _gain(before: Delivery, after: Delivery) -> Delivery:
    gained = after.total - before.total
    return replace(after, rows=gained, appended=True) if gained > 0 else after


def nulls(past: Sequence[Delivery], now: Delivery, name: str) -> Iterator[Discrepancy]:
    before = [one.columns[name] for one in normal(past, name, "nulls")]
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
        reason = f"Is {share:.0%} null, against {span(min(shares), highest, '.0%')} before."
        yield alarm(name, "nulls", reason, 0.85)


def share_noise(share: float, rows: int) -> float:
    """How far chance alone may move a share of so many rows."""
    return STANDARD_ERRORS * math.sqrt(max(share * (1 - share), 1 / rows) / rows)
