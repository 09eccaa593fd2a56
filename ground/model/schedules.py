"""When a source is to be crawled: at an interval, or at the times of a cron expression."""

import re
from datetime import datetime, timedelta

from ground.model.errors import Invalid

_INTERVAL = re.compile(r"(\d{1,6}(?:\.\d+)?)([smhd])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_interval(text: str) -> timedelta | None:
    """
    >>> print(parse_interval("1.5h"), parse_interval("soon"))
    1:30:00 None
    """
    match = _INTERVAL.fullmatch(text)
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]]) if match else None


def next_due(schedule: str, last: datetime) -> datetime:
    """The first crawl after one at `last`. Cron uses this machine's time zone. Raises Invalid."""
    if interval := parse_interval(schedule):
        return last + interval
    from croniter import CroniterError, croniter

    try:
        local: datetime = croniter(schedule, last.astimezone().replace(tzinfo=None)).get_next(
            datetime
        )
    except CroniterError:
        raise Invalid(
            f'The schedule "{schedule}" is neither an interval, such as "6h", '
            'nor a cron expression, such as "30 6 * * *".'
        ) from None
    return local.astimezone()
