"""Lineage that comes from a database's log carries labels before any value is stored."""

from ground.catalog.ingest import closing_steps
from tests.crawling.shops import on


@on("postgresql")
def test_a_column_made_by_a_logged_statement_is_never_readable(embedded, shop, monkeypatch):
    shop.run(
        "DROP VIEW takings",  # which would be lineage already
        "CREATE EXTENSION pg_stat_statements",
        "CREATE TABLE staff AS SELECT 'zqheir' || n AS surname FROM generate_series(1, 20) n",
        "CREATE TABLE badges AS SELECT surname || '!' AS who FROM staff",
    )
    link_scripts, exports = closing_steps.link_scripts, []

    def look_and_link(*arguments):
        exports.extend(embedded.export_lines())
        link_scripts(*arguments)

    monkeypatch.setattr(closing_steps, "link_scripts", look_and_link)

    embedded.crawl(shop.url, "shop")

    assert embedded.dataset("badges").columns[0].label == "personal"
    assert (b"badges" in b"".join(exports), b"zqheir" in b"".join(exports)) == (True, False)
