"""Comparing two datasets whose rows the server may read. Only the web app calls this."""

from dataclasses import replace

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.datasets.reads import dataset
from ground.catalog.recipes.rows import open_rows, reader_slot
from ground.model.data_diff import DataDiff
from ground.model.errors import LimitExceeded


@operation("GET /comparisons")
def compare_datasets(ctx: Context, before: str, after: str, key: list[str]) -> DataDiff:
    """The key is inferred if it is empty. Rows are masked first, so no count can test a guess."""
    from ground.catalog.privacy.pii_detection import is_sensitive
    from ground.quality.data_diff import Tolerance, compare_rows, differing_rows

    sides = [dataset(ctx, name) for name in (before, after)]
    masked = sorted({column.name for side in sides for column in side.columns if column.label})
    with (
        reader_slot(),
        open_rows(ctx, before) as (old, is_old_sample),
        open_rows(ctx, after) as (new, is_new_sample),
    ):
        if is_old_sample or is_new_sample:
            raise LimitExceeded("The server reads only a sample of these. Use `ground compare`.")
        with differing_rows(old, new) as rows:
            found = compare_rows(
                rows, tuple(key) or None, Tolerance(), lambda _, v: is_sensitive(v)
            )
    note = f"Masked values were not compared, in {', '.join(masked)}. `ground compare` does that."
    return replace(found, notes=(*found.notes, note)) if masked else found
