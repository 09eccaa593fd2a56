"""Emptying the outbox. A digest is delivered at least once, and any process may do it."""

import logging
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from ground.catalog.alerts.channels import (
    TIMEOUT_SECONDS,
    Smtp,
    post_to_webhook,
    send_email,
    webhooks,
)
from ground.catalog.alerts.digests import as_subscriber, build_digests
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.principals import users_named
from ground.catalog.core.records.alerts import DIGESTS, OUTBOX, OutboxEntry
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.label_propagation import propagate_labels
from ground.model.alerts import SendResult
from ground.model.errors import GroundError

POLL_SECONDS = 2
LEASE = timedelta(seconds=12 * TIMEOUT_SECONDS)  # longer than any one attempt
MAX_BACKOFF_SECONDS = 3600
MAX_ATTEMPTS = 84  # three days' worth
MAX_BUSY_POLLS = 30  # if writes never pause, build digests after this many polls anyway

log = logging.getLogger(__name__)


@operation("POST /alerts/send", "admin")
def send_alerts(ctx: Context) -> SendResult:
    """Make the digests that are due, and try each delivery whose turn has come."""
    build_digests(ctx)
    return _deliver(ctx)


def start_alert_sender(ctx: Context) -> None:
    """Start a thread that sends alerts and propagates labels whenever writes pause."""
    threading.Thread(target=_poll, args=[ctx], daemon=True).start()


def _poll(ctx: Context) -> None:
    seen, busy_polls = -1, 0
    while True:
        time.sleep(POLL_SECONDS)
        try:
            before, seen = seen, ctx.store.last_commit()
            busy_polls = 0 if before == seen else (busy_polls + 1) % MAX_BUSY_POLLS
            if not busy_polls:
                propagate_labels(ctx)
                build_digests(ctx)
            for failure in _deliver(ctx).failed:
                log.warning("%s", failure)
        except GroundError as error:
            log.warning("Alerts must wait: %s", error)
        except Exception:
            log.exception("Sending alerts failed")


def _deliver(ctx: Context) -> SendResult:
    delivered, failed = 0, []
    for key, entry in list(OUTBOX.scan(ctx.store)):
        if entry.due > datetime.now(UTC) or not ctx.transact(partial(_claim, key, entry)):
            continue
        try:
            delivered += _send(ctx, entry)
        except GroundError as error:
            failed.append(f"For {entry.subscriber}, by {entry.webhook or 'e-mail'}: {error}")
            ctx.transact(partial(_retry_later, key, entry))
        else:
            ctx.transact(partial(Transaction.delete, space=OUTBOX, key=key))
    return SendResult(delivered, tuple(failed))


def _claim(key: str, entry: OutboxEntry, tx: Transaction) -> bool:
    """Lease an entry, so that no other process sends it. Returns False if one already has."""
    if free := tx.get(OUTBOX, key) == entry:
        tx.put(OUTBOX, key, replace(entry, due=datetime.now(UTC) + LEASE))
    return free


def _retry_later(key: str, entry: OutboxEntry, tx: Transaction) -> None:
    if entry.attempts >= MAX_ATTEMPTS:
        return tx.delete(OUTBOX, key)
    wait = timedelta(seconds=min(2**entry.attempts, MAX_BACKOFF_SECONDS))
    later = replace(entry, due=datetime.now(UTC) + wait, attempts=entry.attempts + 1)
    return tx.put(OUTBOX, key, later)


def _send(ctx: Context, entry: OutboxEntry) -> bool:
    """Returns False if there is nowhere to send it, or the subscriber may no longer see it."""
    name = entry.subscriber
    whole, visible = (DIGESTS.get(c.store, entry.digest) for c in (ctx, as_subscriber(ctx, name)))
    if whole is None or visible is None:
        return False
    wanted = (whole.alerts[at] for at in entry.alerts)
    digest = replace(whole, alerts=tuple(filter(visible.alerts.__contains__, wanted)))
    if not digest.alerts:
        return False
    if entry.webhook:
        if webhook := webhooks(ctx.settings).get(entry.webhook):
            post_to_webhook(webhook, digest)
        return webhook is not None
    smtp, user = ctx.settings.section("smtp", Smtp), users_named(ctx.store, [name]).get(name)
    if not (smtp.host and user and user.email):
        return False
    send_email(smtp, user.email, digest)
    return True
