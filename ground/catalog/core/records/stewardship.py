"""How often datasets are used, and by whom."""

from dataclasses import dataclass

from ground.catalog.core.space import ReadersOf, Space
from ground.model.usage import UsageCount


@dataclass(frozen=True, slots=True)
class StoredUsage:
    """A usage count. `mentions` are the ids that its name reveals, which access rules check."""

    tally: UsageCount
    mentions: tuple[str, ...]


# By dataset.
USAGE_TOTALS = Space("usage_totals", int, visible_to=ReadersOf(key=(0,)))
# By dataset, facet and the hash of the name.
USAGE_COUNTS = Space(
    "usage", StoredUsage, visible_to=ReadersOf(key=(0,), value=lambda usage: usage.mentions)
)
