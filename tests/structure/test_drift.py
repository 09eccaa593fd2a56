from datetime import UTC, datetime, timedelta
from itertools import starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from ground.quality.drift import lateness
from tests.structure.histories import History
from tests.structure.orders import changed, orders, with_cells

MONDAY = datetime(2024, 1, 1, 6, tzinfo=UTC)


def causes(history, rows):
    return history.then(rows).drift


def renamed(old, new):
    return lambda cells: pc.replace_substring(cells, old, new)


def mostly_null(cells):
    return pc.if_else(np.arange(len(cells)) % 3 == 0, cells, None)


def one_by_post(cells):
    return pa.array([*["post"] * 8, *cells.to_pylist()[8:]])


def mostly_by_phone(cells):
    return pc.if_else(np.arange(len(cells)) % 3 == 0, cells, "phone")


FAULTS = [
    ("amount", lambda cells: pc.divide(cells, 10), "scale"),
    ("amount", lambda cells: pc.multiply(cells, 100), "scale"),
    ("change", lambda cells: pc.divide(cells, 10), "scale"),
    ("change", lambda cells: pc.add(cells, 50), "scale"),
    ("amount", lambda cells: pc.multiply(cells, 0), "scale"),
    ("change", lambda cells: pc.if_else(np.arange(400) % 2 == 0, cells, 0), "scale"),
    ("amount", mostly_null, "nulls"),
    ("channel", one_by_post, "new_category"),
    ("channel", renamed("phone", "web"), "lost_category"),
    ("channel", mostly_by_phone, "mix"),
]


@pytest.fixture(scope="module")
def days():
    return History.of(map(orders, range(10)))


@pytest.fixture(scope="module")
def totals():
    return History.of(pa.concat_tables(map(orders, range(days))) for days in range(1, 11))


def test_ordinary_deliveries_raise_nothing(days, totals):
    for history in (days, totals):
        assert not any(history.first(count).drift for count in range(1, 11))


@pytest.mark.parametrize("known", [1, 10])
@pytest.mark.parametrize(("name", "change", "cause"), FAULTS)
def test_a_fault_is_caught_on_the_day(days, known, name, change, cause):
    assert causes(days.first(known), changed(orders(known), name, change)) == [(name, cause)]


@pytest.mark.parametrize(("name", "change", "cause"), FAULTS)
def test_appended_rows_are_judged_alone_and_not_in_the_running_total(totals, name, change, cause):
    rows = pa.concat_tables([*map(orders, range(10)), changed(orders(10), name, change)])

    assert causes(totals, rows) == [(name, cause)]


@pytest.mark.parametrize("rows", [100, 800])
def test_too_few_or_too_many_rows_are_caught(days, totals, rows):
    appended = pa.concat_tables([*map(orders, range(10)), orders(10, rows)])

    assert causes(days, orders(10, rows)) == causes(totals, appended) == [(None, "rows")]


def restated(days, name, change):
    """The running total after `days`, with the earlier rows changed."""
    history = pa.concat_tables(map(orders, range(days)))
    return pa.concat_tables([changed(history, name, change), orders(days)])


def rebased(factor):
    """As a new exchange rate would, but for the extremes, which a floor and a cap hold."""

    def change(cells):
        values = cells.to_numpy()
        inner = (values > values.min()) & (values < values.max() / 2)
        return pa.array(np.where(inner, np.maximum(values * factor, values.min()), values).round(2))

    return change


@pytest.mark.parametrize("factor", [0.85, 0.95, 1.25])
def test_a_revision_of_history_is_not_put_down_to_the_new_rows(totals, factor):
    assert causes(totals, restated(10, "amount", rebased(factor))) == [("amount", "rewritten")]


def test_rows_that_vanish_are_caught_though_new_ones_make_up_the_count(totals):
    history = pa.concat_tables(map(orders, range(10)))
    kept = history.filter((np.arange(4000) % 14 != 5) | (history["amount"].to_numpy() > 200))

    assert causes(totals, pa.concat_tables([kept, orders(10)])) == [(None, "rows")]


