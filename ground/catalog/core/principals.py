"""Looking up users. Each is an internal node that only an admin can change."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ground.model.access import GROUP, User
from ground.model.graph import Draft, Item, Version
from ground.storage.ports import GraphStore

PRINCIPAL = "ground.principal"
# An admin sets a user's `groups`. Their directory sets the others, at each sign-in.
OWN_GROUPS, DIRECTORY_GROUPS = "groups", "directory_groups"
SCAN_BATCH = 1000


def users_named(store: GraphStore, names: Collection[str]) -> dict[str, User]:
    """The users with these names, in any letter case, by the names as they were given."""
    found = {name: entries_of(store, name) for name in names}
    return {name: _user(heads) for name, heads in found.items() if heads}


def all_users(store: GraphStore) -> list[User]:
    by_name = defaultdict(list)
    for head in _present(store, _all_items(store)):
        by_name[head.tags["name"].casefold()].append(head)
    return list(map(_user, by_name.values()))


def entries_of(store: GraphStore, name: str) -> list[Version]:
    """A user's entry. An earlier release may have left one for each way to capitalise the name."""
    if found := store.find("node", [principal_key(name)]):
        return _present(store, found.values())
    old_key = f"{PRINCIPAL}:{name}".casefold()
    return _present(store, (item for item in _all_items(store) if item.key.casefold() == old_key))


def principals_of(store: GraphStore, user: str) -> set[str]:
    """The names that a rule may use for a user, in lower case: their own, and their groups'."""
    known = users_named(store, [user]).get(user)
    groups = {GROUP + group.casefold() for group in known.groups} if known else set()
    return groups if user.casefold().startswith(GROUP) else groups | {user.casefold()}


def principal_key(name: str) -> str:
    return f"{PRINCIPAL}.user:{name.casefold()}"


def merged_tags(heads: Sequence[Draft]) -> dict[str, Any]:
    """The tags of a user's entries, with the groups of them all."""
    tags = {key: value for head in reversed(heads) for key, value in head.tags.items()}
    for key in tags.keys() & {OWN_GROUPS, DIRECTORY_GROUPS}:
        tags[key] = sorted({group for head in heads for group in head.tags.get(key, ())})
    return tags


def _user(heads: Sequence[Draft]) -> User:
    tags = merged_tags(heads)
    from_directory = tuple(tags.get(DIRECTORY_GROUPS, ()))
    groups = tuple(sorted({*tags.get(OWN_GROUPS, ()), *from_directory}))
    full_name, email = tags.get("full_name") or None, tags.get("email") or None
    return User(tags["name"], full_name, email, groups, from_directory)


def _all_items(store: GraphStore) -> Iterator[Item]:
    after = ""
    while batch := store.scan("node", PRINCIPAL, after, SCAN_BATCH):
        yield from batch
        after = batch[-1].key


def _present(store: GraphStore, items: Iterable[Item]) -> list[Version]:
    ids = [item.id for item in items]
    heads = store.latest(ids) if ids else {}
    return [heads[id] for id in ids if id in heads and not heads[id].removed]
