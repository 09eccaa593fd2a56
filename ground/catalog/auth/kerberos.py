"""Accepting a Kerberos ticket that came by HTTP's Negotiate scheme (SPNEGO, RFC 4559)."""

import binascii
from base64 import b64decode
from dataclasses import dataclass, replace
from pathlib import Path

from ground.catalog.auth.gss import gssapi_errors
from ground.catalog.auth.identities import Identity
from ground.catalog.auth.ldap import Ldap
from ground.model.errors import Unauthenticated, Unavailable
from ground.model.settings import Settings

SCHEME = "Negotiate"


@dataclass(frozen=True, slots=True)
class Kerberos:
    """[kerberos]. `keytab` has the key of the principal HTTP/HOST.

    Users of the server's own realm may sign in, and those of `trusted_realms`.
    """

    keytab: str = ""
    trusted_realms: tuple[str, ...] = ()
    keep_realm: bool = False

    @staticmethod
    def of(settings: Settings) -> "Kerberos":
        given = settings.section("kerberos", Kerberos)
        path = settings.folder / Path(given.keytab).expanduser()
        return replace(given, keytab=str(path)) if given.keytab else given

    def identify(self, token: str, directory: Ldap) -> Identity:
        """The holder of a token, with their groups if there is a directory.

        Raises Unauthenticated, or Unavailable if the keytab or the directory cannot be used.
        """
        if not self.keytab:
            raise Unauthenticated("This catalog's settings do not allow Kerberos. Send a token.")
        principal, service = self._accept(token)
        user, _, realm = principal.rpartition("@")
        is_local = realm == service.rpartition("@")[2]
        if not (is_local or realm in self.trusted_realms):
            raise Unauthenticated(f"The realm {realm} is not among this catalog's trusted_realms.")
        name = user if is_local and not self.keep_realm else principal
        return directory.look_up(name) if directory.url else Identity(name, None)

    def _accept(self, token: str) -> tuple[str, str]:
        """The principals of the client and of the service. Kerberos itself detects a replay."""
        try:
            ticket = b64decode(token, validate=True)
        except (binascii.Error, ValueError):
            raise Unauthenticated("That is not a Kerberos ticket: it is not base 64.") from None
        with gssapi_errors("Cannot use the server's keytab: {}.", Unavailable) as gssapi:
            # With no host, this takes HTTP on any host in the keytab, and no other service.
            http = gssapi.Name("HTTP", gssapi.NameType.hostbased_service)
            keys = gssapi.Credentials(name=http, usage="accept", store={"keytab": self.keytab})
        with gssapi_errors("That Kerberos ticket was refused: {}."):
            # The class SecurityContext would put off the error, to send the client a reply first.
            accepted = gssapi.raw.accept_sec_context(ticket, keys)
            if accepted.more_steps or accepted.mech != gssapi.MechType.kerberos:
                raise Unauthenticated("That is not a Kerberos ticket. NTLM is not accepted.")
            if gssapi.RequirementFlag.anonymity in accepted.flags:
                raise Unauthenticated("An anonymous Kerberos ticket cannot sign in.")
            context = gssapi.SecurityContext(accepted.context)
            return str(context.initiator_name), str(context.target_name)


def negotiate_token(authorization: str) -> str | None:
    """The token in an Authorization header, if its scheme is Negotiate."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == SCHEME.lower() else None
