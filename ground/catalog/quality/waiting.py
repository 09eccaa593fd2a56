"""The queues of the quality checks. Each is kept in the store, so a crawl that dies loses none."""

from dataclasses import dataclass

from ground.catalog.records import Space
from ground.catalog.transaction import Transaction
from ground.model.dataset import NAME
from ground.model.graph import Draft
from ground.model.review import REFERENCE_CONFIDENCE


@dataclass(frozen=True, slots=True)
class Doubt:
    """A column that may hold values which are missing from the column `key` of item `target`."""

    column: str
    target: str
    key: str
    confidence: float = REFERENCE_CONFIDENCE


UNJUDGED = Space("unjudged", bool)  # by item: what has arrived, and may refer or be referred to
UNINSPECTED = Space("uninspected", tuple[Doubt, ...])  # by `waiting_key`: what needs a second read
NOTICED = Space("noticed", tuple[str, int])  # likewise: names and counts for a crawl's report


def source_of(name: str) -> str:
    return name.partition("/")[0]


def waiting_key(version: Draft) -> str:
    return f"{source_of(version.tags[NAME])}\n{version.item}"


def notice(tx: Transaction, head: Draft, count: int) -> None:
    """Have the next report of the dataset's source give this count of its discrepancies."""
    tx.put(NOTICED, waiting_key(head), (head.tags[NAME], count))
