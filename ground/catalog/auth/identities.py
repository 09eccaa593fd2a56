"""Signing in a user whom LDAP, OpenID Connect or Kerberos has authenticated."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from ground.catalog.auth.tokens import issue_token
from ground.catalog.auth.users import put_user
from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.principals import DIRECTORY_GROUPS, OWN_GROUPS, entries_of, merged_tags
from ground.catalog.core.transaction import Transaction
from ground.model.access import ROLES, Caller, NewToken, Role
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
    """An authenticated user. `groups` is None if there is no directory to look them up in."""

    name: str
    groups: tuple[str, ...] | None
    full_name: str | None = None
    email: str | None = None


def sign_in_identity(ctx: Context, identity: Identity) -> NewToken:
    """Record a user's current groups, and issue a token.

    Raises Unauthenticated if the groups give no role.
    """
    role, lifetime = _role_of(ctx, identity), ctx.settings.section("sign_in", SignIn).hours
    return ctx.transact(
        lambda tx: issue_token(tx, _record(identity, role, tx), role, timedelta(hours=lifetime))
    )


def caller_for_request(ctx: Context, identity: Identity) -> Caller:
    """Sign a user in for one request, with no token. It writes only for a new or changed user."""
    role, known = _role_of(ctx, identity), merged_tags(entries_of(ctx.store, identity.name))
    if known and all(known.get(key) == value for key, value in _tags(identity).items()):
        return Caller(known["name"], role)
    return Caller(ctx.transact(partial(_record, identity, role)), role)


def _role_of(ctx: Context, identity: Identity) -> Role:
    """With no directory, the role comes from the groups that an admin has given."""
    name, groups = checked_name(identity.name), identity.groups
    if groups is None:
        groups = tuple(merged_tags(entries_of(ctx.store, name)).get(OWN_GROUPS, ()))
    if (role := ctx.settings.section("sign_in", SignIn).role_of(groups)) is None:
        raise Unauthenticated(f"{name} is in no group that may use this catalog.")
    return role


def _tags(identity: Identity) -> dict[str, Any]:
    groups = None if identity.groups is None else sorted(set(identity.groups))
    tags = {"full_name": identity.full_name, "email": identity.email, DIRECTORY_GROUPS: groups}
    return {key: value for key, value in tags.items() if value is not None}


def _record(identity: Identity, role: Role, tx: Transaction) -> str:
    user = put_user(tx, checked_name(identity.name), _tags(identity))
    add_audit_entry(tx, "sign in", user, role)
    return user
