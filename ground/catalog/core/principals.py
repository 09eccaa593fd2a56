"""Looking up users. Each is an internal node that only an admin can change."""

from collections.abc import Collection

from ground.model.access import GROUP, User
from ground.model.graph import Draft
from ground.storage.ports import GraphStore

PRINCIPAL = "ground.principal"
# An admin sets a user's `groups`. Their directory sets the others, at each sign-in.
OWN_GROUPS, DIRECTORY_GROUPS = "groups", "directory_groups"


def users_named(store: GraphStore, names: Collection[str]) -> dict[str, User]:
    items = store.find("node", [principal_key(name) for name in names]).values()
    heads = store.latest([item.id for item in items]).values()
    return {head.tags["name"]: user_from_version(head) for head in heads if not head.removed}


def is_among(store: GraphStore, user: str, principals: Collection[str]) -> bool:
    """Whether a user is named in `principals`, or is in a group that is, in any letter case."""
    named = {principal.casefold() for principal in principals}
    if user.casefold() in named and not user.casefold().startswith(GROUP):
        return True
    known = users_named(store, [user]).get(user) if principals else None
    return known is not None and any(GROUP + group.casefold() in named for group in known.groups)


def user_from_version(head: Draft) -> User:
    tags = head.tags
    groups = sorted({*tags.get(OWN_GROUPS, ()), *tags.get(DIRECTORY_GROUPS, ())})
    return User(
        tags["name"], tags.get("full_name") or None, tags.get("email") or None, tuple(groups)
    )


def principal_key(name: str) -> str:
    return f"{PRINCIPAL}:{name}"
