"""What all BI crawlers share. `make superset-trial` crawls a real server."""

import sqlite3
from contextlib import closing

import pytest

from ground.catalog.ingest import crawl
from ground.model.names import canonical_uri
from ground_crawlers.dashboards.assets import Asset, AssetCrawler, select


class Tool(AssetCrawler):
    """Two charts with one title, over a table that has it too."""

    def assets(self):
        dataset = f"{self.uri}/datasets/sales"
        yield Asset(
            uri=dataset,
            kind="dataset",
            url="",
            query=select({"dollars": "cents / 100 -- rounded", "status": "status"}, "orders", None),
            columns={"dollars": "Before tax.", "status": ""},
            database=self.database,
        )
        queries = ["SELECT sum(dollars) AS total", "SELECT count(status) AS total"]
        for id, uri in self.uris("chart", {0: "orders", 1: "orders"}).items():
            yield Asset(
                uri=uri,
                kind="chart",
                url="",
                query=f"{queries[id]} FROM input_0",
                columns={"total": ""},
                inputs=(dataset,),
                owners=("ann", "bo"),
            )


@pytest.fixture
def crawled(catalog, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Tool, "database", canonical_uri(str(tmp_path / "shop.db")), raising=False)
        patch.setattr(crawl, "crawler_for", Tool)
        catalog.crawl("tool://bi", name="bi")
    for name in ("copy", "shop"):
        with closing(sqlite3.connect(tmp_path / f"{name}.db")) as database:
            database.execute("CREATE TABLE orders AS SELECT 250 AS cents, 'paid' AS status")
        catalog.crawl(tmp_path / f"{name}.db", name=name)
    return catalog


def test_a_column_reaches_only_the_charts_that_use_it_from_its_own_database(crawled):
    def affected(table, column):
        return [one.name for one in crawled.impact(table, column).dependents]

    assert affected("shop/orders", "cents") == ["bi/datasets/sales", "bi/charts/orders"]
    assert affected("shop/orders", "status") == ["bi/datasets/sales", "bi/charts/orders (1)"]
    assert affected("copy/orders", "cents") == []
    assert crawled.dataset("charts/orders").owner == "ann"
    assert crawled.dataset("datasets/sales").columns[0].comment == "Before tax."
    assert crawled.unresolved() == []
