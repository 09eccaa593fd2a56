"""Subscribing, and reading and sending alerts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import catalog, limit_option, main, prints
from ground_api.text import cell, counted, dim, safe, table

if TYPE_CHECKING:
    from ground.model.alerts import Digest, SendResult, Subscription

_name = click.argument("name", required=False)
_column = click.option("--column", help="Only this column of it.")
_tag = click.option("--tag", help="In place of NAME: all that has this tag, such as tier=gold.")
_user = click.option("--user", help="The subscriber. [default: you]")


def _subscriptions(found: list["Subscription"]) -> Iterator[str]:
    rows = ((one.subscriber, one.place, one.tag, one.webhook) for one in found)
    return table(("subscriber", "follows", "tag", "webhook"), rows)


@main.command()
@_name
@_column
@_tag
@_user
@click.option("--webhook", help="The name of one in the catalog's settings.")
@prints(lambda one: _subscriptions([one]))
def subscribe(**wanted: Any) -> "Subscription":
    """Get alerts on changes to a dataset, column, script or tag, and to all that is upstream."""
    return catalog().subscribe(**wanted)


@main.command()
@_name
@_column
@_tag
@_user
@prints(lambda one: [f"No longer following {safe(one.place or one.tag)}."])
def unsubscribe(**ended: Any) -> "Subscription":
    """End a subscription."""
    return catalog().unsubscribe(**ended)


@main.command()
@prints(_subscriptions)
def subscriptions() -> list["Subscription"]:
    """List your subscriptions."""
    return catalog().subscriptions()


def _digests(found: list["Digest"]) -> Iterator[str]:
    for digest in found:
        yield dim(cell(digest.time))
        yield safe(digest.text, lines=True) + "\n"


@main.command()
@limit_option(10)
@prints(_digests)
def alerts(limit: int) -> list["Digest"]:
    """Show your latest alerts."""
    return catalog().alerts(limit)


def _sent(sent: "SendResult") -> Iterator[str]:
    yield from map(safe, sent.failed)
    yield f"Delivered {counted(sent.delivered, 'digest')}."


@main.command()
@prints(_sent, failed=lambda sent: sent.failed)
def notify() -> "SendResult":
    """Send the alerts that are due. `ground serve` does so by itself."""
    return catalog().send_alerts()
