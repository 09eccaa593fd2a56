"""The dbt projects among a crawl's files, read from the artifacts that dbt writes."""

from ground_crawlers.dbt.discovery import manifests

__all__ = ["manifests"]
