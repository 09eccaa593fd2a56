"""Every error that a user can cause. `status` is its HTTP status."""

from collections.abc import Iterator
from contextlib import contextmanager


class GroundError(Exception):
    """The root of Ground's errors. A message says what is wrong, and what to do next."""

    status = 400


class Invalid(GroundError):
    """An argument, a setting or a request breaks a rule."""

    status = 422


class Unreadable(GroundError):
    """A file or a table cannot be read, or could be read in more than one way."""

    status = 422


class LimitExceeded(GroundError):
    """An input is past one of the stated limits."""

    status = 413


class NotFound(GroundError):
    """Nothing has this name or id."""

    status = 404


class Ambiguous(GroundError):
    """Several things match this name."""

    status = 409


class Conflict(GroundError):
    """A write clashes with what the catalog holds. Nothing was written."""

    status = 409


class StaleHead(Conflict):
    """Another writer got there first. Nothing was written."""


class Unauthenticated(GroundError):
    """The caller gave no valid token."""

    status = 401


class Forbidden(GroundError):
    """The caller's role does not allow this."""

    status = 403


class Unavailable(GroundError):
    """A server, a source or the disk cannot be used just now."""

    status = 503


class MissingExtra(GroundError):
    """An optional driver is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"This needs {error.name or 'a driver'}, which is not installed. "
            f'Install Ground with its "{extra}" extra.'
        ) from error
