"""A subscriber is one person, in whatever letter case their name is written."""

import pytest

from ground.catalog.alerts import digests, subscriptions
from tests.governance.acting import acting


@pytest.fixture
def change(embedded, lake):
    def write(column):
        (lake / "a.csv").write_text(f"id,{column}\n1,2\n")
        embedded.crawl(lake)

    write("first")
    return write


def test_an_owner_and_a_subscriber_in_other_cases_get_one_digest(embedded, change):
    embedded.annotate("a.csv", owner="READER")
    embedded.subscribe("a.csv", user="Reader")
    change("second")
    reader = acting(embedded, "reader", "reader")

    assert (len(reader.alerts()), len(reader.subscriptions())) == (1, 1)
    reader.unsubscribe("a.csv", user="reADer")
    assert reader.subscriptions() == []


def test_records_that_format_1_kept_under_the_name_as_typed(embedded, change, monkeypatch):
    with monkeypatch.context() as patch:
        for module in (digests, subscriptions):
            patch.setattr(module, "key_prefix", "{}\n".format)
        for user in ("Rachel", "Reader", "Readers"):
            embedded.subscribe("a.csv", user=user)
        change("second")
    change("third")
    reader = acting(embedded, "reader", "reader")

    newer, older = reader.alerts()
    assert newer.time > older.time
    assert [one.subscriber for one in reader.subscriptions()] == ["Reader"]
    reader.subscribe("a.csv")
    assert [one.subscriber for one in reader.subscriptions()] == ["reader"]
