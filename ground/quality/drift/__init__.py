"""How a version differs from a dataset's own history, judged from stored analyses alone."""

from collections.abc import Sequence

from ground.model.discrepancy import Discrepancy
from ground.model.increments import Analysed, deliveries, whole_tables
from ground.quality.drift import categories, numeric, schema, small_tables, volume_and_nulls
from ground.quality.drift.freshness import lateness

__all__ = ["Analysed", "drift", "lateness"]

RECENT = 5  # this many deliveries show whether a dataset usually appends


def drift(earlier: Sequence[Analysed], current: Analysed) -> list[Discrepancy]:
    """How `current` differs from the `earlier` versions, oldest first, whose drift is stored.

    If a version only appends rows, the new rows are compared with earlier deliveries. If it
    rewrites rows, the whole table is compared with the earlier whole tables.
    """
    if not earlier:
        return []
    versions = [*earlier, current]
    *past, now = delivered = deliveries(versions)
    *past_tables, table = whole_tables(versions)
    appends = [one.appended for one in delivered[1:][-RECENT:]]
    if now.appended and sum(appends) * 2 < len(appends):  # it only looks appended by chance
        past, now = past_tables, table
    found = [*schema.changes(earlier[-1], current), *volume_and_nulls.row_count(past, now)]
    if not now.appended and now.total * 2 > past[-1].total:  # else the table has started again
        past = past_tables
    found.extend(small_tables.changes(past, now))
    for name, metrics in now.columns.items():
        if name in past[-1].columns:
            compared = (past_tables, table) if metrics.is_revised else (past, now)
            found.extend(volume_and_nulls.nulls(past, now, name))
            found.extend(numeric.changes(*compared, name))
            found.extend(categories.changes(past, now, name))
    return found
