"""Find what looks wrong in a table: by detectors, by its history, and by rules that people set."""

from ground.quality.auditing import Audit, audit, audit_summary

__all__ = ["Audit", "audit", "audit_summary"]
