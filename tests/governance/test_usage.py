"""Query logs are rolled up, without their literals."""

from datetime import UTC, datetime

import pytest

from ground.catalog.catalog import client_of
from ground.catalog.stewardship import usage as counting
from ground.model.errors import LimitExceeded
from ground.model.usage import RecordedUses, Use
from tests.governance.acting import acting

LOG = """User,Time,Query,Dataset,Script
ann,2026-03-01 10:00:00,SELECT a FROM sales_b WHERE a = 'zqmark' -- zqmark,,
ann,2026-03-02 10:00:00,SELECT a FROM sales_b WHERE a = 'other',,
bob,2026-03-01 10:00:00,,sales_b.csv,nightly.py
bob,2026-03-01 10:00:00,SELECT 'never closed,,
eve,2026-03-01 10:00:00,SELECT * FROM unknown,,
"""


@pytest.fixture(autouse=True)
def sales(embedded, lake):
    for letter in "abcd":
        (lake / f"sales_{letter}.csv").write_text(f"a\n{letter}\n")
    embedded.crawl(lake)


def test_a_log_shows_who_uses_a_table_and_how(embedded, remote, tmp_path, cli):
    (tmp_path / "log.csv").write_text(LOG)
    embedded.annotate("sales_b", owner="olga")

    assert remote.load_usage(tmp_path / "log.csv") == RecordedUses(counted=3, unmatched=2)
    cli("usage", "load", tmp_path / "log.csv")

    usage = embedded.usage("sales_b")
    assert [(one.name, one.count) for one in usage.users] == [("ann", 4), ("bob", 2)]
    assert usage.users[0].last == datetime(2026, 3, 2, 10, tzinfo=UTC)
    assert [one.name for one in usage.queries] == ["SELECT a FROM sales_b WHERE a = '?'"]
    assert [one.name for one in usage.scripts] == ["nightly.py"]
    assert "6 uses. Ask olga, ann, bob." in cli("usage", "show", "sales_b")
    assert b"zqmark" not in b"".join(embedded.export_lines())


def test_the_most_used_come_first_among_equals_on_every_page(embedded):
    embedded.record_usage([Use("ann", dataset=f"sales_{letter}") for letter in "ddc"])

    pages = [embedded.search("sales", limit=1, cursor=str(at)) for at in range(4)]

    assert [page[0].name[-5] for page in pages] == list("dcab")
    assert embedded.search("sales_a")[0].name == "lake/sales_a.csv"


def test_a_query_that_names_a_hidden_table_is_hidden(embedded):
    embedded.record_usage([Use("ann", query="SELECT * FROM sales_a, sales_b")])
    embedded.restrict("dataset", "sales_b", deny=["bob"])

    assert acting(embedded, "ann").usage("sales_a").queries
    assert not acting(embedded, "bob").usage("sales_a").queries


def test_a_batch_has_a_limit_and_a_log_has_none(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "MAX_USES", 2)
    (tmp_path / "log.csv").write_text(LOG)
    use = Use("ann", dataset="sales_a")

    assert embedded.record_usage([use] * 2).counted == 2
    with pytest.raises(LimitExceeded, match="at most 2 uses"):
        embedded.record_usage([use] * 3)
    assert embedded.load_usage(tmp_path / "log.csv") == RecordedUses(counted=3, unmatched=2)


def test_loading_usage_leaves_the_next_search_nothing_to_index(embedded):
    embedded.record_usage([Use("ann", dataset="sales_d")])

    assert (
        client_of(embedded).connection.index.position()
        == client_of(embedded).connection.store.last_commit()
    )


def test_a_log_of_several_batches_is_counted_once_under_a_key(embedded, lake, monkeypatch):
    monkeypatch.setattr("ground.catalog.stewardship.usage.MAX_USES", 2)
    (lake / "stock.csv").write_text("id\n1\n")
    embedded.crawl(lake)
    (lake / "log.csv").write_text("user,dataset\n" + "ann,stock.csv\n" * 5)

    for _ in range(2):
        embedded.once("monday").load_usage(lake / "log.csv")

    assert embedded.usage("stock.csv").count == 5


@pytest.mark.parametrize("calls", [1, 2])
def test_a_query_with_no_calls_is_no_use(embedded, lake, tmp_path, calls):
    (lake / "a.csv").write_text("id\n1\n")
    embedded.crawl(lake)
    (tmp_path / "log.csv").write_text(f"user,dataset,calls\nann,a.csv,0\nbo,a.csv,{calls}\n")

    assert embedded.load_usage(tmp_path / "log.csv") == RecordedUses(counted=1, unmatched=0)
    assert [(one.name, one.count) for one in embedded.usage("a.csv").users] == [("bo", calls)]
