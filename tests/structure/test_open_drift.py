"""Drift stays listed while the bad rows are in the table, and a repair is no drift itself."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.structure.histories import History
from tests.structure.orders import changed, orders

GOOD = 6


def days(count, start=0):
    return pa.concat_tables(orders(day, 200) for day in range(start, count))


def scaled(factor):
    return lambda rows: changed(rows, "amount", lambda c: pc.round(pc.multiply(c, factor), 2))


def in_new_rows(spoil):
    return lambda: pa.concat_tables([days(GOOD), spoil(orders(GOOD, 200))])


def filled(name, value):
    return in_new_rows(lambda rows: changed(rows, name, lambda c: pa.array([value] * 200, c.type)))


FAULTS = {
    ("amount", "scale"): in_new_rows(scaled(100)),
    ("amount", "nulls"): filled("amount", None),
    ("amount", "constant"): filled("amount", 50.0),
    ("code", "structure"): in_new_rows(lambda rows: changed(rows, "code", pc.utf8_lower)),
    ("amount", "rewritten"): lambda: pa.concat_tables(
        [scaled(1.08)(days(GOOD)), orders(GOOD, 200)]
    ),
    (None, "rows"): lambda: days(GOOD + 1).slice(400),
}


@pytest.fixture(scope="module")
def good():
    return History.of(map(days, range(1, GOOD + 1)))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_drift_is_listed_until_its_rows_are_put_right(good, fault):
    bad = FAULTS[fault]()
    spoilt = good.then(bad)
    later = spoilt.then(pa.concat_tables([bad, orders(GOOD + 1, 200)]))
    repaired = later.then(days(GOOD + 3))

    assert spoilt.new == [fault]
    assert (later.drift, later.new) == ([fault], [])
    assert repaired.drift == repaired.then(days(GOOD + 4)).drift == []


def test_deleting_a_bad_delivery_repairs_it(good):
    spoilt = good.then(in_new_rows(scaled(100))())

    assert spoilt.then(days(GOOD)).drift == []


def test_deleting_copies_is_no_loss_of_rows(good):
    twice = good.then(pa.concat_tables([days(GOOD + 1), orders(GOOD, 200)]))

    assert (None, "rows") not in twice.drift
    assert twice.then(days(GOOD + 2)).drift == []


def test_a_removed_column_is_listed_until_it_is_back(good):
    without = good.then(days(GOOD + 1).drop_columns("code")).then(
        days(GOOD + 2).drop_columns("code")
    )

    assert (without.drift, without.new) == ([("code", "removed")], [])
    assert without.then(days(GOOD + 3)).drift == []


def test_two_days_at_once_are_not_too_many_rows(good):
    assert good.then(days(GOOD + 2)).drift == []


def test_a_window_that_drops_its_oldest_day_is_ordinary():
    history = History.of(days(last, last - 5) for last in range(5, 11))

    assert not any(history.first(count).drift for count in range(1, 7))


def test_steady_growth_is_no_drift():
    assert not History.of(scaled(2**day)(orders(day, int(50 * 1.4**day))) for day in range(8)).drift


def on(day, rows):
    return changed(orders(day.toordinal(), rows), "day", lambda cells: pa.array([day] * rows))


def test_a_sunday_s_few_rows_are_too_few_for_a_wednesday():
    month = [date(2026, 3, 2) + timedelta(days=n) for n in range(28)]
    history = History.of(on(day, 60 if day.weekday() == 6 else 300) for day in month[:23])

    assert not any(history.first(count).drift for count in range(1, 24))
    assert history.then(on(month[23], 60)).drift == [(None, "rows")]
    assert history.then(on(month[27], 60)).drift == []


NUMBERS = st.none() | st.sampled_from([0, 1, -1, 1e-320, 1e308, -1e308, np.inf, np.nan, 7.5, 900])
TEXTS = st.none() | st.sampled_from(["", "a", "A", "1", "-2.5", "2020-01-01", "9999-12-31"])
ROWS = st.lists(st.tuples(st.integers(0, 6), NUMBERS, TEXTS), max_size=6)


@given(st.lists(st.tuples(ROWS, st.booleans(), st.sampled_from([1, 30])), min_size=2, max_size=5))
def test_any_history_can_be_judged(steps):
    schema = pa.schema({"id": pa.int64(), "number": pa.float64(), "text": pa.string()})
    history, rows = History(), []
    for new, keeps, copies in steps:
        rows = rows * keeps + [(n + 7 * at, *rest) for n, *rest in new for at in range(copies)]
        history = history.then(
            pa.Table.from_pylist([dict(zip(schema.names, r, strict=True)) for r in rows], schema)
        )

        assert len(history.drift) == len(history.analysis.open_drift)


def renamed(rows, old, new):
    return rows.rename_columns([new if name == old else name for name in rows.column_names])


def test_a_rename_names_both_columns_and_to_undo_it_is_a_repair(good):
    spoilt = good.then(renamed(days(GOOD + 1), "amount", "total"))
    later = spoilt.then(renamed(days(GOOD + 2), "amount", "total"))

    for one in (spoilt, later):
        [drift] = [e for e in one.analysis.findings.examples if e.kind == "drift"]
        assert (drift.column, drift.reason) == ("amount", 'Was removed, and "total" was added.')
    assert later.then(days(GOOD + 3)).drift == []


def test_a_rename_in_one_delivery_raises_no_second_alarm_when_the_next_is_right(good):
    odd = renamed(orders(GOOD, 200), "amount", "total")
    parts = [days(GOOD), odd, orders(GOOD + 1, 200), orders(GOOD + 2, 200)]
    history, alarms = good, []
    for count in (2, 3, 4):
        history = history.then(pa.concat_tables(parts[:count], promote_options="default"))
        alarms.append(history.new)

    assert alarms == [[("amount", "nulls")], [], []]


def test_a_table_that_was_only_ever_appended_to_may_not_lose_a_few_rows_in_a_hundred(good):
    settled = good.then(days(GOOD + 1)).then(days(GOOD + 2)).then(days(GOOD + 3))

    assert settled.then(days(GOOD + 4).slice(40)).new == [(None, "rows")]
    assert settled.then(days(GOOD + 4).slice(3)).new == []


def prices(count, last=None, wobble=0.02):
    """One row a day, of which the table has 1,000 at first."""
    days = [date(2020, 1, 1) + timedelta(n) for n in range(1000 + count)]
    amounts = [round(50 * (1 + wobble * (n * 7 % 5)), 2) for n in range(len(days))]
    return pa.table({"day": days, "price": [*amounts[:-1], amounts[-1] if last is None else last]})


@pytest.mark.parametrize(
    ("rows", "drift"),
    [
        (prices(12), []),
        (prices(12).slice(1), []),
        (prices(12).slice(2), [(None, "rows")]),
        (prices(12, last=0.0), [("price", "scale")]),
        (prices(12, last=62.0), []),
        (prices(12, last=85.0), [("price", "scale")]),
    ],
)
def test_a_steady_table_of_one_row_a_day_is_held_to_its_routine(rows, drift):
    assert History.of(map(prices, range(12))).then(rows).new == drift


def test_a_number_that_often_moves_by_a_third_may_move_by_half():
    history = History.of(prices(count, wobble=0.1) for count in range(12))

    assert history.then(prices(12, last=110.0, wobble=0.1)).new == []
