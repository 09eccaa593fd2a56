"""Adding, listing and removing users and groups."""

from collections.abc import Iterator, Mapping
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
    principal_key,
    user_from_version,
    users_named,
)
from ground.catalog.core.transaction import Transaction
from ground.catalog.metamodel.items import scan_items
from ground.model.access import GROUP, User, UserGroup
from ground.model.errors import Invalid, NotFound
from ground.model.names import checked_name
from ground.model.page import Page
from ground.storage.ports import GraphStore


@operation("POST /users", "admin", status=201)
def set_user(
    ctx: Context,
    name: str,
    full_name: str | None = None,
    email: str | None = None,
    groups: list[str] | None = None,
) -> User:
    """Add a user, or change what is given of one. Tokens with this name are theirs."""
    if name.startswith(GROUP):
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
        item = tx.find("node", principal_key(name))
        if item is None or name not in users_named(tx.store, [name]):
            raise NotFound(f'No user is named "{name}".')
        tx.add(item.id, {}, removed=True)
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


def all_users(store: GraphStore) -> Iterator[User]:
    for batch in scan_items(store, "node", PRINCIPAL):
        heads = store.latest([item.id for item in batch]).values()
        yield from (user_from_version(head) for head in heads if not head.removed)


def put_user(tx: Transaction, name: str, changes: Mapping[str, Any]) -> None:
    """Give a user these tags, and leave alone any that is None."""
    item = tx.find_or_create("node", principal_key(name), PRINCIPAL)
    tags = {key: value for key, value in changes.items() if value is not None} | {"name": name}
    head = tx.latest(item.id)
    if head and not head.removed:
        revise(tx, head, tags)
    else:
        tx.add(item.id, tags)
