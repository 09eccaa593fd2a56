"""Users, groups, and who may see what."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import catalog, main, prints
from ground_api.text import counted, safe, table

if TYPE_CHECKING:
    from ground.model.access import AccessExplanation, RuleStatus, Scope, User, UserGroup

SCOPE = click.Choice(["source", "dataset", "tag"])


@main.group()
def user() -> None:
    """Add, list and remove users."""


def _users(found: list["User"]) -> Iterator[str]:
    rows = ((u.name, u.full_name, u.email, u.groups) for u in found)
    yield from table(("name", "full name", "e-mail", "groups"), rows)
    for one in found:
        if groups := ", ".join(one.directory_groups):
            yield safe(f"Only the directory can take {one.name} out of {groups}.")


@user.command("set")
@click.argument("name")
@click.option("--full-name", help="As others know them.")
@click.option("--email", help="Where their alerts go.")
@click.option("--groups", metavar="A,B", help='All the groups that they are in. "" is none.')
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
    """Revoke a user's tokens, and take them out of every group."""
    return catalog().remove_user(name)


@main.command()
@prints(lambda found: table(("group", "members"), ((g.name, g.members) for g in found)))
def groups() -> list["UserGroup"]:
    """List the groups, with their members."""
    return catalog().groups()


@main.group()
def access() -> None:
    """Say who may see a source, a dataset, or all that has a tag."""


def _rules(found: list["RuleStatus"]) -> Iterator[str]:
    rows = ((r.scope, r.name, r.summary, counted(r.covered, "dataset")) for r in found)
    yield from table(("scope", "target", "seen by", "covers"), rows)
    for rule in found:
        yield from (safe(f"warning  {rule.scope} {rule.name}: {text}") for text in rule.warnings)


@access.command("set")
@click.argument("scope", type=SCOPE)
@click.argument("target")
@click.option("--allow", multiple=True, help="A user, or group:NAME. Nobody else may see it.")
@click.option("--deny", multiple=True, help="A user, or group:NAME, who may not.")
@click.option("--replace", is_flag=True, help="Drop the earlier rule for TARGET.")
@prints(lambda rule: _rules([rule]))
def restrict(
    scope: "Scope", target: str, allow: tuple[str, ...], deny: tuple[str, ...], replace: bool
) -> "RuleStatus":
    """Set or add to the rule for TARGET. With neither --allow nor --deny, only admins see it."""
    allowed = None if deny and not allow else [*allow]
    return catalog().restrict(scope, target, allowed, [*deny], replace)


def _rules_left(found: list["RuleStatus"]) -> Iterator[str]:
    given = click.get_current_context().params
    yield safe(f"Removed the rule for the {given['scope']} {given['target']}.")
    yield "These rules remain:" if found else "No rules remain, so every user sees everything."
    if found:
        yield from _rules(found)


@access.command("remove")
@click.argument("scope", type=SCOPE)
@click.argument("target")
@prints(_rules_left)
def unrestrict(scope: "Scope", target: str) -> list["RuleStatus"]:
    """Remove the rule for TARGET, or release a copy from the rules that it inherited."""
    return catalog().unrestrict(scope, target)


@access.command("list")
@prints(_rules)
def list_rules() -> list["RuleStatus"]:
    """List the rules."""
    return catalog().access_rules()


def _explanation(found: "AccessExplanation") -> Iterator[str]:
    answer = f"{found.user} {'can' if found.visible else 'cannot'} see {found.name}."
    if found.is_admin or not found.rules:
        yield safe(f"{answer} {'An admin sees all.' if found.is_admin else 'No rule covers it.'}")
        return
    yield safe(answer)
    rows = ((v.rule.scope, v.rule.name, v.reason, v.through) for v in found.rules)
    yield from table(("scope", "target", "rule", "through"), rows)


@access.command()
@click.argument("user")
@click.argument("name")
@prints(_explanation)
def explain(user: str, name: str) -> "AccessExplanation":
    """Say whether USER can see NAME, and by which rules."""
    return catalog().explain_access(user, name)
