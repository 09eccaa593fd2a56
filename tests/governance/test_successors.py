"""Protection outlasts the less usual ways in which a table is replaced, copied or reshaped."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import csv, parquet

from tests.governance.acting import acting
from tests.governance.test_identity import has_wage, names, pay
from tests.governance.test_masking import stored, write


def read(path):
    return csv.read_csv(path, convert_options=csv.ConvertOptions(column_types={"wage": "string"}))


def converted_to_parquet(lake, crawl):
    parquet.write_table(csv.read_csv(lake / "pay.csv"), lake / "earnings.parquet")
    (lake / "pay.csv").unlink()


def rotated_and_compressed(lake, crawl):
    (lake / "pay.1.csv.gz").write_bytes(gzip.compress((lake / "pay.csv").read_bytes()))
    pay(lake / "pay.csv", start=100)


def missing_for_a_day(lake, crawl):
    (lake / "pay.csv").unlink()
    crawl()
    pay(lake / "pay_2026-01-03.csv", start=100)


def copied_in_another_order(lake, crawl):
    table = read(lake / "pay.csv").select(["wage", "id", "dept"])
    csv.write_csv(table.sort_by([("id", "descending")]), lake / "sorted.csv")


def copied_with_more_columns(lake, crawl):
    table = read(lake / "pay.csv")
    for name in "abcd":
        table = table.append_column(name, pa.array(range(30)))
    csv.write_csv(table, lake / "wide.csv")


def copied_in_part(lake, crawl):
    csv.write_csv(read(lake / "pay.csv").slice(4, 3), lake / "few.csv")


def copied_without_a_column(lake, crawl):
    csv.write_csv(read(lake / "pay.csv").select(["id", "wage"]), lake / "narrow.csv")


def copied_without_its_header(lake, crawl):
    (lake / "bare.csv").write_text((lake / "pay.csv").read_text().partition("\n")[2])


def copied_over_another_file(lake, crawl):
    write(lake / "scratch.csv", a=range(5))
    crawl()
    shutil.copy(lake / "pay.csv", lake / "scratch.csv")


def restored_from_an_old_version(lake, crawl):
    pay(lake / "pay.csv", start=100)
    crawl()
    pay(lake / "restored/x.csv")


def renamed_with_new_rows_and_a_new_column(lake, crawl):
    (lake / "pay.csv").unlink()
    pay(lake / "earnings.csv", start=100)
    table = read(lake / "earnings.csv").append_column("grade", pa.array(range(30)))
    csv.write_csv(table, lake / "earnings.csv")


def renamed_with_new_rows_and_without_a_column(lake, crawl):
    (lake / "pay.csv").unlink()
    pay(lake / "earnings.csv", start=100)
    csv.write_csv(read(lake / "earnings.csv").select(["id", "wage"]), lake / "earnings.csv")


def next_day_without_its_header(lake, crawl):
    (lake / "pay.csv").unlink()
    pay(file := lake / "pay_2026-01-02.csv", start=100)
    file.write_text(file.read_text().partition("\n")[2])


def next_day_with_other_names(lake, crawl):
    (lake / "pay.csv").unlink()
    pay(lake / "pay_2026-01-02.csv", start=100, header=("no", "unit", "gross"))


def columns_swapped_under_one_header(lake, crawl):
    pay(file := lake / "pay.csv", start=100)
    csv.write_csv(
        read(file).select(["id", "wage", "dept"]).rename_columns(["id", "dept", "wage"]), file
    )


def column_renamed_and_moved(lake, crawl):
    pay(file := lake / "pay.csv", start=100)
    csv.write_csv(
        read(file).select(["wage", "id", "dept"]).rename_columns(["gross", "id", "dept"]), file
    )


def column_dropped_and_back_under_another_name(lake, crawl):
    csv.write_csv(read(lake / "pay.csv").select(["id", "dept"]), lake / "pay.csv")
    crawl()
    pay(lake / "pay.csv", start=100, header=("id", "dept", "gross"))


def saved_as_a_workbook(lake, crawl):
    with xlsxwriter.Workbook(lake / "book.xlsx") as book:
        sheet = book.add_worksheet("March")
        for at, column in enumerate(csv.read_csv(lake / "pay.csv").to_pydict().items()):
            sheet.write_column(0, at, [column[0], *column[1]])


EVENTS = [
    *(converted_to_parquet, rotated_and_compressed, missing_for_a_day, saved_as_a_workbook),
    *(copied_in_another_order, copied_with_more_columns, copied_in_part, copied_without_a_column),
    *(copied_without_its_header, copied_over_another_file, restored_from_an_old_version),
    *(renamed_with_new_rows_and_a_new_column, renamed_with_new_rows_and_without_a_column),
    *(next_day_without_its_header, next_day_with_other_names, columns_swapped_under_one_header),
    *(column_renamed_and_moved, column_dropped_and_back_under_another_name),
]


@pytest.mark.parametrize("event", EVENTS)
def test_a_label_and_a_rule_outlast(embedded, lake, tmp_path, event):
    pay(lake / "pay.csv")
    write(lake / "prices.csv", id=range(30), price=range(30))
    embedded.crawl(lake)
    embedded.label("pay.csv", "wage")
    embedded.restrict("dataset", "pay.csv", deny=["bob"])
    event(lake, lambda: embedded.crawl(lake))

    assert not embedded.crawl(lake).failed

    leaks = has_wage(stored(embedded, tmp_path / "catalog"))
    assert (leaks, names(acting(embedded, "bob"))) == (False, ["lake/prices.csv"])


@pytest.mark.parametrize(
    "statements",
    [
        "ALTER TABLE pay RENAME TO earnings",
        "CREATE TABLE snapshot AS SELECT * FROM pay",
        "CREATE VIEW everyone AS SELECT * FROM pay",
        "ALTER TABLE pay RENAME COLUMN wage TO gross",
    ],
)
def test_they_outlast_changes_to_a_database(embedded, lake, tmp_path, statements):
    with closing(sqlite3.connect(lake / "hr.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE pay (id INT, wage TEXT)")
        db.executemany("INSERT INTO pay VALUES (?, ?)", [(n, f"7654{n:05}.25") for n in range(30)])
        embedded.crawl(url := f"sqlite:///{lake}/hr.db")
        embedded.label("pay", "wage")
        embedded.restrict("dataset", "pay", deny=["bob"])
        db.executescript(statements)

    assert not embedded.crawl(url).failed

    leaks = has_wage(stored(embedded, tmp_path / "catalog"))
    assert (leaks, names(acting(embedded, "bob"))) == (False, [])


@pytest.mark.parametrize("copied_first", [True, False])
@pytest.mark.parametrize("rule", [("source", "lake"), ("dataset", "lake/pay.csv")])
def test_a_copy_in_another_source_is_covered(embedded, lake, tmp_path, rule, copied_first):
    pay(lake / "pay.csv")
    embedded.crawl(lake)
    shutil.copytree(lake, tmp_path / "mirror")
    write(tmp_path / "mirror/towns.csv", town=["Oslo", "Lima"])
    steps = [
        lambda: embedded.restrict(*rule, deny=["bob"]),
        lambda: embedded.crawl(tmp_path / "mirror"),
    ]

    for step in reversed(steps) if copied_first else steps:
        step()

    assert names(acting(embedded, "bob")) == ["mirror/towns.csv"]
