"""Query logs, as usage and as lineage."""
