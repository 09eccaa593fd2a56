"""What Ground's Kerberos clients and its server share: GSSAPI, and its errors in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ground.model.errors import GroundError, Unauthenticated, needs_extra

SPNEGO = "1.3.6.1.5.5.2"


@contextmanager
def gssapi_errors(message: str, raised: type[GroundError] = Unauthenticated) -> Iterator[Any]:
    """Yields the gssapi module. Its errors are raised as `message`, with `{}` for the cause."""
    with needs_extra("kerberos"):
        import gssapi

    try:
        yield gssapi
    except gssapi.raw.GSSError as error:
        code, is_major = (error.min_code, False) if error.min_code else (error.maj_code, True)
        cause = ", ".join(error.get_all_statuses(code, is_major)).rstrip(".")
        raise raised(message.replace("{}", cause)) from None
