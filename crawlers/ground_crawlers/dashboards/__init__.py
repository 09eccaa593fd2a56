"""Crawlers of BI tools. Each lists its tool's assets, and `AssetCrawler` does the rest."""
