"""The queues of the quality checks. They are stored, so a crawl that dies loses nothing."""

from ground.catalog.core.records.quality import LATE_COUNTS
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import NAME
from ground.model.graph import Draft


def source_of(name: str) -> str:
    return name.partition("/")[0]


def queue_key(version: Draft) -> str:
    return f"{source_of(version.tags[NAME])}\n{version.item}"


def report_late_count(tx: Transaction, head: Draft, count: int) -> None:
    """Have the next report of the dataset's source give this count of its discrepancies."""
    tx.put(LATE_COUNTS, queue_key(head), (head.tags[NAME], count))
