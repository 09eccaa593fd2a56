"""Noticing that a scheduled crawl did not happen. Any reader may, since the server may be down."""

from datetime import UTC, datetime, timedelta
from functools import partial

from ground.catalog.core.context import Context
from ground.catalog.core.records.ingest import CRAWL_TIMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.checks import report_check, subject_for
from ground.model.schedules import next_due
from ground.model.sources import named_sources

MAX_GRACE = timedelta(hours=1)  # covers a restart of the server


def check_schedules(ctx: Context) -> None:
    """Report each scheduled source whose next crawl should have ended by now."""
    ctx, now = ctx.unrestricted(), datetime.now(UTC)
    schedules = {name: one.schedule for name, one in named_sources(ctx.settings).items()}
    scheduled = [name for name in schedules if schedules[name]]
    for name, last in CRAWL_TIMES.many(ctx.store, scheduled).items():
        due = next_due(schedules[name], last.began)
        grace = min(next_due(schedules[name], due) - due, MAX_GRACE) + 2 * (last.ended - last.began)
        if now > due + grace:
            ctx.transact(partial(_report_missed, name, last.began, due))


def _report_missed(source: str, last: datetime, due: datetime, tx: Transaction) -> None:
    if (times := tx.get(CRAWL_TIMES, source)) and times.began == last:
        reason = (
            f"The crawl that was due at {due.astimezone(UTC):%Y-%m-%d %H:%M} UTC did not happen. "
            "Check that `ground serve` is running."
        )
        report_check(tx, subject_for(source), "missed_crawl", "schedule", reason, name=source)
