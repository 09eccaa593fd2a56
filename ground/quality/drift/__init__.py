"""How a version differs from a dataset's own history, judged from stored analyses alone."""

from ground.quality.drift.freshness import lateness, schedule_window
from ground.quality.drift.judging import Judgement, judge
from ground.quality.drift.versions import Observed

__all__ = ["Judgement", "Observed", "judge", "lateness", "schedule_window"]
