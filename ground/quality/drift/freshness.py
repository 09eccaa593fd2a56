"""Whether a dataset that arrives on a schedule has missed its time."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from ground.model.discrepancy import Discrepancy

MIN_ARRIVALS = 5
# On a schedule, ON_SCHEDULE of the gaps are at most MAX_GAP usual gaps: a weekend is three days.
ON_SCHEDULE, MAX_GAP = 0.9, 4
# A delivery is late once this share of the usual gap has passed on top of the longest.
GRACE = 0.25
MIN_GRACE = timedelta(hours=1)
_DAY = timedelta(days=1)


def lateness(arrivals: Sequence[datetime]) -> tuple[datetime, Discrepancy] | None:
    """When the next arrival becomes late, and the discrepancy to report then.

    `arrivals` are oldest first. Returns None if they keep no schedule.
    """
    if len(arrivals) < MIN_ARRIVALS:
        return None
    gaps = [(before, after - before) for before, after in pairwise(arrivals)]
    usual = sorted(gap for _, gap in gaps)[len(gaps) // 2]
    regular = [(start, gap) for start, gap in gaps if timedelta() < gap <= MAX_GAP * usual]
    if len(regular) < ON_SCHEDULE * len(gaps):
        return None
    # A daily load may skip weekends, so what follows a Friday says little about a Tuesday.
    alike = [gap for start, gap in regular if start.weekday() == arrivals[-1].weekday()]
    longest = max(alike if usual <= 2 * _DAY and len(alike) >= 2 else (gap for _, gap in regular))
    deadline = arrivals[-1] + max(longest, usual) + max(MIN_GRACE, GRACE * usual)
    last = f"{arrivals[-1]:%Y-%m-%d %H:%M %Z}"
    reason = f"Usually arrives every {_format_gap(usual)}, but last did at {last}."
    late = Discrepancy(
        row=None, column=None, value=None, kind="late", reason=reason, confidence=0.8
    )
    return deadline, late


def _format_gap(gap: timedelta) -> str:
    for unit, name in ((_DAY, "day"), (timedelta(hours=1), "hour")):
        if gap >= 0.9 * unit:
            count = round(gap / unit)
            return name if count == 1 else f"{count} {name}s"
    return f"{max(1, round(gap / timedelta(minutes=1)))} min"
