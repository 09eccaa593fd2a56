import math
import statistics
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ground
from ground.model.profile import FrequentValue, Histogram, Profile
from ground.profiling import count_table
from tests.profiling.batched import batched, summarise


def column_of(cells, kind=None):
    """The profile of one column, after a round trip through the form in which it is stored."""
    rows = pa.table({"x": cells if isinstance(cells, pa.Array) else pa.array(cells, kind)})
    profile = summarise(count_table(batched(rows, 1000)))
    for codec in msgspec.json, msgspec.msgpack:
        assert codec.decode(codec.encode(profile), type=Profile) == profile
    return profile.columns[0]


def test_variance_is_the_samples_and_kurtosis_the_populations_excess():
    column = column_of([1, 2, 3, 4, None])

    assert (column.total, column.null_count, column.distinct_count) == (5, 1, 4)
    assert (column.min, column.max, column.avg) == (1, 4, 2.5)
    assert (column.variance, column.kurtosis) == pytest.approx((5 / 3, -1.36))


@given(st.lists(st.integers(-50, 50), min_size=2), st.sampled_from([0, 10**18, -(10**18)]))
def test_large_integers_keep_every_digit_of_their_spread(offsets, base):
    numbers = [base + offset for offset in offsets]

    column = column_of(numbers)

    assert (column.min, column.max) == (min(numbers), max(numbers))
    assert column.avg == pytest.approx(statistics.mean(numbers))
    assert column.variance == pytest.approx(statistics.variance(numbers))


@given(st.lists(st.floats(-1e6, 1e6).map(lambda number: round(number, 3)), min_size=1))
def test_quantiles_and_histogram_equal_numpys(numbers):
    column = column_of(numbers)

    for name, value in column.quantiles.items():
        assert value == sorted(numbers)[math.ceil(len(numbers) * int(name[1:]) / 100) - 1]
    bins = len(column.histogram.counts)
    assert list(column.histogram.counts) == np.histogram(numbers, bins)[0].tolist()


def test_nan_and_infinities_are_values_but_stay_out_of_the_statistics():
    column = column_of([1.0, 3.0, math.nan, -math.nan, math.inf, -math.inf, None])

    assert (column.null_count, column.non_finite_count, column.distinct_count) == (1, 4, 5)
    assert (column.min, column.max, column.avg, column.variance) == (1, 3, 2, 2)
    assert column_of([math.nan]).min is None


def test_a_figure_too_large_for_a_float_is_none():
    column = column_of([1.5e308, -1.5e308, 0.0])

    assert (column.avg, column.variance, column.std_dev) == (0, None, 1.5e308)
    assert sum(column.histogram.counts) == 3


def test_a_constant_has_no_spread_and_one_value_has_no_variance():
    assert (column_of([0.1] * 3).avg, column_of([0.1] * 3).variance) == (0.1, 0)
    assert (column_of([0.1] * 3).kurtosis, column_of([0.1]).variance) == (None, None)


@pytest.mark.parametrize(
    ("cells", "kind", "data_type", "low", "high"),
    [
        ([2**64 - 1, 2**63], pa.uint64(), "integer", 2**63, 2**64 - 1),
        ([Decimal("1.10"), Decimal("-2.25")], pa.decimal128(5, 2), "decimal", -2.25, 1.1),
        ([Decimal("1.10"), Decimal("-2.25")], pa.decimal32(5, 2), "decimal", -2.25, 1.1),
        ([Decimal(10**30 + 1), Decimal(7)], pa.decimal256(50, 0), "decimal", 7, str(10**30 + 1)),
        ([1.5, -0.5], pa.float16(), "float", -0.5, 1.5),
        ([True, False], None, "boolean", False, True),
        ([date(2020, 1, 2), date(1, 1, 1)], pa.date64(), "date", "0001-01-01", "2020-01-02"),
        ([time(9), time(8, 30)], pa.time32("s"), "time", "08:30:00", "09:00:00"),
        (
            [datetime(2020, 1, 2, tzinfo=UTC), datetime(2019, 1, 2, 3, 4, 5, 600000, tzinfo=UTC)],
            pa.timestamp("ns", "Asia/Tokyo"),
            "timestamp",
            "2019-01-02T03:04:05.6Z",
            "2020-01-02T00:00:00Z",
        ),
        ([timedelta(days=1), timedelta(seconds=1.5)], None, "duration", "PT1.5S", "PT86400S"),
        (["b", "a"], pa.dictionary(pa.int8(), pa.string()), "string", "a", "b"),
        ([5, 4], pa.dictionary(pa.int8(), pa.int64()), "integer", 4, 5),
        (["é", "z"], pa.large_string(), "string", "z", "é"),
        (["b", "a"], pa.string_view(), "string", "a", "b"),
        ([b"\xff", b"a"], None, "binary", None, None),
        ([[1, 2], []], None, "list", None, None),
        ([{"a": 1}, {"a": None}], None, "struct", None, None),
        ([[("k", 1)], []], pa.map_(pa.string(), pa.int8()), "map", None, None),
    ],
)
def test_every_type_has_its_counts_and_extremes(cells, kind, data_type, low, high):
    column = column_of([*cells, None, cells[0]], kind)

    assert (column.data_type, column.null_count, column.distinct_count) == (data_type, 1, 2)
    assert (column.min, column.max) == (low, high)


def test_a_uuid_is_spelled_as_people_write_it():
    key = uuid.UUID(int=7)

    assert column_of([key.bytes] * 2, pa.uuid()).frequent == (FrequentValue(str(key), 2),)


@pytest.mark.parametrize("kind", [pa.null(), pa.int64(), pa.string(), pa.list_(pa.int8())])
@pytest.mark.parametrize("rows", [0, 3])
def test_a_column_without_values_has_only_counts(kind, rows):
    column = column_of(pa.nulls(rows, kind))

    assert (column.total, column.null_count, column.distinct_count) == (rows, rows, 0)
    assert (column.min, column.avg, column.avg_col_len, column.frequent) == (None, None, None, ())


def test_lengths_are_code_points_as_the_file_spells_them(tmp_path):
    (tmp_path / "t.csv").write_text("price,city\n1.50,Köln\n1.5,東京\n,\u00e9\n", encoding="utf-8")

    price, city = ground.profile(tmp_path / "t.csv").columns

    assert (price.min_col_len, price.max_col_len, price.distinct_count) == (3, 4, 1)
    assert (city.min_col_len, city.max_col_len, city.avg_col_len) == (1, 4, 7 / 3)


def test_frequent_values_repeat_and_ties_go_to_the_first_in_order():
    cells = [f"v{number:03}" for number in reversed(range(200))] * 2 + ["z"] * 3 + ["once"]

    frequent = column_of(cells).frequent

    assert frequent == (FrequentValue("z", 3), *(FrequentValue(f"v{n:03}", 2) for n in range(9)))
    assert column_of(["a", "b"]).frequent == ()


@pytest.mark.parametrize(
    ("last", "high", "counts"), [(12, 13, (1,) * 12), (31, 33, (2,) * 15 + (1,))]
)
def test_integers_fall_into_bins_of_a_whole_width(last, high, counts):
    assert column_of(range(1, last + 1)).histogram == Histogram(1, high, counts)
