"""Parsing the times that people type, and converting times for storage."""

from datetime import UTC, datetime, timedelta

from ground.model.errors import Invalid

SQL_TIMEOUT_SECONDS = 60  # for each of a contract's SQL rules

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def parse_time(text: str) -> datetime:
    """ISO 8601, in local time unless it has a zone; or a time ago, such as 3d. Raises Invalid."""
    try:
        if text[:-1].isdigit() and text[-1] in _UNITS:
            return datetime.now().astimezone() - timedelta(**{_UNITS[text[-1]]: int(text[:-1])})
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise Invalid(
            f"{text!r} is not a time, such as 2026-03-01, 2026-03-01T14:30 or 3d."
        ) from None


def in_utc(time: datetime) -> datetime:
    """The same time in UTC. A time with no zone is taken to be in UTC already."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def to_micros(time: datetime) -> int:
    """Microseconds since 1970, exactly."""
    return (time - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND
