"""A feed that pauses at night or at weekends is late only when it should have delivered."""

import os
from datetime import UTC, datetime, timedelta
from itertools import count, pairwise

import pytest

from ground.quality.drift import lateness, schedule_window
from ground.quality.drift.freshness import MAX_ARRIVALS

MONDAY, HOUR = datetime(2024, 1, 1, tzinfo=UTC), timedelta(hours=1)


def feed(minutes, weekdays=7):
    times = (MONDAY + timedelta(minutes=at) for at in range(0, 16 * 24 * 60, minutes))
    return [time for time in times if 6 <= time.hour <= 22 and time.weekday() < weekdays]


def deadline(arrivals, last):
    expected = lateness(schedule_window(time for time in reversed(arrivals) if time <= last))
    return expected and expected[0]


@pytest.mark.parametrize(("minutes", "weekdays"), [(60, 7), (15, 7), (60, 5)])
def test_a_pause_is_not_late_but_a_stop_at_noon_is(minutes, weekdays):
    arrivals = feed(minutes, weekdays)

    missed = [
        last for last, then in pairwise(arrivals) if (deadline(arrivals, last) or then) < then
    ]

    first_friday = MONDAY + timedelta(days=4)  # no weekend has been seen yet
    assert {time.date() for time in missed} == ({first_friday.date()} if weekdays == 5 else set())
    noon = MONDAY + timedelta(days=9, hours=12)
    assert deadline(arrivals, noon) <= noon + 2 * HOUR
    assert deadline(arrivals, noon + 10 * HOUR) <= noon + 20 * HOUR


def test_the_window_does_not_grow_with_history():
    assert len(schedule_window(MONDAY - n * HOUR / 60 for n in count())) == MAX_ARRIVALS
    assert len(schedule_window(MONDAY - n * HOUR for n in count())) < 200


def test_a_crawl_in_the_nightly_pause_flags_nothing(embedded, lake):
    last = datetime.now(UTC) - 5 * HOUR
    times = sorted(last - (24 * day + n / 2) * HOUR for day in range(2) for n in range(33))
    for number, time in enumerate(times):
        (lake / "feed.csv").write_text(f"id\n{number}\n")
        os.utime(lake / "feed.csv", (time.timestamp(), time.timestamp()))
        embedded.crawl(lake)
    embedded.crawl(lake)

    assert "late" not in {one.kind for one in embedded.discrepancies("feed.csv")}
