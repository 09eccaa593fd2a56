"""Adding, listing and removing users and groups."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ground.catalog.auth.tokens import revoke_token
from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.entries import revise
from ground.catalog.core.operation import operation
from ground.catalog.core.principals import (
    OWN_GROUPS,
    PRINCIPAL,
    all_users,
    entries_of,
    merged_tags,
    principal_key,
    users_named,
)
from ground.catalog.core.transaction import Transaction
from ground.model.access import GROUP, User, UserGroup
from ground.model.errors import Invalid, NotFound
from ground.model.names import checked_name
from ground.model.page import Page


@operation("POST /users", "admin", status=201)
def set_user(
    ctx: Context,
    name: str,
    full_name: str | None = None,
    email: str | None = None,
    groups: list[str] | None = None,
) -> User:
    """Add a user, or change what is given of one. Tokens with this name are theirs."""
    if name.casefold().startswith(GROUP):
        raise Invalid(f'A user\'s name may not start with "{GROUP}".')
    if email and (email.count("@") != 1 or not email.isprintable() or set(email) & set(" ,;<>")):
        raise Invalid("email is not one e-mail address.")
    given = {"full_name": full_name, "email": email}
    given_groups = groups and sorted({checked_name(group, "A name in groups") for group in groups})

    def plan(tx: Transaction) -> None:
        put_user(tx, checked_name(name), given | {OWN_GROUPS: given_groups})
        add_audit_entry(
            tx, "set user", name, "" if groups is None else f"groups: {', '.join(groups)}"
        )

    ctx.write(plan)
    return users_named(ctx.store, [name])[name]


@operation("DELETE /users/{name}", "admin")
def remove_user(ctx: Context, name: str) -> str:
    """Revoke a user's tokens, and take them out of the list and every group. Returns the name."""
    if name in users_named(ctx.store, [name]):
        with suppress(NotFound):  # first, or leaving a group that is barred would grant access
            revoke_token(replace(ctx, request=None), name)

    def plan(tx: Transaction) -> None:
        if not (entries := entries_of(tx.store, name)):
            raise NotFound(f'No user is named "{name}".')
        for entry in entries:
            tx.add(entry.item, {}, removed=True)
        add_audit_entry(tx, "remove user", name)

    ctx.write(plan)
    return name


@operation("GET /users")
def users(ctx: Context) -> Page[User]:
    """List the users, in order of name."""
    return Page(sorted(all_users(ctx.store), key=lambda user: user.name))


@operation("GET /groups")
def groups(ctx: Context) -> Page[UserGroup]:
    """List the groups that have members."""
    members: dict[str, list[str]] = {}
    for user in users(ctx):
        for group in user.groups:
            members.setdefault(group, []).append(user.name)
    return Page(UserGroup(name, tuple(members[name])) for name in sorted(members))


def put_user(tx: Transaction, name: str, changes: Mapping[str, Any]) -> str:
    """Give a user those of these tags that are not None. Returns their name as first written."""
    item = tx.find_or_create("node", principal_key(name), PRINCIPAL)
    head, entries = tx.latest(item.id), entries_of(tx.store, name)
    given = {key: value for key, value in changes.items() if value is not None}
    tags = {"name": name} | merged_tags(entries) | given
    for entry in entries:
        if entry.item != item.id:
            tx.add(entry.item, {}, removed=True)
    if head and not head.removed:
        revise(tx, head, tags)
    else:
        tx.add(item.id, tags)
    return str(tags["name"])
