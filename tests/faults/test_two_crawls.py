"""Crawls of one source that overlap add each version once, and in the order of the truth."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ground.catalog.catalog import client_of
from ground.catalog.ingest.crawler import crawler_for
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.recording import record
from ground.catalog.ingest.sources import begin_crawl
from ground.model.errors import NotFound
from ground.model.observation import ReadTask
from ground.model.settings import Settings
from tests.catalog.shop import fill
from tests.support.tables import table


@pytest.fixture
def never_empty(lake):
    """A script that stays, since a source that is suddenly empty fails its crawl."""
    (lake / "stays.sql").write_text("SELECT 1")


def sizes(catalog, name):
    return [catalog.dataset(name, version=version.id).rows for version in catalog.history(name)]


def test_of_crawls_that_start_together_only_one_adds_each_dataset(catalog, lake):
    fill(lake)

    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(catalog.crawl, [lake] * 3))

    added = [name for report in reports for name in report.added]
    assert [len(catalog.history(name)) for name in added] == [1] * 4
    assert not any(report.failed or report.changed or report.removed for report in reports)
    assert len(catalog.lineage("report.csv").edges) == 2
    assert catalog.verify().faults == ()


def test_a_crawl_that_is_overtaken_undoes_nothing_of_the_later_one(catalog, lake):
    changing, returning = lake / "changing.csv", lake / "returning.csv"
    changing.write_text(table(10))
    returning.write_text(table(50))
    catalog.crawl(lake)
    changing.write_text(table(11))
    returning.unlink()

    def once_it_has_listed(done, _total):
        if not done:
            changing.write_text(table(12))
            returning.write_text(table(51))
            catalog.crawl(lake)

    assert catalog.crawl(lake, progress=once_it_has_listed).removed == []
    assert (sizes(catalog, changing), sizes(catalog, returning)) == ([12, 10], [51, 50])


@pytest.mark.usefixtures("never_empty")
def test_a_file_that_comes_back_unchanged_between_two_listings_ends_present(catalog, lake):
    file, aside = lake / "orders.csv", lake.parent / "aside"
    file.write_text(table(10))
    catalog.crawl(lake)
    file.rename(aside)

    def once_it_has_listed(_done, _total):
        if aside.exists():
            aside.rename(file)
            catalog.crawl(lake)

    assert catalog.crawl(lake, progress=once_it_has_listed).removed == []
    assert not catalog.dataset("orders.csv").removed


@pytest.mark.usefixtures("never_empty")
def test_a_file_that_goes_after_it_was_read_ends_removed(embedded, lake, monkeypatch):
    file, record_now = lake / "orders.csv", record.function
    file.write_text(table(10))

    def record_late(ctx, readings):
        monkeypatch.setattr(record, "function", record_now)
        file.unlink()
        embedded.crawl(lake)
        return record_now(ctx, readings)

    monkeypatch.setattr(record, "function", record_late)

    assert "lake/orders.csv" not in embedded.crawl(lake).added
    assert embedded.dataset("orders.csv").removed


@pytest.mark.usefixtures("never_empty")
def test_what_an_earlier_crawl_found_after_this_one_listed_is_not_removed(catalog, lake):
    file, crawler = lake / "orders.csv", crawler_for(str(lake), Settings())
    file.write_text(table(10))
    catalog.crawl(lake)
    file.unlink()
    slow = client_of(catalog).call(begin_crawl, crawler.uri)

    def once_it_has_listed(_done, _total):
        file.write_text(table(11))
        [seen] = (each for each in crawler.observe() if each.uri.endswith(".csv"))
        client_of(catalog).call(
            record, [Reader(crawler, Settings())(ReadTask(slow.source, slow.number, seen, ""))]
        )

    assert catalog.crawl(lake, progress=once_it_has_listed).removed == []
    assert sizes(catalog, file) == [11, 10]


@pytest.mark.parametrize("early", [0, 1])
def test_an_old_reading_never_follows_a_newer_whichever_crawl_began_first(catalog, lake, early):
    file, crawler = lake / "orders.csv", crawler_for(str(lake), Settings())
    crawls = [client_of(catalog).call(begin_crawl, crawler.uri) for _ in range(2)]

    def read(crawl, rows):
        file.write_text(table(rows))
        os.utime(file, (rows, rows))
        [seen] = crawler.observe()
        return Reader(crawler, Settings())(ReadTask(crawl.source, crawl.number, seen, ""))

    old, new = read(crawls[early], 10), read(crawls[1 - early], 11)
    client_of(catalog).call(record, [new])
    client_of(catalog).call(record, [old])

    assert sizes(catalog, file) == [11]


def test_a_source_that_cannot_be_listed_is_not_kept(embedded, lake):
    with pytest.raises(NotFound):
        embedded.crawl(lake / "mistyped")

    assert embedded.sources() == []
