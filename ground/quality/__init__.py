"""Find what looks wrong in a table: by detectors, by its history, and by rules that people set."""

from ground.quality.auditing import Audit, audit

__all__ = ["Audit", "audit"]
