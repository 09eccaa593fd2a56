"""Noting, in the commit that changes a dataset, that its causes must be reviewed."""

from typing import Literal

from ground.catalog.core.records.causes import REVIEW_QUEUE
from ground.catalog.core.transaction import Transaction

# "data": a version arrived. "lineage": its inputs became known. "checks": anything else.
# "upgrade": it was flagged before the catalog kept causes.
ReviewReason = Literal["data", "lineage", "checks", "upgrade"]


def queue_for_review(
    tx: Transaction, subject: str, reason: ReviewReason = "checks", version: str | None = None
) -> None:
    tx.put(REVIEW_QUEUE, f"{subject}\n{reason}\n{version or ''}", tx.id)
