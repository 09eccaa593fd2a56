"""Labels, policies, purges and the audit trail."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ground_api.cli.common import catalog, limit_option, main, prints
from ground_api.text import counted, more, table

if TYPE_CHECKING:
    from ground.model.access import AuditEntry
    from ground.model.labels import Label, Policy, PurgeResult


def _labels(labels: dict[str, "Label"]) -> Iterator[str]:
    return table(("column", "label", "how"), ((c, one.name, one.how) for c, one in labels.items()))


@main.command()
@click.argument("name")
@click.argument("column")
@click.argument("label", default="personal")
@prints(_labels)
def label(name: str, column: str, label: str) -> dict[str, "Label"]:
    """Mask a column in every version, and all that is made from it. "ordinary" unmasks it."""
    return catalog().label(name, column, label)


def _purged(purged: "PurgeResult") -> Iterator[str]:
    yield f"Rewrote {counted(purged.versions, 'version')} and {counted(purged.records, 'record')}."


@main.command()
@click.argument("name", required=False)
@click.option("--secret", is_flag=True, help="Ask for a text, and redact it wherever it is.")
@prints(_purged)
def purge(name: str | None, secret: bool) -> "PurgeResult":
    """Remove a dataset's evidence, or a secret that someone pasted. There is no undoing it."""
    if secret == (name is not None):
        raise click.UsageError("Give either a dataset's name or --secret.")
    text = click.prompt("The text to redact", hide_input=True, err=True) if secret else None
    return catalog(existing=True).purge(name, text)


@main.group()
def policy() -> None:
    """Forbid purposes for the columns that have a label."""


def _policies(found: list["Policy"]) -> Iterator[str]:
    return table(("label", "not for", "reason"), ((p.label, p.purpose, p.reason) for p in found))


@policy.command("add")
@click.argument("label")
@click.argument("purpose")
@click.argument("reason")
@prints(lambda added: _policies([added]))
def add_policy(label: str, purpose: str, reason: str) -> "Policy":
    """Warn whoever uses a column with LABEL for PURPOSE, giving REASON."""
    return catalog().add_policy(label, purpose, reason)


@policy.command("remove")
@click.argument("label")
@click.argument("purpose")
@prints(_policies)
def remove_policy(label: str, purpose: str) -> list["Policy"]:
    """Allow a purpose again."""
    return catalog().remove_policy(label, purpose)


@policy.command("list")
@prints(_policies)
def list_policies() -> list["Policy"]:
    """List the policies."""
    return catalog().policies()


def _audit_entries(found: list["AuditEntry"]) -> Iterator[str]:
    rows = ((d.time, d.author, d.action, d.subject, d.detail) for d in found)
    yield from table(("time", "by", "action", "subject", "detail"), rows)
    yield from more(found)


@main.command()
@limit_option(50)
@prints(_audit_entries)
def trail(limit: int) -> list["AuditEntry"]:
    """Show the audit trail, newest first."""
    return catalog().audit_trail(limit)
