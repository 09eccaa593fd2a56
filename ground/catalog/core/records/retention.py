"""What retention has removed, and how far it has got."""

from dataclasses import dataclass
from datetime import datetime

from ground.catalog.core.space import ADMINS, ReadersOf, Space


@dataclass(frozen=True, slots=True)
class RetentionProgress:
    """The last commit whose analyses were thinned, and the last cut-offs for runs and alerts."""

    analyses: int = 0
    runs: datetime | None = None
    alerts: datetime | None = None


# By the version in which the data arrived: those whose analyses were removed.
THINNED = Space("thinned", bool, visible_to=ReadersOf(key=(0,)))
# One record.
RETENTION_PROGRESS = Space("retention_progress", RetentionProgress, visible_to=ADMINS)
