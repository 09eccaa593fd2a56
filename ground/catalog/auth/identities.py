"""Signing in a user whom LDAP or OpenID Connect has authenticated."""

from dataclasses import dataclass
from datetime import timedelta

from ground.catalog.auth.tokens import issue_token
from ground.catalog.auth.users import put_user
from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.principals import DIRECTORY_GROUPS
from ground.catalog.core.transaction import Transaction
from ground.model.access import ROLES, NewToken, Role
from ground.model.errors import Unauthenticated
from ground.model.names import checked_name

TIMEOUT_SECONDS = 10
EVERYONE = "*"


@dataclass(frozen=True, slots=True)
class SignIn:
    """[sign_in]: the directory's groups that have each role, and how long a token lasts."""

    readers: tuple[str, ...] = (EVERYONE,)
    writers: tuple[str, ...] = ()
    admins: tuple[str, ...] = ()
    hours: float = 12

    def role_of(self, groups: tuple[str, ...]) -> Role | None:
        held = {EVERYONE, *(group.casefold() for group in groups)}
        granted = zip(ROLES, (self.readers, self.writers, self.admins), strict=True)
        roles = [role for role, names in granted if held.intersection(map(str.casefold, names))]
        return roles[-1] if roles else None


@dataclass(frozen=True, slots=True)
class Identity:
    name: str
    groups: tuple[str, ...]
    full_name: str | None = None
    email: str | None = None


def sign_in_identity(ctx: Context, identity: Identity) -> NewToken:
    """Record a user's current groups, and issue a token.

    Raises Unauthenticated if the groups give no role.
    """
    settings, name = ctx.settings.section("sign_in", SignIn), checked_name(identity.name)
    if (role := settings.role_of(identity.groups)) is None:
        raise Unauthenticated(f"{name} is in no group that may use this catalog.")
    known = {"full_name": identity.full_name, "email": identity.email}

    def plan(tx: Transaction) -> NewToken:
        user = put_user(tx, name, known | {DIRECTORY_GROUPS: sorted(set(identity.groups))})
        add_audit_entry(tx, "sign in", user, role)
        return issue_token(tx, user, role, timedelta(hours=settings.hours))

    return ctx.transact(plan)
