"""Row-level change, wherever a table is read, and the drift that is judged from it."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import write_deltalake

from ground.catalog.catalog import client_of
from ground.catalog.datasets.row_indexes import row_indexes
from ground.model.codec import encode
from tests.governance.acting import acting
from tests.structure.orders import changed, orders, with_cells

REPRICED = "50 rows added; 30 changed, all in amount"


def repriced(rows):
    return pa.concat_tables(
        [with_cells(rows, "amount", dict.fromkeys(range(1, 31), 55.5)), orders(1, 50)]
    )


def drift(catalog, name="orders.csv"):
    found = catalog.discrepancies(name)
    return [(one.column, one.cause, one.new) for one in found if one.kind == "drift"]


def times(factor, rows):
    return changed(rows, "amount", lambda cells: pc.round(pc.multiply(cells, factor), 2))


@pytest.fixture
def crawl(lake, deliver):
    def run(catalog, rows, name="orders.csv"):
        deliver(name, rows)
        assert not catalog.crawl(lake).failed
        return drift(catalog, name)

    return run


def test_a_version_knows_which_rows_changed(catalog, crawl):
    crawl(catalog, orders(0))
    crawl(catalog, repriced(orders(0)))

    rows = catalog.diff("orders.csv").rows

    assert (rows.added, rows.removed, rows.changed) == (50, 0, 30)
    assert (rows.columns, rows.key, rows.partial) == ({"amount": 30}, ("order_id",), False)


def test_the_commands_show_it_after_a_crawl_against_a_url(remote, cli, crawl):
    crawl(remote, orders(0))
    crawl(remote, repriced(orders(0)))

    assert str(remote.diff("orders.csv").rows) == REPRICED
    assert f"{REPRICED}." in cli("diff", "orders.csv")
    assert f"new data: {REPRICED}" in cli("history", "orders.csv")


def test_it_survives_a_second_reading_and_is_not_claimed_across_two_versions(embedded, crawl):
    for rows in (orders(5), orders(0), repriced(orders(0)), repriced(orders(0))):
        crawl(embedded, rows)
    *_, first = embedded.history("orders.csv")

    assert str(embedded.diff("orders.csv").rows) == REPRICED
    assert embedded.diff("orders.csv", before=first.id).rows is None


def test_a_registered_dataframe_is_compared_with_the_last(embedded):
    embedded.register(orders(0), "frame")
    embedded.register(repriced(orders(0)), "frame")

    assert str(embedded.diff("frame").rows) == REPRICED


def test_each_snapshot_is_compared_with_the_one_before(embedded, lake):
    write_deltalake(lake / "orders", orders(0))
    embedded.crawl(lake)
    write_deltalake(lake / "orders", orders(1, 70), mode="append")
    write_deltalake(lake / "orders", orders(2, 60), mode="append")
    embedded.crawl(lake)

    changes = [embedded.diff("orders", after=one.id).rows for one in embedded.history("orders")]

    assert list(map(str, changes)) == ["60 rows added", "70 rows added", "None"]


def test_a_lost_column_leaves_only_the_counts_and_says_so(embedded, crawl):
    crawl(embedded, orders(0))
    crawl(embedded, orders(0, 410).drop_columns("code"))

    assert str(embedded.diff("orders.csv").rows) == "10 rows more (rows were not compared)"


def test_hashes_of_a_masked_column_go_only_to_an_admin(embedded, lake, crawl):
    def people(rows):
        return rows.append_column("email", [[f"p{n}@example.com" for n in range(len(rows))]])

    writer = acting(embedded, "wanda", "writer")
    crawl(embedded, people(orders(0)))
    uri = (lake / "orders.csv").as_uri()

    assert not client_of(writer).call(row_indexes, [uri])[uri][""].entries

    crawl(writer, people(orders(0, 300)))
    crawl(writer, people(repriced(orders(0, 300))))

    assert "email" not in client_of(writer).call(row_indexes, [uri])[uri][""].columns
    assert str(writer.diff("orders.csv").rows) == f"{REPRICED} (masked columns were not compared)"


def test_a_label_masks_the_profile_of_the_new_rows_too(embedded, crawl):
    crawl(embedded, orders(0))
    crawl(embedded, pa.concat_tables([orders(0), with_cells(orders(1, 1), "amount", {1: 61.2345})]))

    embedded.label("orders.csv", "amount", "salary")

    assert b"61.2345" not in encode([line.decode() for line in embedded.export_lines()])


def test_amounts_that_stay_too_large_stay_listed_until_they_are_right(catalog, crawl):
    found = [
        crawl(catalog, times(unit, orders(day))) for day, unit in enumerate([1, 1, 100, 100, 1])
    ]

    assert found == [[], [], [("amount", "scale", True)], [("amount", "scale", False)], []]


def test_an_accepted_level_is_normal_and_another_is_flagged_anew(embedded, crawl):
    for day, unit in enumerate([1, 1, 100, 100]):
        crawl(embedded, times(unit, orders(day)))
    [listed] = [one for one in embedded.discrepancies("orders.csv") if one.kind == "drift"]
    embedded.accept(listed.id)

    assert crawl(embedded, times(100, orders(4))) == []
    assert crawl(embedded, times(100_000, orders(5))) == [("amount", "scale", True)]


def test_a_drift_that_outlasts_the_baseline_is_still_judged_by_the_good_versions(
    embedded, crawl, monkeypatch
):
    monkeypatch.setattr("ground.catalog.quality.drift.BASELINE_VERSIONS", 3)
    units = [1, 1, *[100] * 5, 1]

    *_, bad, good = [
        crawl(embedded, times(unit, orders(day, 50))) for day, unit in enumerate(units)
    ]

    assert (bad, good) == ([("amount", "scale", False)], [])


def sales(day):
    """A shop that sells three times as much on Saturdays, and more of it over the counter."""
    is_saturday = day.weekday() == 5
    rows = orders(day.day, 900 if is_saturday else 300)
    rows = changed(rows, "day", lambda cells: pa.array([day] * len(cells)))
    if not is_saturday:
        return rows
    return times(3.5, changed(rows, "channel", lambda cells: pa.array(["shop"] * len(cells))))


@pytest.mark.parametrize("appends", [False, True])
def test_the_first_saturday_of_a_shop_is_no_drift(catalog, crawl, appends):
    week = [sales(date(2026, 3, 9) + timedelta(days=n)) for n in range(6)]
    tables = [pa.concat_tables(week[: n + 1]) for n in range(6)] if appends else week

    assert not any(crawl(catalog, rows) for rows in tables)


def rates(months, written="{m}/2020", edit=None):
    values = 250 + np.arange(months) * 4.3 + 5 * np.sin(np.arange(months))
    names = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct"]
    dates = [written.format(m=m + 1, name=names[m]) for m in range(months)]
    return with_cells(pa.table({"month": dates, "rate": values.round(1)}), "rate", edit or {})


@pytest.mark.parametrize(
    ("rows", "column"),
    [(rates(10, "{name}-20"), "month"), (rates(10, edit={5: 34.6}), "rate"), (rates(10), None)],
)
def test_two_earlier_versions_are_enough_to_catch_a_new_format_or_a_rewritten_past(
    catalog, crawl, rows, column
):
    crawl(catalog, rates(8))
    crawl(catalog, rates(9))

    assert [name for name, _, _ in crawl(catalog, rows)] == ([column] if column else [])


def test_a_new_analyser_finds_nothing_new_in_old_data_and_compares_the_next(
    embedded, crawl, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr("ground.analysis.REVISION", 0)
        earlier.setattr("ground.catalog.ingest.reading._row_history", lambda *_: None)
        crawl(embedded, orders(7))
        crawl(embedded, orders(0))

    assert crawl(embedded, orders(0)) == []

    crawl(embedded, repriced(orders(0)))

    assert str(embedded.diff("orders.csv").rows) == REPRICED
