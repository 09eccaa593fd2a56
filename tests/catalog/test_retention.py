"""Retention thins what is old, leaves the version graph, and never fakes an all-clear."""

import os
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

import ground
from ground.catalog import retention
from ground.catalog.catalog import client_of
from ground.model.errors import Invalid, NotFound
from tests.causes.shop import orders
from tests.support.events import event

NOW = datetime.now(UTC)
MONDAY = (NOW + timedelta(7 - NOW.weekday())).replace(hour=12)


def on_day(day):
    return time_machine.travel(MONDAY + timedelta(day))


def deliver(catalog, lake, days, **faults):
    for day in days:
        with on_day(day):
            (lake / "orders.csv").write_text(orders(day, **faults))
            os.utime(lake / "orders.csv", (datetime.now(UTC).timestamp(),) * 2)
            catalog.crawl(lake)


def keep(catalog, **days):
    client_of(catalog).connection.settings.values["retention"] = days


def apply(catalog, day):
    with on_day(day):
        retention.apply_retention(client_of(catalog).connection.own_context())


def analysed_days(catalog):
    return sorted((point.time - MONDAY).days for point in catalog.series("orders.csv"))


@pytest.fixture(autouse=True)
def few_versions_kept(monkeypatch):
    monkeypatch.setattr(retention, "KEPT_VERSIONS", 2)
    monkeypatch.setattr(retention, "GOOD_VERSIONS", 2)


def test_a_crawl_thins_old_analyses_to_one_a_week_only_once_it_is_set(embedded, lake):
    deliver(embedded, lake, range(21))
    history = embedded.history("orders.csv")
    assert analysed_days(embedded) == [*range(21)]

    keep(embedded, analyses=7)
    deliver(embedded, lake, [21])

    assert analysed_days(embedded) == [6, *range(13, 22)]
    assert [one.id for one in embedded.history("orders.csv")[1:]] == [one.id for one in history]
    assert embedded.verify().faults == ()
    assert embedded.causes() == []


def test_a_thinned_version_says_so(embedded, lake):
    deliver(embedded, lake, range(7))
    keep(embedded, analyses=7)
    apply(embedded, 100)
    thinned, kept = (MONDAY + timedelta(day, hours=1) for day in (1, 6))

    assert analysed_days(embedded) == [5, 6]  # the newest are kept, however old
    assert "Retention has removed" in embedded.dataset("orders.csv", as_of=thinned).warnings[0]
    for name in ("orders.csv", None):
        with pytest.raises(NotFound, match="Retention has removed"):
            embedded.discrepancies(name, as_of=thinned)
        assert embedded.discrepancies(name, as_of=kept) == []


def test_an_open_cause_keeps_the_versions_that_it_rests_on(embedded, lake):
    deliver(embedded, lake, range(10))
    deliver(embedded, lake, range(10, 21), scale=100)
    [cause] = embedded.causes()
    keep(embedded, analyses=7)

    apply(embedded, 100)

    assert analysed_days(embedded) == [6, 8, 9, 10, 13, 19, 20]
    assert embedded.causes() == [cause]
    assert embedded.blame(cause.effects[0].id).origin == cause.blame.origin


def test_old_runs_and_alerts_go_but_lineage_and_each_last_run_stay(catalog, lake):
    def run(at, output):
        return event("COMPLETE", ["sales"], [output], run=f"run-{at}", at=at)

    catalog.record_events([run(0, "rare"), run(1, "totals"), run(2, "totals"), run(3, "totals")])
    (lake / "orders.csv").write_text(orders())
    catalog.crawl(lake)
    catalog.subscribe("orders.csv")
    (lake / "orders.csv").write_text(orders(1, "oops"))
    catalog.crawl(lake)
    keep(catalog, alerts=7)
    apply(catalog, 0)
    assert (len(catalog.runs("dw:totals")), len(catalog.alerts())) == (3, 1)
    lineage = catalog.lineage("dw:sales")

    keep(catalog, runs=7, alerts=7)
    apply(catalog, 100)

    assert [len(catalog.runs(name)) for name in ("dw:totals", "dw:rare")] == [1, 1]
    assert (catalog.alerts(), len(catalog.causes())) == ([], 1)
    assert catalog.lineage("dw:sales") == lineage
    catalog.record_events([run(4, "totals")])
    assert (len(catalog.runs("dw:totals")), catalog.verify().faults) == (2, ())


def test_status_shows_what_takes_the_room(catalog, lake):
    (lake / "orders.csv").write_text(orders())
    catalog.crawl(lake)
    keep(catalog, analyses=30)

    parts = {part.name: part for part in catalog.status()}

    assert (parts["analyses"].count, parts["analyses"].retention_days) == (1, 30)
    assert (parts["versions"].count, parts["versions"].retention_days) == (
        catalog.verify().versions,
        None,
    )
    assert [part.bytes for part in parts.values()] == sorted(
        (part.bytes for part in parts.values()), reverse=True
    )


def test_the_command_prints_sizes_and_retention(cli, embedded, lake, monkeypatch):
    deliver(embedded, lake, [0])
    monkeypatch.setenv("GROUND__RETENTION__ANALYSES", "365")

    [line] = [line for line in cli("status").splitlines() if line.startswith("analyses")]

    assert line.split()[3:] == ["kB", "365", "days"]


def test_a_mistaken_setting_removes_nothing(tmp_path, lake):
    (tmp_path / "ground.toml").write_text("retention.analyses = 0")
    (lake / "orders.csv").write_text(orders())

    with ground.connect(tmp_path) as catalog, pytest.raises(Invalid, match=r"retention.*>= 7"):
        catalog.crawl(lake)
