"""Which rows of a table are new, changed or gone since its last version, found in one pass."""

from ground.quality.row_changes.tracking import RowTracker

__all__ = ["RowTracker"]
