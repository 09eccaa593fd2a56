"""How a version differs from a dataset's own history, judged from stored analyses alone."""

from collections.abc import Sequence

from ground.model.deliveries import Analysed, deliveries
from ground.model.discrepancy import Discrepancy
from ground.structure.drift import amounts, categories, counts, reports, schema
from ground.structure.drift.lateness import lateness

__all__ = ["Analysed", "drift", "lateness"]


def drift(earlier: Sequence[Analysed], current: Analysed) -> list[Discrepancy]:
    """What is unlike the `earlier` versions, oldest first, whose findings include their drift.

    Where a version only adds rows to the one before, it is the added rows that are judged.
    """
    if not earlier:
        return []
    *past, now = deliveries([*earlier, current])
    found = [*schema.changes(earlier[-1], current), *counts.row_count(past, now)]
    found.extend(reports.changes(past, now))
    for name in now.columns:
        if name in past[-1].columns:
            for check in (counts.nulls, amounts.changes, categories.changes):
                found.extend(check(past, now, name))
    return found
