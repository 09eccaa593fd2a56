from collections import Counter
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.model.errors import Invalid
from ground.wrangling import Recipe, apply_recipe, engine, preview
from ground.wrangling.steps import (
    Add,
    Cast,
    Copy,
    Divide,
    Drop,
    Fill,
    Fold,
    Format,
    Inflate,
    Merge,
    Query,
    Rename,
    Replace,
    Select,
    Split,
    Unfold,
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(engine, "BATCH_ROWS", 2)


def result(columns, *steps):
    return apply_recipe(Recipe(steps), pa.table(columns)).to_pydict()


def misfits(columns, *steps):
    found = preview(Recipe(steps), pa.table(columns)).misfits
    return [(misfit.step, misfit.row, misfit.column, misfit.value) for misfit in found]


def test_figure_6_format_split_and_merge_unify_names():
    names = {
        "name": ["Stewart, Bob", None, "Dole, Jerry", None],
        "first": [None, "Anna", None, "Joan"],
        "last": [None, "Davis", None, "Marsh"],
    }

    assert result(
        names,
        Format(("name",), pattern="(.*), (.*)", replacement=r"\2 \1"),
        Split("name", ("a", "b"), at=" "),
        Merge(("a", "first"), "first"),
        Merge(("b", "last"), "last"),
    ) == {"first": ["Bob", "Anna", "Jerry", "Joan"], "last": ["Stewart", "Davis", "Dole", "Marsh"]}


def test_figure_7_divide_separates_formats():
    names = {"name": ["Such,Bob", "Ann Davis", "Dole,Jerry", "Joan Song"]}

    assert result(names, Divide("name", "name LIKE '%,%'", ("comma", "plain"))) == {
        "comma": ["Such,Bob", None, "Dole,Jerry", None],
        "plain": [None, "Ann Davis", None, "Joan Song"],
    }


def test_figure_8_demote_fold_and_split_flatten_grades():
    assert result(
        {"Name": ["Ann", "Bob"], "Math": [43, 96], "Bio": [78, 54]},
        Format(("Math", "Bio"), "COLUMN_NAME() || ':' || value"),
        Fold(("Math", "Bio"), "both"),
        Split("both", ("subject", "grade"), at=":"),
    ) == {
        "Name": ["Ann", "Ann", "Bob", "Bob"],
        "subject": ["Math", "Bio", "Math", "Bio"],
        "grade": ["43", "78", "96", "54"],
    }


def test_figure_9_unfold_makes_three_columns():
    grades = {
        "Name": ["Anna", "Anna", "Bob", "Bob", "Joan"],
        "subject": ["Math", "Bio", "Math", "Bio", "Sci"],
        "grade": [43, 78, 96, 54, 79],
    }

    assert result(grades, Unfold("subject", "grade")) == {
        "Name": ["Anna", "Bob", "Joan"],
        "Math": [43, 96, None],
        "Bio": [78, 54, None],
        "Sci": [None, None, 79],
    }


cells = st.none() | st.integers(0, 2)


@given(st.lists(st.tuples(cells, cells, cells, cells), min_size=1))
def test_unfold_undoes_fold(rows):
    columns = {
        name: pa.array(column, pa.int64()) for name, *column in zip("kabc", *rows, strict=True)
    }

    back = result(columns, Fold(("a", "b", "c"), "v", "n"), Unfold("n", "v"))

    assert list(back) == list("kabc")
    assert Counter(zip(*back.values(), strict=True)) == Counter(rows)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (Add("c", value="x"), {"a": ["1", None, "3"], "b": [4, 5, None], "c": ["x"] * 3}),
        (Add("c", "a + b"), {"a": ["1", None, "3"], "b": [4, 5, None], "c": [5, None, None]}),
        (Drop(("a",)), {"b": [4, 5, None]}),
        (Copy("b", "c"), {"a": ["1", None, "3"], "b": [4, 5, None], "c": [4, 5, None]}),
        (Rename("a", "z"), {"z": ["1", None, "3"], "b": [4, 5, None]}),
        (Merge(("b", "a"), "m", "-"), {"m": ["4-1", "5", "3"]}),
        (Select("a > 1 OR b = 5"), {"a": [None, "3"], "b": [5, None]}),
        (Select("b > AVERAGE(b)"), {"a": [None], "b": [5]}),
        (Format(("a", "b"), "value * 2"), {"a": [2, None, 6], "b": [8, 10, None]}),
        (Cast(("a",), "integer"), {"a": [1, None, 3], "b": [4, 5, None]}),
        (Replace("b", {"4": "40", "5": ""}), {"a": ["1", None, "3"], "b": [40, None, None]}),
        (Replace("b", {"4": "four"}), {"a": ["1", None, "3"], "b": ["four", "5", None]}),
        (Fill(("a", "b"), 0), {"a": ["1", "0", "3"], "b": [4, 5, 0]}),
        (Fill(("a", "b"), down=True), {"a": ["1", "1", "3"], "b": [4, 5, 5]}),
        (Query("SELECT SUM(a) AS s, COUNT(b) AS n"), {"s": [4], "n": [2]}),
    ],
    ids=repr,
)
def test_each_step(step, expected):
    found = result({"a": ["1", None, "3"], "b": [4, 5, None]}, step)

    assert list(found.items()) == list(expected.items())


