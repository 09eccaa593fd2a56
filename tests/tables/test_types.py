from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ground
from ground.model.layout import Layout
from ground.tables import infer_format, infer_type

NBSP = "\N{NO-BREAK SPACE}"


def typed(spellings, **pins):
    return infer_type(pa.array(spellings.split("|")), Layout(**pins))


@pytest.mark.parametrize(
    ("spellings", "data_type", "values"),
    [
        ("1|-2|+3| 4 |NA||-", "integer", [1, -2, 3, 4, None, None, None]),
        ("1|.5|2e3|-inf", "float", [1, 0.5, 2000, float("-inf")]),
        ("12345678901234567.89|1", "decimal", [Decimal("12345678901234567.89"), 1]),
        ("$9,007,199,254,740,993|($0.5)", "decimal", [2**53 + 1, -0.5]),
        ("0.1|0.10000000000000001", "decimal", [Decimal("0.1"), Decimal("0.10000000000000001")]),
        ("0.30000000000000004|1.50000000000000000", "float", [0.1 + 0.2, 1.5]),
        ("1,234,567|12", "integer", [1234567, 12]),
        ("1,234.5|12,34,567", "float", [1234.5, 1234567]),
        ("12,5|1.234,75", "float", [12.5, 1234.75]),
        (f"1{NBSP}234,5|7", "float", [1234.5, 7]),
        ("1'234.5|7", "float", [1234.5, 7]),
        ("$1,200|-$5|($7)", "integer", [1200, -5, -7]),
        ("3,50 €|4 €", "float", [3.5, 4]),
        ("45%|7.5 %", "float", [45, 7.5]),
        ("\N{MINUS SIGN}1|2-|(3)", "integer", [-1, -2, -3]),
        ("TRUE|false|", "boolean", [True, False, None]),
        ("Yes|no", "boolean", [True, False]),
        ("2024-01-31|2024/2/1", "date", [date(2024, 1, 31), date(2024, 2, 1)]),
        ("01/02/2024|31/01/2024", "date", [date(2024, 2, 1), date(2024, 1, 31)]),
        ("1/2/2024|1/31/2024", "date", [date(2024, 1, 2), date(2024, 1, 31)]),
        ("31.01.24|01.02.99", "date", [date(2024, 1, 31), date(1999, 2, 1)]),
        ("31-JAN-2024|1st March 2024", "date", [date(2024, 1, 31), date(2024, 3, 1)]),
        ("Sept 3, 2024|Mon, May 6 2024", "date", [date(2024, 9, 3), date(2024, 5, 6)]),
        ("12:05 AM|3:04:05 pm|23:59", "time", [time(0, 5), time(15, 4, 5), time(23, 59)]),
        ("Kiev|None|NA|null|-", "string", ["Kiev", "None", None, None, "-"]),
        ("NA|DE|FR|", "string", ["NA", "DE", "FR", None]),
        ("e\N{COMBINING ACUTE ACCENT}|é|", "string", ["é", "é", None]),
    ],
)
def test_values_are_read_as_they_were_typed(spellings, data_type, values):
    found = typed(spellings)

    assert (found.data_type, found.values.to_pylist()) == (data_type, values)


@pytest.mark.parametrize(
    ("spellings", "moment"),
    [
        ("2024-01-31T10:00:00Z|2024-01-31 15:30:00+05:30", "2024-01-31T10:00Z"),
        ("1/31/2024 1:05 PM|1/31/2024 13:05:00.000", "2024-01-31T13:05"),
        ("Wed, 31 Jan 2024 10:00:00 GMT", "2024-01-31T10:00Z"),
        ("2024-01-31|2024-01-31 00:00", "2024-01-31T00:00"),
    ],
)
def test_timestamps_are_read_in_their_common_spellings(spellings, moment):
    assert set(typed(spellings).values.to_pylist()) == {datetime.fromisoformat(moment)}


@pytest.mark.parametrize(
    "spellings",
    [
        "007|12",
        "01.5|2",
        "+4790000000|+4790000001",
        "0x1F|12",
        "12345678901234567890|1",
        "104523|4512E1",
        "1e999|1",
        "$5|€5",
        "25%|0.5",
        "25/03/45|25/03/85",
        "1,23|4.56",
        "1|2|three",
        "F",
        "NO",
        "1.2.10|1.3.11",
        "2024-02-30|2024-02-01",
        "2024-01-31T10:00Z|2024-01-31T10:00",
        "25:10|12:00",
    ],
)
def test_a_column_that_would_lose_something_stays_text(spellings):
    found = typed(spellings)

    assert (found.data_type, found.values.to_pylist()) == ("string", spellings.split("|"))


@pytest.mark.parametrize(
    ("spellings", "cause"), [("$5|€7", "units, $ and €"), ("25-Mar-45", "1900s or the 2000s")]
)
def test_a_note_says_why_a_column_stays_text(spellings, cause):
    assert cause in typed(spellings).note


def test_dates_that_could_be_day_first_or_month_first_are_never_guessed():
    found = typed("01/02/2024|03/04/2024")

    assert found.data_type == "string"
    assert "day-first or month-first" in found.note
    assert typed("01/02/2024", day_first=False).values.to_pylist() == [date(2024, 1, 2)]


def test_the_other_columns_settle_what_a_point_before_three_digits_means(saved):
    def people(other):
        return ground.read(saved(f"people;share\n1.234;{other}\n12.500;7\n"))

    assert people("0,5")["people"].to_pylist() == [1234, 12500]
    assert people("0.5")["people"].to_pylist() == [1.234, 12.5]
    assert people("5")["people"].to_pylist() == ["1.234", "12.500"]
    assert b"people: Ambiguous numbers" in people("5").schema.metadata[b"notes"]


def test_a_late_chunk_decides_for_the_whole_column():
    def data_type(*chunks):
        return infer_format(lambda: map(pa.array, chunks)).data_type

    whole = [str(n) for n in range(20)]
    assert data_type(whole, ["1.5"]) == "float"
    assert data_type(whole, ["x"]) == "string"
    assert data_type(["01/02/2024"], ["13/02/2024"]) == "date"


@given(st.lists(st.integers(-(10**15), 10**15), min_size=1), st.sampled_from(["{}", "{:,}"]))
def test_integers_survive_being_spelled(numbers, form):
    assert typed("|".join(map(form.format, numbers))).values.to_pylist() == numbers


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_survive_being_spelled(numbers):
    assert typed("|".join(map(repr, numbers))).values.to_pylist() == numbers


@given(
    st.lists(st.dates(date(1000, 1, 1)), min_size=1),
    st.sampled_from(["%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%Y"]),
)
def test_dates_are_read_rightly_or_called_ambiguous(days, form):
    found = typed("|".join(day.strftime(form) for day in days))

    assert found.values.to_pylist() == days or "Ambiguous" in found.note
