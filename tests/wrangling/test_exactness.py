"""No query or recipe changes, drops or invents a value without saying so."""

import csv
import json
import operator
import random
from decimal import Decimal, localcontext

import fastavro
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import feather, orc, parquet

import ground
from ground.model.errors import Invalid
from ground.wrangling import Recipe, apply_recipe, run_query, run_recipe, steps

CELLS = {
    "version": ["3.10", "3.1", "3.9", "1e3", "NA", ""],
    "ids": ["101,102", "7", "-"],
    "day": ["31/01/2024", "01/02/2024", ""],
    "code": ["007", "4512E1", "89014103211118510721"],
    "amount": ["12345678901234567.89", "0.10", "5"],
    "open": ["Yes", "no", "N/A"],
    "text": ["a, b", 'say "hi"', "two\nlines", " é ", "null"],
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "t.csv").write_text(content)
        return tmp_path / "t.csv"

    return save


def ask(text, source):
    return [tuple(row.values()) for row in ground.query(text, t=source).to_pylist()]


def write(rows, path):
    names, table = list(rows[0]), pa.Table.from_pylist(rows)
    if path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="") as file:
            writer = csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t")
            writer.writerows([names, *(row.values() for row in rows)])
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif path.suffix == ".avro":
        fields = [{"name": name, "type": "string"} for name in names]
        with path.open("wb") as file:
            fastavro.writer(file, {"type": "record", "name": "row", "fields": fields}, rows)
    elif path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([names, *(row.values() for row in rows)]):
                sheet.write_row(number, 0, row)
    else:
        writers = {".parquet": parquet.write_table, ".orc": orc.write_table}
        writers.get(path.suffix, feather.write_feather)(table, str(path))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "suffix", ["csv", "tsv", "jsonl", "parquet", "orc", "arrow", "avro", "xlsx"]
)
def test_reading_and_writing_with_no_steps_keeps_every_cell_and_row(tmp_path, suffix, seed):
    rng, source = random.Random(f"{suffix}{seed}"), tmp_path / f"in.{suffix}"
    rows = [{name: rng.choice(CELLS[name]) for name in CELLS} for _ in range(rng.randint(1, 12))]
    write(rows, source)

    for output in (tmp_path / f"out.{kind}" for kind in ("csv", "tsv", "jsonl", "parquet")):
        for run, how in ((run_recipe, Recipe()), (run_query, "SELECT * FROM t")):
            run(how, source, output)

            found = ground.read(output, as_text=True).to_pylist()
            if output.suffix == ".jsonl":
                lines = output.read_text().splitlines()
                found = [json.loads(line, parse_float=str, parse_int=str) for line in lines]
            assert [{name: row[name] or "" for name in row} for row in found] == rows


NUMBERS = st.builds(
    lambda digits, places: Decimal(f"{digits}e-{places}"),
    st.integers(-999, 999) | st.integers(-(10**22), 10**22) | st.integers(2**53 - 2, 2**53 + 2),
    st.sampled_from([0, 0, 1, 2, 6]),
)
COMPARISONS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


@settings(max_examples=40)
@given(numbers=st.lists(NUMBERS, min_size=1, max_size=6), other=NUMBERS, is_text=st.booleans())
def test_comparisons_and_sums_agree_with_decimal(tmp_path_factory, numbers, other, is_text):
    source = pa.table({"n": range(len(numbers)), "x": numbers})
    if is_text:
        source = tmp_path_factory.getbasetemp() / "numbers.csv"
        source.write_text("n,x\n" + "".join(f"{n},{x:f}\n" for n, x in enumerate(numbers)))

    def exact(text):
        return [Decimal(str(value)) for (value,) in ask(text, source)]

    with localcontext(prec=60):
        assert exact("SELECT SUM(x) FROM t") == [sum(numbers)]
        assert exact(f"SELECT x + {abs(other):f} FROM t") == [x + abs(other) for x in numbers]
        assert exact("SELECT x FROM t ORDER BY x") == sorted(numbers)
        for sign, holds in COMPARISONS.items():
            wanted = [n for n, x in enumerate(numbers) if holds(x, numbers[0])]
            where = f"x {sign} {numbers[0]:f}"
            assert exact(f"SELECT n FROM t WHERE {where}") == wanted
            assert len(apply_recipe(Recipe.of(steps.Select(where)), source)) == len(wanted)
    assert ground.profile(source).columns[1].distinct_count == len(set(numbers))


