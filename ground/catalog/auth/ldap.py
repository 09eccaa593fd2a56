"""Checking a password against an LDAP directory, and reading the user's groups.

This uses ldap3, because python-ldap and bonsai have no Linux wheels.
"""

import ssl
from dataclasses import dataclass
from typing import Any

from ground.catalog.auth.identities import TIMEOUT_SECONDS, Identity
from ground.model.errors import NotFound, Unauthenticated, Unavailable, needs_extra
from ground.model.settings import Settings

BAD_CREDENTIALS = "The directory does not know that name with that password."


@dataclass(frozen=True, slots=True)
class Ldap:
    """[ldap]. A user is the entry under `users` whose `name_attribute` is their name."""

    url: str = ""
    users: str = ""
    groups: str = ""
    name_attribute: str = "uid"
    starttls: bool = True
    ca_file: str | None = None

    @staticmethod
    def of(settings: Settings) -> "Ldap":
        return settings.section("ldap", Ldap)

    def identify(self, name: str, password: str) -> Identity:
        """Raises Unauthenticated, or Unavailable if the directory cannot be asked."""
        if not self.url:
            raise NotFound("This catalog's settings name no directory.")
        if not (name.strip() and password):  # LDAP treats an empty password as an anonymous bind
            raise Unauthenticated(BAD_CREDENTIALS)
        with needs_extra("ldap"):
            from ldap3.core import exceptions
            from ldap3.utils.dn import escape_rdn

        try:
            connection = self._connect(
                f"{self.name_attribute}={escape_rdn(name)},{self.users}", password
            )
            try:
                return self._bind_and_identify(connection)
            finally:
                connection.unbind()
        except (
            exceptions.LDAPInvalidCredentialsResult,
            exceptions.LDAPInvalidDNSyntaxResult,
            exceptions.LDAPSASLPrepError,
        ):
            raise Unauthenticated(BAD_CREDENTIALS) from None
        except exceptions.LDAPException as error:
            raise Unavailable(f"Cannot use the directory at {self.url}: {error}") from None

    def _connect(self, entry: str, password: str) -> Any:
        import ldap3

        tls = ldap3.Tls(validate=ssl.CERT_REQUIRED, ca_certs_file=self.ca_file)
        server = ldap3.Server(
            self.url, get_info=ldap3.NONE, tls=tls, connect_timeout=TIMEOUT_SECONDS
        )
        return ldap3.Connection(
            server,
            entry,
            password,
            auto_referrals=False,  # which would send the password on to another server
            raise_exceptions=True,
            receive_timeout=TIMEOUT_SECONDS,
        )

    def _bind_and_identify(self, connection: Any) -> Identity:
        """The name comes from the directory, which accepts many variants of one user's name."""
        from ldap3.utils.conv import escape_filter_chars

        connection.open()
        if self.starttls and not connection.server.ssl and not connection.start_tls(False):
            raise Unavailable(f"The directory at {self.url} would not start TLS.")
        connection.bind()
        attributes = [self.name_attribute, "cn", "mail"]
        connection.search(connection.user, "(objectClass=*)", "BASE", attributes=attributes)
        if not connection.entries:
            raise Unavailable(f"The directory at {self.url} hides users' own entries from them.")
        [entry] = connection.entries
        name, full_name, email = (next(iter(entry[one].values), None) for one in attributes)
        if self.groups:
            dn, uid = escape_filter_chars(entry.entry_dn), escape_filter_chars(str(name))
            members = f"(|(member={dn})(uniqueMember={dn})(memberUid={uid}))"
            connection.search(self.groups, members, attributes=["cn"])
        groups = [group.cn.values[0] for group in connection.entries] if self.groups else []
        return Identity(str(name), tuple(groups), full_name, email)