def settling(days, rows=400):
    """Each day's orders are open, and the next day's table has them closed."""
    table = pa.concat_tables([*map(orders, range(days)), orders(days, rows)])
    return table.append_column(
        "open_for", pa.array(np.ones(len(table)), mask=table["day"].to_numpy() < days)
    )


@pytest.mark.parametrize(("rows", "found"), [(400, []), (40, [(None, "rows")])])
def test_a_table_that_is_always_restated_is_still_held_to_its_growth(rows, found):
    history = History.of(map(settling, range(10, 20)))

    assert causes(history, settling(20, rows)) == found


def test_first_nulls_are_caught_in_the_newest_rows_of_a_restated_table(totals):
    rows = restated(10, "amount", lambda cells: pc.multiply(cells, 1.01))
    lost = dict.fromkeys(range(4001, 4101))

    assert causes(totals, with_cells(rows, "amount", lost)) == [("amount", "nulls")]


def test_a_restatement_in_another_unit_is_caught(totals):
    assert causes(totals, restated(10, "amount", lambda cells: pc.divide(cells, 100))) == [
        ("amount", "scale")
    ]


def test_new_rows_that_stay_at_zero_are_reported_once():
    parts = [orders(day) for day in range(8)]
    parts[6:] = [changed(part, "amount", lambda cells: pc.multiply(cells, 0)) for part in parts[6:]]
    history = History.of(pa.concat_tables(parts[:days]) for days in range(1, 9))

    assert [history.first(count).new for count in (7, 8)] == [[("amount", "scale")], []]


def test_changes_of_schema_and_structure_are_caught(days):
    rows = orders(10).drop_columns("day").append_column("note", [["x"] * 400])
    rows = changed(changed(rows, "code", renamed("-", "/")), "change", lambda _: [["?!"] * 400])

    assert set(causes(days, rows)) == {
        ("day", "removed"),
        ("change", "type"),
        ("code", "structure"),
    }


def with_a_comma(cells):
    return pa.array(["1,89", *map(str, cells.to_pylist()[1:])])


def test_numbers_that_a_stray_value_keeps_as_text_are_still_judged():
    history = History.of(changed(orders(day), "amount", with_a_comma) for day in range(3))
    cents = changed(orders(3), "amount", lambda cells: pc.multiply(cells, 100))

    assert not causes(history, changed(orders(3), "amount", with_a_comma))
    assert causes(history, changed(cents, "amount", with_a_comma)) == [("amount", "scale")]


def departments(day, unit=1):
    """About 20 rows, of which the first has half the revenue."""
    dice = np.random.default_rng(day)
    sizes = 10_000 / np.arange(1, 20 + day % 3) ** 2
    revenue = (unit * sizes * dice.uniform(0.8, 1.2, len(sizes))).round(2)
    return pa.table({"day": [MONDAY + timedelta(days=day)] * len(sizes), "revenue": revenue})


@pytest.mark.parametrize("day", [6, 7, 8])
@pytest.mark.parametrize("unit", [0.01, 1, 100])
def test_a_few_skewed_rows_in_another_unit_are_caught(day, unit):
    parts = [*map(departments, range(day)), departments(day, unit)]
    history = History.of(parts[:-1])

    assert causes(history, parts[-1]) == ([] if unit == 1 else [("revenue", "scale")])


def test_a_lasting_change_stays_listed_but_is_new_only_once(days):
    first, second = (changed(orders(day), "amount", mostly_null) for day in (10, 11))

    history = days.then(first).then(second)

    assert (history.drift, history.new) == ([("amount", "nulls")], [])


def test_a_daily_delivery_is_late_a_few_hours_after_its_time():
    arrivals = [MONDAY + timedelta(days=day) for day in range(6)]

    deadline, late = lateness(arrivals)

    assert deadline == arrivals[-1] + timedelta(hours=30)
    assert late.reason == "Usually arrives every day, but last did at 2024-01-06 06:00 UTC."


