"""Metadata from other tools: OpenLineage events, git history and dbt projects."""
