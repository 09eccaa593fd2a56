"""Emptying the outbox. A digest is delivered at least once, and any process may do it."""

import logging
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from ground.catalog.alerts.channels import TIMEOUT_SECONDS, Smtp, mail, post, webhooks
from ground.catalog.alerts.digests import as_subscriber, build_digests
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.principals import users_named
from ground.catalog.core.records.alerts import DIGESTS, OUTBOX, OutboxEntry
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.label_propagation import propagate_labels
from ground.model.alerts import Sent
from ground.model.errors import GroundError

EVERY_SECONDS = 2
LEASE = timedelta(seconds=12 * TIMEOUT_SECONDS)  # longer than any one attempt
LONGEST_WAIT_SECONDS = 3600
MAX_ATTEMPTS = 84  # three days' worth
RESTLESS_ROUNDS = 30  # a catalog that is never quiet is attended to this often

log = logging.getLogger(__name__)


@operation("POST /alerts/send", "admin")
def send_alerts(ctx: Context) -> Sent:
    """Make the digests that are due, and try each delivery whose turn has come."""
    build_digests(ctx)
    return _deliver(ctx)


def keep_sending(ctx: Context) -> None:
    """From now on, in the background, send alerts and spread labels whenever writes pause."""
    threading.Thread(target=_watch, args=[ctx], daemon=True).start()


def _watch(ctx: Context) -> None:
    seen, restless = -1, 0
    while True:
        time.sleep(EVERY_SECONDS)
        try:
            before, seen = seen, ctx.store.last_commit()
            restless = 0 if before == seen else (restless + 1) % RESTLESS_ROUNDS
            if not restless:
                propagate_labels(ctx)
                build_digests(ctx)
            for failure in _deliver(ctx).failed:
                log.warning("%s", failure)
        except GroundError as error:
            log.warning("Alerts must wait: %s", error)
        except Exception:
            log.exception("Sending alerts failed")


def _deliver(ctx: Context) -> Sent:
    delivered, failed = 0, []
    for key, delivery in list(OUTBOX.scan(ctx.store)):
        if delivery.due > datetime.now(UTC) or not ctx.transact(partial(_claim, key, delivery)):
            continue
        try:
            delivered += _send(ctx, delivery)
        except GroundError as error:
            failed.append(f"For {delivery.subscriber}, by {delivery.webhook or 'e-mail'}: {error}")
            ctx.transact(partial(_put_off, key, delivery))
        else:
            ctx.transact(partial(Transaction.delete, space=OUTBOX, key=key))
    return Sent(delivered, tuple(failed))


def _claim(key: str, delivery: OutboxEntry, tx: Transaction) -> bool:
    if free := tx.get(OUTBOX, key) == delivery:
        tx.put(OUTBOX, key, replace(delivery, due=datetime.now(UTC) + LEASE))
    return free


def _put_off(key: str, delivery: OutboxEntry, tx: Transaction) -> None:
    if delivery.attempts >= MAX_ATTEMPTS:
        return tx.delete(OUTBOX, key)
    wait = timedelta(seconds=min(2**delivery.attempts, LONGEST_WAIT_SECONDS))
    later = replace(delivery, due=datetime.now(UTC) + wait, attempts=delivery.attempts + 1)
    return tx.put(OUTBOX, key, later)


def _send(ctx: Context, delivery: OutboxEntry) -> bool:
    """Whether there was anywhere to send it, and it is still the subscriber's to see."""
    name = delivery.subscriber
    if (digest := DIGESTS.get(as_subscriber(ctx, name).store, delivery.digest)) is None:
        return False
    digest = replace(digest, alerts=tuple(digest.alerts[at] for at in delivery.alerts))
    if delivery.webhook:
        if webhook := webhooks(ctx.settings).get(delivery.webhook):
            post(webhook, digest)
        return webhook is not None
    smtp, user = ctx.settings.section("smtp", Smtp), users_named(ctx.store, [name]).get(name)
    if not (smtp.host and user and user.email):
        return False
    mail(smtp, user.email, digest)
    return True