def test_a_weekday_feed_may_rest_at_weekends_only():
    arrivals = [MONDAY + timedelta(days=day) for day in range(19) if day % 7 < 5]
    wednesday, friday = arrivals[-3], arrivals[-1]

    assert lateness(arrivals)[0] > friday + timedelta(days=3)
    assert lateness(arrivals[:-2])[0] < wednesday + timedelta(days=2)


def test_what_keeps_no_schedule_is_never_late():
    assert lateness([MONDAY + timedelta(days=day) for day in (0, 1, 2, 40, 41, 200)]) is None


def report(day, revenue):
    return pa.table({"day": [day], "revenue": pa.array([revenue], pa.float64())})


@pytest.mark.parametrize(
    ("revenue", "cause"),
    [(1150, None), (100, "scale"), (0, "scale"), (9e4, "scale"), (None, "nulls")],
)
def test_a_one_row_report_is_judged_by_its_steady_history(revenue, cause):
    history = History.of(report(day, 900 + 7 * (day % 3)) for day in (29, 30, 31))

    assert causes(history, report(1, revenue)) == ([("revenue", cause)] if cause else [])


def test_a_report_that_always_swings_is_left_alone():
    history = History.of(starmap(report, enumerate((90, 700, 200))))

    assert not causes(history, report(3, 2000))


def test_an_odd_day_does_not_hide_a_far_odder_one():
    history = History.of(starmap(report, enumerate((1500, 2200, 1000, 1700, 400))))

    assert causes(history, report(5, 240_000)) == [("revenue", "scale")]


@pytest.mark.parametrize(("rarest", "found"), [(2, []), (20, [("size", "new_category")])])
def test_a_rare_new_category_is_no_news_beside_others_as_rare(rarest, found):
    sizes = ["small", "large"] * 80 + ["huge"] * rarest
    history = History.of([pa.table({"size": sizes})])

    assert causes(history, pa.table({"size": [*sizes[3:], *["tiny"] * 3]})) == found


def test_a_delivery_of_one_day_is_drift_only_if_no_day_was_ever_as_busy():
    def matches(first, days, each):
        played = [MONDAY.date() + timedelta(first + n // each) for n in range(days * each)]
        return pa.table({"match_id": np.arange(len(played)) + 1000 * first, "day": played})

    deliveries = [matches(0, 1, 30), *(matches(10 * n, 10, 2) for n in range(1, 8))]
    usual = History.of(pa.concat_tables(deliveries[:n]) for n in range(2, 9))
    quiet = History.of(pa.concat_tables(deliveries[1:n]) for n in range(2, 9))

    assert not causes(usual, pa.concat_tables([*deliveries, matches(80, 1, 20)]))
    assert causes(quiet, pa.concat_tables([*deliveries[1:], matches(80, 1, 20)])) == [
        ("day", "constant")
    ]


def test_provisional_figures_are_revised_without_alarm_and_the_settled_past_is_not():
    def report(week):
        weeks = np.arange(100 + week)
        provisional = weeks >= len(weeks) - 8
        dice = np.random.default_rng(week)
        revised = {f"age_{n}": provisional & (dice.random(len(weeks)) < 0.5) for n in range(12)}
        rates = {name: 50.5 + weeks % 7 + cells * week / 100 for name, cells in revised.items()}
        return pa.table({"week_id": weeks, **rates})

    history = History.of(map(report, range(8)))

    assert not any(history.first(count).drift for count in range(3, 9))
    restated = changed(report(8), "age_3", lambda cells: pc.multiply(cells, 1.03))
    assert causes(history, restated) == [("age_3", "rewritten")]


def test_a_drift_that_comes_again_after_a_good_delivery_is_new_though_the_first_is_open(totals):
    rows, history, news = pa.concat_tables(map(orders, range(10))), totals, []
    for day, is_bad in enumerate((True, True, False, True), 10):
        delivery = changed(orders(day), "amount", mostly_null) if is_bad else orders(day)
        history = history.then(rows := pa.concat_tables([rows, delivery]))
        news.append(bool(history.new))

    assert news == [True, False, False, True]
    assert history.drift == [("amount", "nulls")]
