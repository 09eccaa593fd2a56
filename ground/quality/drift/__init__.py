"""How a version differs from a dataset's own history, judged from stored analyses alone."""

from collections.abc import Sequence

from ground.model.discrepancy import Discrepancy
from ground.model.increments import Analysed, deliveries, wholes
from ground.quality.drift import categories, numeric, schema, small_tables, volume_and_nulls
from ground.quality.drift.freshness import lateness

__all__ = ["Analysed", "drift", "lateness"]

RECENT = 5  # so many deliveries show whether a dataset is in the habit of appending


def drift(earlier: Sequence[Analysed], current: Analysed) -> list[Discrepancy]:
    """What is unlike the `earlier` versions, oldest first, whose findings include their drift.

    Where a version only adds rows to the one before, it is the added rows that are judged.
    Where it restates them, the whole table is judged against the earlier whole tables.
    """
    if not earlier:
        return []
    versions = [*earlier, current]
    *past, now = delivered = deliveries(versions)
    *past_tables, table = wholes(versions)
    habit = [one.appended for one in delivered[1:][-RECENT:]]
    if now.appended and sum(habit) * 2 < len(habit):  # its figures look appended by chance
        past, now = past_tables, table
    found = [*schema.changes(earlier[-1], current), *volume_and_nulls.row_count(past, now)]
    if not now.appended and now.total * 2 > past[-1].total:  # a smaller one has begun afresh
        past = past_tables
    found.extend(small_tables.changes(past, now))
    for name, figures in now.columns.items():
        if name in past[-1].columns:
            compared = (past_tables, table) if figures.is_revised else (past, now)
            found.extend(volume_and_nulls.nulls(past, now, name))
            found.extend(numeric.changes(*compared, name))
            found.extend(categories.changes(past, now, name))
    return found
