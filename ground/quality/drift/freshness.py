"""Whether a dataset that arrives on a schedule has missed its time."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice, pairwise
from statistics import median_high

from ground.model.discrepancy import Discrepancy

MIN_ARRIVALS = 5
RECENT_ARRIVALS = 36  # these give the usual gap
# Pauses, such as nights and weekends, are learned from so many days or arrivals at most.
PAUSE_DAYS, MAX_ARRIVALS = 8, 1000
SAME_TIME = timedelta(minutes=75)  # of day, allowing for daylight saving time
# On a schedule, ON_SCHEDULE of the gaps are at most MAX_GAP usual gaps: a weekend is three days.
ON_SCHEDULE, MAX_GAP = 0.9, 4
# A delivery is late once this share of the usual gap has passed on top of the longest.
GRACE = 0.25
MIN_GRACE = timedelta(hours=1)
_DAY = timedelta(days=1)


def schedule_window(newest_first: Iterable[datetime]) -> list[datetime]:
    """The arrivals that `lateness` needs, oldest first. It reads no further back than that."""
    kept: list[datetime] = []
    for time in islice(newest_first, MAX_ARRIVALS):
        kept.append(time)
        if len(kept) >= RECENT_ARRIVALS and kept[0] - time > PAUSE_DAYS * _DAY:
            break
    return kept[::-1]


def lateness(arrivals: Sequence[datetime]) -> tuple[datetime, Discrepancy] | None:
    """When the next arrival becomes late, and the discrepancy to report then.

    `arrivals` are oldest first. Returns None if they keep no schedule.
    """
    if len(arrivals) < MIN_ARRIVALS:
        return None
    gaps = [(before, after - before) for before, after in pairwise(arrivals[-RECENT_ARRIVALS:])]
    usual = sorted(gap for _, gap in gaps)[len(gaps) // 2]
    regular = [(start, gap) for start, gap in gaps if timedelta() < gap <= MAX_GAP * usual]
    if len(regular) < ON_SCHEDULE * len(gaps):
        return None
    # A daily load may skip weekends, so what follows a Friday says little about a Tuesday.
    alike = [gap for start, gap in regular if start.weekday() == arrivals[-1].weekday()]
    longest = max(alike if usual <= 2 * _DAY and len(alike) >= 2 else (gap for _, gap in regular))
    pause = _expected_pause(arrivals, usual) if usual < _DAY / MAX_GAP else usual
    deadline = arrivals[-1] + max(longest, usual, pause) + max(MIN_GRACE, GRACE * usual)
    last = f"{arrivals[-1]:%Y-%m-%d %H:%M %Z}"
    reason = f"Usually arrives every {_format_gap(usual)}, but last did at {last}."
    late = Discrepancy(
        row=None, column=None, value=None, kind="late", reason=reason, confidence=0.8
    )
    return deadline, late


def _expected_pause(arrivals: Sequence[datetime], usual: timedelta) -> timedelta:
    """The gap that followed this time of day on most earlier days, or a week ago if that is longer.

    On its first day, a feed is only known to deliver at the times of day that it has so far.
    """
    last = arrivals[-1]
    by_days_ago: dict[int, timedelta] = {}
    for start, end in pairwise(arrivals):
        days = round((last - start) / _DAY)
        if 0 < days <= PAUSE_DAYS and abs(last - days * _DAY - start) <= max(SAME_TIME, usual / 2):
            by_days_ago[days] = max(end - start, by_days_ago.get(days, usual))
    if not by_days_ago:
        return arrivals[0] + _DAY - last
    # The median must not be a weekend's pause, which only the same weekday can expect.
    nightly = [gap for gap in by_days_ago.values() if gap < _DAY]
    return max(median_high(nightly or [usual]), by_days_ago.get(7, usual))


def _format_gap(gap: timedelta) -> str:
    for unit, name in ((_DAY, "day"), (timedelta(hours=1), "hour")):
        if gap >= 0.9 * unit:
            count = round(gap / unit)
            return name if count == 1 else f"{count} {name}s"
    return f"{max(1, round(gap / timedelta(minutes=1)))} min"
