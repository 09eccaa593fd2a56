"""Datasets with discrepancies, users' rules for them, and the queues of checks still to run."""

from dataclasses import dataclass

from ground.catalog.core.space import ReadersOf, Space
from ground.model.discrepancy import Discrepancy
from ground.model.quality_rules import REFERENCE_CONFIDENCE, Rules, referenced_dataset


@dataclass(frozen=True, slots=True)
class Deadline:
    """The discrepancy to report if `version` is still the newest content at the deadline."""

    item: str
    version: str
    late: Discrepancy


@dataclass(frozen=True, slots=True)
class SuspectedOrphans:
    """A column that may hold values which are missing from the column `key` of item `target`."""

    column: str
    target: str
    key: str
    confidence: float = REFERENCE_CONFIDENCE


def _accepted_keys(rules: Rules) -> list[str | None]:
    return [referenced_dataset(one.kind, one.cause) for one in rules.accepted]


# By source, then deadline, so that a crawl reads only those that have passed.
DEADLINES = Space("due", Deadline, visible_to=ReadersOf(value=lambda deadline: [deadline.item]))
# By dataset: the greatest `urgency` among its discrepancies, if it has any.
FLAGGED = Space("flagged", float, visible_to=ReadersOf(key=(0,)))
# By dataset: how its newest analysis falls short of checking every row, if it does.
PARTLY_CHECKED = Space("partly_checked", tuple[str, ...], visible_to=ReadersOf(key=(0,)))
# By dataset.
RULES = Space("rules", Rules, visible_to=ReadersOf(key=(0,), value=_accepted_keys))
# By dataset: those with new data, whose foreign keys have yet to be checked.
FOREIGN_KEY_QUEUE = Space("unjudged", bool, visible_to=ReadersOf(key=(0,)))
# By source and dataset: those whose rows must be read a second time.
ROW_CHECK_QUEUE = Space(
    "uninspected",
    tuple[SuspectedOrphans, ...],
    visible_to=ReadersOf(key=(-1,), value=lambda suspected: [one.target for one in suspected]),
)
# By source and dataset: a name and a count of discrepancies, for the next crawl report.
LATE_COUNTS = Space("noticed", tuple[str, int], visible_to=ReadersOf(key=(-1,)))