def test_a_selected_cell_is_as_it_was_written_and_an_operation_sees_its_value(saved):
    path = saved('v,price,ids,n\n3.10,2.50,"101,102",1\n3.1,10.00,7,NA\n')

    assert ask("SELECT * FROM (SELECT * FROM t) ORDER BY price DESC", path) == [
        ("3.1", Decimal("10.00"), "7", None),
        ("3.10", Decimal("2.50"), "101,102", 1),
    ]
    assert ask("SELECT price * 3, LENGTH(v) FROM t WHERE v = '3.10'", path) == [(7.5, 4)]
    assert ask("SELECT v, COUNT(n) FROM t GROUP BY v", path) == [("3.10", 1), ("3.1", 0)]


def test_rows_that_are_all_null_are_counted_or_noted():
    rows = pa.table({"a": [1, None, None], "b": [1, 2, None]})

    assert ask("SELECT COUNT(*) FROM (SELECT a FROM t)", rows) == [(3,)]
    assert len(ask("SELECT * FROM t", rows)) == 3
    assert b"undefined: 2" in ground.query("SELECT a FROM t", t=rows).schema.metadata[b"notes"]


def test_amounts_in_different_currencies_are_not_added(saved):
    path = saved("shop,paid,tip\na,$5,€1\nb,€7,€1\nb,€8,£1\n")

    for total in ("SUM(paid)", "AVERAGE(paid)", "paid + tip", "tip - paid"):
        with pytest.raises(Invalid, match="cannot be added"):
            ask(f"SELECT {total} FROM t", path)
    assert ask("SELECT SUM(paid) FROM t GROUP BY shop", path) == [(5,), (15,)]


def test_what_a_profile_counts_as_null_is_null_to_a_recipe(saved):
    path = saved("land,n\nNA,1\nDE,NA\nFR,-\nNO,\n")

    def column(step, name):
        return apply_recipe(Recipe.of(step), path)[name].to_pylist()

    assert [(c.null_count, c.empty_count) for c in ground.profile(path).columns] == [(0, 0), (3, 1)]
    assert column(steps.Fill(("n",), "0"), "n") == ["1", "0", "0", "0"]
    assert column(steps.Fill(("land",), "?"), "land") == ["NA", "DE", "FR", "NO"]
    assert column(steps.Select("n IS NULL"), "n") == ["NA", "-", None]


def test_empty_text_and_null_are_counted_apart_in_a_source_with_types():
    (column,) = ground.profile(pa.table({"a": ["", "", None, "x"]})).columns

    assert (column.null_count, column.empty_count) == (1, 2)


def test_a_row_that_may_be_units_stays_and_is_flagged(saved):
    path = saved("item,qty,price\nwidget,TBD,TBC\nbolt,1,2.5\nnut,3,4.5\n")

    assert len(apply_recipe(Recipe.of(steps.Rename("qty", "n")), path)) == 3
    assert [(found.row, found.value) for found in ground.audit(path)] == [(1, "TBD"), (1, "TBC")]


def test_json_keeps_a_repeated_key_and_the_digits_of_a_long_amount(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text('{"a": 1, "a": 2, "x": 1234567890123456.7}\n{"a": 3, "x": 0.25}\n')

    assert ask("SELECT SUM(a), SUM(a_2), SUM(x) FROM t", path) == [
        (4, 2, Decimal("1234567890123456.95"))
    ]


def test_what_was_skipped_is_reported_by_queries_and_recipes(saved, tmp_path):
    path, note = saved("item,n\na,1\nb,2\nc,TBD\nTotal,3\n"), "1 row of totals"

    assert note in run_recipe(Recipe(), path, tmp_path / "out.csv").notes[0]
    assert note in apply_recipe(Recipe(), path).schema.metadata[b"notes"].decode()
    notes = ground.query("SELECT SUM(n) FROM t", t=path).schema.metadata[b"notes"].decode()
    assert note in notes
    assert "n: Values that an operation could not use: 1." in notes


def test_a_workbook_column_of_nothing_but_errors_is_flagged(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2, 3])
        sheet.write(0, 1, "share")
        for row in (1, 2, 3):
            sheet.write_formula(row, 1, "=A9", None, "#REF!")

    assert [found.row for found in ground.audit(tmp_path / "t.xlsx")] == [1, 2, 3]


@pytest.mark.parametrize("marker", ["<NA>", "\\N"])
def test_a_programs_word_for_null_is_null_in_text_and_flagged_in_a_source_with_types(saved, marker):
    codes = [*(f"K-{number:04}" for number in range(90)), marker]

    assert ground.read(saved("\n".join(["code", *codes])))["code"].null_count == 1
    assert [(d.value, d.kind) for d in ground.audit(pa.table({"code": codes}))] == [
        (marker, "placeholder")
    ]
