"""Reaching a Kerberised Hive Metastore: Thrift's SASL transport, with GSSAPI (RFC 4752)."""

from typing import Any

from ground.catalog.auth.gss import gssapi_errors
from ground.model.errors import Unavailable, needs_extra

# The security layers that a server may offer. Hadoop calls them its `rpc.protection`.
PRIVACY, INTEGRITY, AUTHENTICATION = 4, 2, 1


def sasl_transport(socket: Any, principal: str) -> Any:
    """A transport that signs in to `principal` with this process's Kerberos ticket."""
    with needs_extra("kerberos"):
        from thrift.transport.TTransport import TSaslClientTransport

        # Its own GSSAPI mechanism needs pykerberos, which is no longer maintained.
        transport = TSaslClientTransport(socket, "", "", mechanism="ANONYMOUS")
    transport.sasl = _GssapiClient(principal)
    return transport


class _GssapiClient:
    """The client's side of the mechanism, with the methods that Thrift's transport calls."""

    mechanism = "GSSAPI"

    def __init__(self, principal: str) -> None:
        self._message = f"Cannot sign in to the Metastore as {principal}: {{}}."
        self._layer = 0
        no_ticket = f"Cannot get a Kerberos ticket for {principal}: {{}}. Run kinit."
        with gssapi_errors(no_ticket, Unavailable) as gssapi:
            flag = gssapi.RequirementFlag
            self._context = gssapi.SecurityContext(
                name=gssapi.Name(principal, gssapi.NameType.kerberos_principal),
                mech=gssapi.MechType.kerberos,
                flags=[flag.mutual_authentication, flag.out_of_sequence_detection, flag.integrity],
            )
            self._ticket: bytes = self._context.step()

    @property
    def complete(self) -> bool:
        return bool(self._layer)

    def process(self, challenge: bytes | None = None) -> bytes:
        """Send the ticket, check the server's answer, and then take its strongest layer."""
        if challenge is None:
            return self._ticket
        with gssapi_errors(self._message, Unavailable):
            if not self._context.complete:
                return self._context.step(challenge) or b""
            offer = self._context.unwrap(challenge).message
            self._layer = max(layer & offer[0] for layer in (PRIVACY, INTEGRITY, AUTHENTICATION))
            max_size = bytes(3) if self._layer == AUTHENTICATION else b"\xff" * 3
            return bytes(self._context.wrap(bytes([self._layer]) + max_size, False).message)

    def wrap(self, data: bytes) -> bytes:
        if self._layer == AUTHENTICATION:
            return data
        return bytes(self._context.wrap(data, self._layer == PRIVACY).message)

    def unwrap(self, data: bytes) -> bytes:
        return data if self._layer == AUTHENTICATION else bytes(self._context.unwrap(data).message)

    def dispose(self) -> None:
        """The context frees its keys itself."""
