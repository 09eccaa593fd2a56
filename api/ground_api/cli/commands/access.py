"""Users, groups, and who may see what."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import catalog, main, prints
from ground_api.text import safe, table

if TYPE_CHECKING:
    from ground.model.access import AccessRule, Scope, User, UserGroup

SCOPE = click.Choice(["source", "dataset", "tag"])


@main.group()
def user() -> None:
    """Add, list and remove users."""


def _users(found: list["User"]) -> Iterator[str]:
    rows = ((u.name, u.full_name, u.email, u.groups) for u in found)
    return table(("name", "full name", "e-mail", "groups"), rows)


@user.command("set")
@click.argument("name")
@click.option("--full-name", help="As others know them.")
@click.option("--email", help="Where their alerts go.")
@click.option("--groups", metavar="A,B", help="All the groups that they are in.")
@prints(lambda one: _users([one]))
def set_user(name: str, groups: str | None, **rest: Any) -> "User":
    """Add a user, or change what is given of one."""
    listed = None if groups is None else list(filter(None, map(str.strip, groups.split(","))))
    return catalog().set_user(name, groups=listed, **rest)


@user.command("list")
@prints(_users)
def list_users() -> list["User"]:
    """List the users."""
    return catalog().users()


@user.command("remove")
@click.argument("name")
@prints(lambda name: [f"Removed {safe(name)}."])
def remove_user(name: str) -> str:
    """Take a user out of every group. `ground token revoke` ends their access."""
    return catalog().remove_user(name)


@main.command()
@prints(lambda found: table(("group", "members"), ((g.name, g.members) for g in found)))
def groups() -> list["UserGroup"]:
    """List the groups, with their members."""
    return catalog().groups()


@main.group()
def access() -> None:
    """Say who may see a source, a dataset, or all that has a tag."""


def _rules(found: list["AccessRule"]) -> Iterator[str]:
    return table(("scope", "target", "seen by"), ((r.scope, r.name, r.summary) for r in found))


@access.command("set")
@click.argument("scope", type=SCOPE)
@click.argument("target")
@click.option("--allow", multiple=True, help="A user, or group:NAME. Nobody else may see it.")
@click.option("--deny", multiple=True, help="A user, or group:NAME, who may not.")
@prints(lambda rule: _rules([rule]))
def restrict(
    scope: "Scope", target: str, allow: tuple[str, ...], deny: tuple[str, ...]
) -> "AccessRule":
    """Set the rule for TARGET. With neither option, only admins see it."""
    return catalog().restrict(scope, target, None if deny and not allow else [*allow], [*deny])


@access.command("remove")
@click.argument("scope", type=SCOPE)
@click.argument("target")
@prints(_rules)
def unrestrict(scope: "Scope", target: str) -> list["AccessRule"]:
    """Remove the rule for TARGET."""
    return catalog().unrestrict(scope, target)


@access.command("list")
@prints(_rules)
def list_rules() -> list["AccessRule"]:
    """List the rules."""
    return catalog().access_rules()
