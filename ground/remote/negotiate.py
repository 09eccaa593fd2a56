"""Signing the client's requests with its user's Kerberos ticket, for a server that asks for one."""

from base64 import b64encode
from collections.abc import Generator

import httpx

from ground.catalog.auth.gss import SPNEGO, gssapi_errors
from ground.model.errors import MissingExtra, Unauthenticated


class NegotiateAuth(httpx.Auth):
    """It asks `probe_url` once whether the server takes tickets, so that no body is sent twice."""

    def __init__(self, probe_url: str) -> None:
        self._probe_url = probe_url
        self._is_offered: bool | None = None

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._is_offered is None:
            reply = yield httpx.Request("GET", self._probe_url, extensions=request.extensions)
            self._is_offered = "Negotiate" in reply.headers.get_list("WWW-Authenticate", True)
        if self._is_offered:
            request.headers["Authorization"] = negotiate_header(request.url.host)
        yield request


def negotiate_header(host: str) -> str:
    """The Authorization header for one request. Raises Unauthenticated if there is no ticket."""
    message = f"Cannot get a Kerberos ticket for HTTP/{host}: {{}}. Run kinit, or send a token."
    try:
        with gssapi_errors(message) as gssapi:
            service = gssapi.Name(f"HTTP@{host}", gssapi.NameType.hostbased_service)
            begun = gssapi.raw.init_sec_context(service, mech=gssapi.OID.from_int_seq(SPNEGO))
    except MissingExtra as error:
        raise Unauthenticated(f"Send a token, or use Kerberos. {error}") from None
    return f"Negotiate {b64encode(begun.token).decode()}"
