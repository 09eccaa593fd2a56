"""Lineage that runs report, as OpenLineage events."""
