"""Delta Lake and Iceberg tables, with each snapshot as a version."""

from ground_crawlers.lakehouses.delta import open_delta
from ground_crawlers.lakehouses.iceberg import IcebergCrawler, metadata_fingerprint, open_iceberg

__all__ = ["IcebergCrawler", "metadata_fingerprint", "open_delta", "open_iceberg"]
