"""The queues of the quality checks. Each is kept in the store, so a crawl that dies loses none."""

from dataclasses import dataclass

from ground.catalog.core.space import Space
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import NAME
from ground.model.graph import Draft
from ground.model.quality_rules import REFERENCE_CONFIDENCE


@dataclass(frozen=True, slots=True)
class SuspectedOrphans:
    """A column that may hold values which are missing from the column `key` of item `target`."""

    column: str
    target: str
    key: str
    confidence: float = REFERENCE_CONFIDENCE


FOREIGN_KEY_QUEUE = Space(
    "unjudged", bool
)  # by item: what has arrived, and may refer or be referred to
ROW_CHECK_QUEUE = Space(
    "uninspected", tuple[SuspectedOrphans, ...]
)  # by `waiting_key`: what needs a second read
LATE_COUNTS = Space("noticed", tuple[str, int])  # likewise: names and counts for a crawl's report


def source_of(name: str) -> str:
    return name.partition("/")[0]


def queue_key(version: Draft) -> str:
    return f"{source_of(version.tags[NAME])}\n{version.item}"


def report_late_count(tx: Transaction, head: Draft, count: int) -> None:
    """Have the next report of the dataset's source give this count of its discrepancies."""
    tx.put(LATE_COUNTS, queue_key(head), (head.tags[NAME], count))
