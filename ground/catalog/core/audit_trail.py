"""The audit trail: who granted, revoked, marked or purged what."""

import secrets
from datetime import UTC, datetime
from itertools import islice

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.auth import AUDIT_TRAIL
from ground.catalog.core.transaction import Transaction
from ground.model.access import AuditEntry
from ground.model.page import Limit, Page, paged

END_OF_TIME = 10**18  # in microseconds; ids count down from it, so that the newest sorts first


def add_audit_entry(tx: Transaction, action: str, subject: str, detail: str = "") -> None:
    """Record an action in the same commit that performs it."""
    now = datetime.now(UTC)
    id = f"{END_OF_TIME - round(now.timestamp() * 1e6)}-{secrets.token_hex(4)}"
    tx.put(AUDIT_TRAIL, id, AuditEntry(id, now, tx.author, action, subject, detail))


@operation("GET /audit-trail", "admin")
def audit_trail(
    ctx: Context, limit: Limit | None = None, cursor: str | None = None
) -> Page[AuditEntry]:
    """Every change to tokens, people, access rules, labels and policies, and every purge."""
    entries = (entry for _, entry in AUDIT_TRAIL.scan(ctx.store, after=cursor or ""))
    return paged(lambda count: list(islice(entries, count)), limit, lambda entry: entry.id)