@pytest.mark.parametrize(
    "how",
    [
        {"at": "-"},
        {"pattern": r"\W+"},
        {"examples": {"ab-12": ("ab", "12"), "c-3": ("c", "3")}},
    ],
)
def test_a_value_that_does_not_split_is_flagged(how):
    codes, step = {"code": ["xy-45", None, "x"]}, Split("code", ("l", "n"), **how)

    assert result(codes, step) == {"l": ["xy", None, None], "n": ["45", None, None]}
    assert misfits(codes, step) == [(1, 3, "code", "x")]


def test_split_at_positions():
    assert result({"d": ["20240131", "20"]}, Split("d", ("y", "m", "d"), positions=(4, 6))) == {
        "y": ["2024", None],
        "m": ["01", None],
        "d": ["31", None],
    }


def test_a_cast_flags_what_it_cannot_read_but_not_null_words():
    days = {"day": ["31/01/2024", "n/a", "31/02/2024"]}
    step = Cast(("day",), "date", "%d/%m/%Y")

    assert result(days, step) == {"day": [date(2024, 1, 31), None, None]}
    assert misfits(days, step) == [(1, 3, "day", "31/02/2024")]


def test_text_that_a_format_cannot_use_stays_and_is_flagged():
    days = {"day": ["3 Feb 2024", "soon"]}
    step = Format(("day",), "FORMAT_TIME(value, '%Y-%m-%d')")

    assert result(days, step) == {"day": ["2024-02-03", "soon"]}
    assert misfits(days, step) == [(1, 2, "day", "soon")]


def test_a_row_dropped_for_a_value_of_the_wrong_kind_is_flagged_by_its_source_row():
    prices = {"n": ["1", "2", "3"], "price": ["1", "5", "ten"]}
    steps = Select("n > 1"), Select("n * price > 2")

    assert misfits(prices, *steps) == [(2, 3, "price", "ten")]


def test_a_default_is_no_misfit():
    assert misfits({"v": ["x"]}, Add("n", "TO_FLOAT(v) ?? 0")) == []


def test_inflate_spreads_records_and_keeps_rows_without_items():
    orders = {"id": [1, 2], "lines": [[{"n": 2}, {"n": 3}], []]}

    assert result(orders, Inflate("lines", keys="at")) == {
        "id": [1, 1, 2],
        "at": [0, 1, None],
        "lines.n": [2, 3, None],
    }
    assert result(orders, Add("total", "SUM(INFLATE(lines).n)"))["total"] == [5, None]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Drop(("prize",)), 'no column "prize". Did you mean "price"'),
        (Unfold("x", "price"), 'no column "x"'),
        (Fill(("x",), down=True), 'no column "x"'),
        (Drop(("price", "copy")), "no columns"),
        (Rename("copy", "price"), "already a column"),
        (Split("price", ("a", "a"), at=" "), "different columns"),
        (Split("price", ("a", "b")), "one of"),
        (Format(("price",), pattern="(", replacement=""), "cannot be read"),
        (Format(("price",), pattern="a", replacement=r"\3"), "REPLACE_PATTERN"),
        (Add("x", "INFLATE(SPLIT(price, ' '))"), "for each item"),
    ],
    ids=lambda each: getattr(each, "verb", ""),
)
def test_a_step_that_does_not_suit_is_named(step, message):
    with pytest.raises(Invalid, match=rf"^Step 2 \({step.verb}\): .*{message}"):
        result({"price": ["1"]}, Copy("price", "copy"), step)


def test_a_pattern_that_would_backtrack_for_ever_is_quick():
    evil, text = r"(a+)+$", "a" * 50_000 + "!"
    steps = Format(("v",), pattern=evil), Select(f"NOT MATCHES(v, '{evil}')")

    assert result({"v": [text]}, *steps, Split("v", ("v",), pattern=evil)) == {"v": [text]}


def test_format_keeps_the_text_of_a_rejected_row_and_not_of_the_rows_beside_it():
    step = Format(("a",), r"IF(void, NULL, EXTRACT(value, '\d+'))")

    assert result({"a": ["x5", "zz"], "void": [True, False]}, step)["a"] == [None, "zz"]


def test_a_hexadecimal_code_is_not_an_integer():
    assert result({"a": ["0x1F", "3"]}, Cast(("a",), "integer")) == {"a": [None, 3]}


@pytest.mark.parametrize(
    "expression", ["IF(a = 'void', NULL, a * 2)", "CASE WHEN a != 'void' THEN a * 2 END"]
)
def test_a_branch_that_is_not_taken_rejects_nothing(expression):
    assert misfits({"a": ["1", "void", "x"]}, Add("b", expression)) == [(1, 3, "a", "x")]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT IF(a = 'void', NULL, a * 2)",
        "SELECT a * 2 WHERE a != 'void'",
        "SELECT a WHERE a != 'void' AND a * 2 > 0",
        "SELECT SUM(a) FROM (SELECT a WHERE a != 'void')",
        "SELECT SUM(a * 2 ?? 0), SUM(IF(a = 'void', 0, a * 2))",
    ],
)
def test_a_query_rejects_the_values_that_it_could_not_use(text):
    assert misfits({"a": ["1", "void", "x"]}, Query(text)) == [(1, 3, "a", "x")]
