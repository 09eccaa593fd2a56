"""What workers write to keep track of a handover. Each of these is safe to repeat."""

from dataclasses import replace

from ground.catalog.core.transaction import Transaction
from ground.catalog.ingest.recording import record_readings
from ground.catalog.ingest.workers.messages import (
    DISPATCHED_CRAWLS,
    TASK_OUTCOMES,
    DispatchedCrawl,
    crawl_key,
    outcome_key,
)
from ground.model.observation import Reading


def record_with_receipts(readings: list[Reading], tx: Transaction) -> None:
    """Record readings, with a receipt for each that a crawl awaits, unless it has one already."""
    tx.load_records(TASK_OUTCOMES, [outcome_key(reading.task) for reading in readings])
    new = {outcome_key(reading.task): reading for reading in readings}
    new = {key: reading for key, reading in new.items() if tx.get(TASK_OUTCOMES, key) is None}
    watched = {
        crawl
        for crawl in {reading.task.crawl for reading in new.values()}
        if (handover := tx.get(DISPATCHED_CRAWLS, crawl_key(crawl))) and handover.watched
    }
    for key, outcomes in zip(new, record_readings(tx, list(new.values())), strict=True):
        if new[key].task.crawl in watched:
            tx.put(TASK_OUTCOMES, key, outcomes)


def close_lanes(key: str, lanes: list[int], tx: Transaction) -> DispatchedCrawl | None:
    """Note that these lanes hold no more of a crawl."""
    if handover := tx.get(DISPATCHED_CRAWLS, key):
        handover = replace(handover, closed=tuple(sorted({*handover.closed, *lanes})))
        tx.put(DISPATCHED_CRAWLS, key, handover)
    return handover


def report_finished(key: str, removed: list[str], tx: Transaction) -> None:
    """Tell a crawl that it is finished or, if it is not waiting to hear, forget it."""
    handover = tx.get(DISPATCHED_CRAWLS, key)
    if handover and handover.watched:
        tx.put(DISPATCHED_CRAWLS, key, replace(handover, removed=removed))
    else:
        tx.delete(DISPATCHED_CRAWLS, key)
