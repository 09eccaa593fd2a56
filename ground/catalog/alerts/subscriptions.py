"""Subscribing to alerts, and reading one's digests."""

from dataclasses import replace
from itertools import islice

from ground.catalog.alerts.channels import webhooks
from ground.catalog.alerts.digests import build_digests
from ground.catalog.alerts.subscriber_keys import after_name, key_prefix, records_of
from ground.catalog.core.context import Context
from ground.catalog.core.entries import column_named
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.alerts import DIGESTS, SUBSCRIPTIONS
from ground.catalog.core.transaction import Transaction
from ground.catalog.metamodel.items import version_at
from ground.model.alerts import Digest, Subscription
from ground.model.errors import Invalid, NotFound
from ground.model.lineage import Place
from ground.model.names import checked_name, match_column_name
from ground.model.page import Limit, Page


@operation("POST /subscriptions", "reader", status=201)
def subscribe(
    ctx: Context,
    name: str | None = None,
    column: str | None = None,
    tag: str | None = None,
    webhook: str | None = None,
    user: str | None = None,
) -> Subscription:
    """Get alerts on changes to a dataset, a column, a script or a tag, and to all that is upstream.

    A writer, such as a help desk's tool, may subscribe another `user` to what concerns them.
    """
    if webhook is not None and webhook not in webhooks(ctx.settings):
        raise NotFound(f'The catalog\'s settings name no webhook "{webhook}". An admin adds one.')
    subscriber, place = _subscriber(ctx, user), _target(ctx, name, column, tag)
    if place and column is not None:
        head = version_at(ctx, place.id, place.name, None)
        place = replace(place, column=column_named(head, column))
    new = Subscription(subscriber, place, tag, webhook)
    build_digests(ctx)  # so that the new subscriber gets no alerts for past changes

    def plan(tx: Transaction) -> None:
        for key in _stored_keys(tx, new) - {_key(new)}:
            tx.delete(SUBSCRIPTIONS, key)
        tx.put(SUBSCRIPTIONS, _key(new), new)

    ctx.write(plan)
    return new


@operation("DELETE /subscriptions")
def unsubscribe(
    ctx: Context,
    name: str | None = None,
    column: str | None = None,
    tag: str | None = None,
    user: str | None = None,
) -> Subscription:
    """End a subscription, and return it."""
    subscriber, place = _subscriber(ctx, user), _target(ctx, name, column, tag)
    if place and column is not None:  # the dataset may have dropped the column since
        found = (one.place for _, one in records_of(ctx.store, SUBSCRIPTIONS, subscriber))
        followed = [one.column for one in found if one and one.id == place.id and one.column]
        place = replace(place, column=match_column_name(column, followed) or column)
    ended = Subscription(subscriber, place, tag)

    def plan(tx: Transaction) -> None:
        if not (keys := _stored_keys(tx, ended)):
            raise NotFound(f"{ended.subscriber} has no subscription to {ended.place or tag}.")
        for key in keys:
            tx.delete(SUBSCRIPTIONS, key)

    ctx.write(plan)
    return ended


@operation("GET /subscriptions")
def subscriptions(ctx: Context) -> Page[Subscription]:
    """The caller's subscriptions. An owner gets alerts without subscribing."""
    return Page(one for _, one in records_of(ctx.store, SUBSCRIPTIONS, ctx.caller.name))


@operation("GET /alerts")
def alerts(ctx: Context, limit: Limit = 50) -> Page[Digest]:
    """The caller's latest digests, newest first."""
    build_digests(ctx)
    digests = records_of(ctx.store, DIGESTS, ctx.caller.name)
    return Page(islice((one for _, one in digests if one.alerts), limit))


def _subscriber(ctx: Context, user: str | None) -> str:
    if user is None or user.casefold() == ctx.caller.name.casefold():
        return ctx.caller.name
    ctx.caller.require("writer")
    return checked_name(user, "user")


def _target(ctx: Context, name: str | None, column: str | None, tag: str | None) -> Place | None:
    if (name is None) == (tag is None) or (column is not None and name is None):
        raise Invalid("Give either a name, with or without a column, or a tag.")
    if name is None:
        checked_name(tag or "", "tag")
        return None
    named = resolve(ctx.store, name)
    return Place(named.id, named.name, column)


def _key(one: Subscription) -> str:
    followed = (one.place.id, one.place.column or "") if one.place else ("", one.tag or "")
    return key_prefix(one.subscriber) + "\n".join(followed)


def _stored_keys(tx: Transaction, one: Subscription) -> set[str]:
    """Where a subscription is kept, under any spelling of its subscriber's name."""
    stored = records_of(tx.store, SUBSCRIPTIONS, one.subscriber)
    return {key for key, _ in stored if after_name(key) == after_name(_key(one))}
