"""Checking a password against an LDAP directory, and reading the user's groups.

This uses ldap3, because python-ldap and bonsai have no Linux wheels.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ground.catalog.auth.identities import TIMEOUT_SECONDS, Identity
from ground.model.errors import NotFound, Unauthenticated, Unavailable, needs_extra
from ground.model.settings import Settings, resolve_secret

BAD_CREDENTIALS = "The directory does not know that name with that password."


@dataclass(frozen=True, slots=True)
class Ldap:
    """[ldap]. A user is the entry under `users` whose `name_attribute` is their name.

    Ground searches for it as `bind_dn`, or anonymously. `bind_password` is env:NAME or file:PATH.
    """

    url: str = ""
    users: str = ""
    groups: str = ""
    name_attribute: str = "uid"
    starttls: bool = True
    ca_file: str | None = None
    bind_dn: str = ""
    bind_password: str = ""

    @staticmethod
    def of(settings: Settings) -> "Ldap":
        return settings.section("ldap", Ldap)

    def identify(self, name: str, password: str) -> Identity:
        """Raises Unauthenticated, or Unavailable if the directory cannot be asked."""
        if not self.url:
            raise NotFound("This catalog's settings name no directory.")
        if not (name.strip() and password):  # LDAP treats an empty password as an anonymous bind
            raise Unauthenticated(BAD_CREDENTIALS)
        with self._translating_errors(), self._bound(self._entry_to_bind(name), password) as bound:
            return self._identity(bound, bound.user)

    def look_up(self, name: str) -> Identity:
        """A user whom Kerberos has authenticated. One whose groups are unknown is refused."""
        with self._translating_errors(), self._searching() as connection:
            if len(found := self._entries(connection, name)) != 1:
                raise Unauthenticated(f"The directory has no user {name}, or has several.")
            return self._identity(connection, found[0].entry_dn)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        with needs_extra("ldap"):
            from ldap3.core import exceptions

        try:
            yield
        except (
            exceptions.LDAPInvalidCredentialsResult,
            exceptions.LDAPInvalidDNSyntaxResult,
            exceptions.LDAPSASLPrepError,
        ):
            raise Unauthenticated(BAD_CREDENTIALS) from None
        except exceptions.LDAPException as error:
            raise Unavailable(f"Cannot use the directory at {self.url}: {error}") from None

    @contextmanager
    def _bound(self, entry: str | None, password: str | None) -> Iterator[Any]:
        """A connection, under TLS before any password is sent. With no entry it is anonymous."""
        import ldap3

        tls = ldap3.Tls(validate=ssl.CERT_REQUIRED, ca_certs_file=self.ca_file)
        server = ldap3.Server(
            self.url, get_info=ldap3.NONE, tls=tls, connect_timeout=TIMEOUT_SECONDS
        )
        connection: Any = ldap3.Connection(
            server,
            entry,
            password,
            auto_referrals=False,  # which would send the password on to another server
            raise_exceptions=True,
            receive_timeout=TIMEOUT_SECONDS,
        )
        try:
            connection.open()
            if self.starttls and not server.ssl and not connection.start_tls(False):
                raise Unavailable(f"The directory at {self.url} would not start TLS.")
            connection.bind()
            yield connection
        finally:
            connection.unbind()

    @contextmanager
    def _searching(self) -> Iterator[Any]:
        """A connection as `bind_dn`, or an anonymous one."""
        from ldap3.core.exceptions import LDAPOperationResult

        password = resolve_secret(self.bind_password) if self.bind_dn else None
        try:
            with self._bound(self.bind_dn or None, password) as connection:
                yield connection
        except LDAPOperationResult as error:
            if not self.bind_dn:
                raise
            raise Unavailable(
                f"The directory at {self.url} refused a search by bind_dn: {error.description}."
            ) from None

    def _entries(self, connection: Any, name: str) -> list[Any]:
        from ldap3.utils.conv import escape_filter_chars

        query = f"({self.name_attribute}={escape_filter_chars(name)})"
        return self._search(connection, self.users, query, [self.name_attribute])

    def _entry_to_bind(self, name: str) -> str:
        """Search for a user's entry. If none may search, try one right under `users`."""
        from ldap3.core.exceptions import LDAPOperationResult
        from ldap3.utils.dn import escape_rdn

        found = []
        with suppress(LDAPOperationResult), self._searching() as connection:
            found = self._entries(connection, name)
        if len(found) > 1 or (self.bind_dn and not found):
            raise Unauthenticated(BAD_CREDENTIALS)
        return (
            found[0].entry_dn if found else f"{self.name_attribute}={escape_rdn(name)},{self.users}"
        )

    def _identity(self, connection: Any, dn: str) -> Identity:
        """The name comes from the directory, which accepts many variants of one user's name."""
        attributes = [self.name_attribute, "cn", "mail"]
        connection.search(dn, "(objectClass=*)", "BASE", attributes=attributes)
        if not connection.entries:
            raise Unavailable(f"The directory at {self.url} hides users' own entries from them.")
        [entry] = connection.entries
        name, full_name, email = (next(iter(entry[one].values), None) for one in attributes)
        groups = self._groups_of(connection, entry.entry_dn, str(name)) if self.groups else ()
        return Identity(str(name), groups, full_name, email)

    def _groups_of(self, connection: Any, dn: str, name: str) -> tuple[str, ...]:
        """A user's groups, and the groups that those are in, so that a rule on any one holds."""
        from ldap3.utils.conv import escape_filter_chars

        found: dict[str, str] = {}
        members, query = [dn], f"(memberUid={escape_filter_chars(name)})"
        while members:
            for member in map(escape_filter_chars, members):
                query += f"(member={member})(uniqueMember={member})"
            groups = self._search(connection, self.groups, f"(|{query})", ["cn"])
            members, query = [g.entry_dn for g in groups if g.entry_dn not in found], ""
            found |= {group.entry_dn: group.cn.values[0] for group in groups}
        return tuple(found.values())

    def _search(self, connection: Any, base: str, query: str, attributes: list[str]) -> list[Any]:
        connection.search(base, query, attributes=attributes)
        if connection.result["result"]:  # a size or time limit, for which ldap3 does not raise
            cause = connection.result["description"]
            raise Unavailable(f"The directory at {self.url} cut its answer short: {cause}.")
        return list(connection.entries)
